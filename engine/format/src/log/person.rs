//! Who acted, and how the system knew that it was they.

use std::fmt;

use chargebook_sdk::abi::fold;

use crate::{canonical, named_enum};

named_enum! {
    #[derive(Default)]
    pub enum Authentication {
        /// A leaf of the first release does not say.
        #[default]
        Unrecorded = "unrecorded",
        /// A command on the store itself, under a name that its machine gave.
        None = "none",
        Token = "token",
        /// An OpenID Connect provider.
        Provider = "provider",
    }
}

canonical! {
    #[derive(Default, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
    pub struct Identity {
        pub authentication: Authentication,
        /// A token's number, or the subject that a provider knows the person by.
        pub id: String,
        /// Entra ID's `tid` and `oid`, which are the same in every application.
        pub directory_id: String,
        /// Who issued the token.
        pub issued_by: String,
    }

    #[derive(Default)]
    pub struct Person {
        pub name: String,
        pub identity: Identity,
    }

    /// The proposal by which rules or tables came in. The leaf's actor approved it.
    pub struct ApprovedProposal {
        pub number: u64,
        pub author: Person,
    }
}

impl Person {
    /// A name, a token or a provider's id in common is enough to take two people for one.
    pub fn is_same(&self, other: &Self) -> bool {
        let own = &self.identity;
        let theirs = &other.identity;
        fold(&self.name) == fold(&other.name)
            || (!own.id.is_empty()
                && own.id == theirs.id
                && own.authentication == theirs.authentication)
            || (!own.directory_id.is_empty() && own.directory_id == theirs.directory_id)
    }

    /// Whether this person's token was issued by `other`, who could therefore have used it.
    pub fn has_token_from(&self, other: &Self) -> bool {
        !self.identity.issued_by.is_empty() && fold(&self.identity.issued_by) == fold(&other.name)
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.authentication {
            Authentication::Unrecorded => f.write_str("authentication not recorded"),
            Authentication::None => f.write_str("not authenticated"),
            Authentication::Token => write!(f, "token {}, issued by {}", self.id, self.issued_by),
            Authentication::Provider => write!(f, "identity provider, subject {}", self.id),
        }
    }
}

impl fmt::Display for Person {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.identity)
    }
}
