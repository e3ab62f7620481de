//! Who is calling, and what they may do.

use chargebook_base::error::{Error, Kind, Result};
use chargebook_format::blob::Hash;
use chargebook_format::log::{Authentication, Identity, Person};
use chargebook_format::words::excerpt;
use chargebook_store::{Role, Store, Token};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Lets a secret scanner, and the service, tell a token from anything else.
pub const TOKEN_PREFIX: &str = "cbk_";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub tenant: String,
    pub role: Role,
    /// If the role holds only for this cost center and all below it.
    pub cost_center: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Caller {
    /// As the log records it.
    pub name: String,
    /// What an identity provider knows them by, which stays when their name changes.
    pub subject: Option<String>,
    /// Entra ID's `tid` and `oid`. These are the same in every application, and its subject is not.
    pub person: Option<String>,
    pub grants: Vec<Grant>,
    /// How they were authenticated.
    #[serde(default)]
    pub identity: Identity,
}

/// Who may use a route. An admin always may.
#[derive(Clone, Copy)]
pub struct Access {
    pub roles: &'static [Role],
    /// The roles that may use it even when they are limited to a cost center.
    pub limited: &'static [Role],
}

impl Access {
    const fn of(roles: &'static [Role]) -> Self {
        Self { roles, limited: &[] }
    }

    pub const ADMIN: Self = Self::of(&[]);
    pub const INGEST: Self = Self::of(&[Role::Ingest]);
    pub const APPROVE: Self = Self::of(&[Role::Approver]);
    pub const DRAFT: Self = Self::of(&[Role::Author, Role::Approver]);
    pub const AUDIT: Self = Self::of(&[Role::Auditor]);
    pub const LEDGER: Self = Self::of(&[Role::Approver, Role::Auditor]);
    /// Rules, jobs and all else that is about the tenant as a whole.
    pub const REVIEW: Self = Self::of(&[Role::Author, Role::Approver, Role::Auditor]);
    pub const PROPOSE: Self = Self { roles: &[Role::Author], limited: &[Role::Author] };
    pub const PROPOSALS: Self = Self { limited: &[Role::Author], ..Self::REVIEW };
    pub const CONTEST: Self = Self { roles: &[Role::Viewer], limited: &[Role::Viewer] };
    pub const BILLS: Self = Self {
        roles: &[Role::Author, Role::Approver, Role::Auditor, Role::Viewer],
        limited: &[Role::Author, Role::Viewer],
    };
}

/// Which cost centers a caller may see. Whatever is outside them is answered as if it did not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Visibility {
    Everything,
    /// These cost centers, and all below them.
    Under(Vec<String>),
}

impl Caller {
    /// An admin of the tenant: a user with direct access to the store, or a job that was admitted
    /// when it was asked for.
    pub fn trusted(name: &str, tenant: &str) -> Self {
        let grant = Grant { tenant: tenant.to_owned(), role: Role::Admin, cost_center: None };
        let identity = Identity { authentication: Authentication::None, ..Identity::default() };
        Self { name: name.to_owned(), subject: None, person: None, grants: vec![grant], identity }
    }

    pub fn as_person(&self) -> Person {
        Person { name: self.name.clone(), identity: self.identity.clone() }
    }

    pub fn admit(&self, tenant: &str, access: Access) -> Result<Visibility> {
        let own = || self.grants.iter().filter(|grant| grant.tenant == tenant);
        let suffices = |role: Role| role == Role::Admin || access.roles.contains(&role);
        if own().any(|grant| grant.cost_center.is_none() && suffices(grant.role)) {
            return Ok(Visibility::Everything);
        }
        let limited = own().filter(|grant| access.limited.contains(&grant.role));
        let tops: Vec<String> = limited.filter_map(|grant| grant.cost_center.clone()).collect();
        if !tops.is_empty() {
            return Ok(Visibility::Under(tops));
        }
        if own().next().is_none() {
            return Err(Kind::Forbidden.because(
                format!("you have no role in a tenant `{}`", excerpt(tenant, 60)),
                "check the tenant's name, or ask one of its admins",
            ));
        }
        let roles: Vec<_> =
            access.roles.iter().chain([&Role::Admin]).map(|role| role.name()).collect();
        let whole =
            if own().any(|grant| suffices(grant.role)) { " for the whole tenant" } else { "" };
        Err(Kind::Forbidden.because(
            format!("this takes the role {}{whole}", roles.join(" or ")),
            "ask one of the tenant's admins",
        ))
    }

    pub fn may(&self, tenant: &str, access: Access) -> bool {
        self.admit(tenant, access).is_ok()
    }

    /// The bearer of a token, by the hash of its secret.
    pub fn with_token(store: &Store, hash: Hash) -> Result<Self> {
        let token = store.read("", |db| db.token_with(hash))?;
        let token = token.filter(Token::works);
        let Token { id, tenant, name, roles, cost_center, created_by, .. } =
            token.ok_or_else(unknown_token)?;
        let grant = |role| Grant { tenant: tenant.clone(), role, cost_center: cost_center.clone() };
        Ok(Self {
            name,
            subject: None,
            person: None,
            grants: roles.into_iter().map(grant).collect(),
            identity: Identity {
                authentication: Authentication::Token,
                id: id.to_string(),
                directory_id: String::new(),
                issued_by: created_by,
            },
        })
    }
}

pub fn unknown_token() -> Error {
    Kind::Unauthenticated
        .because("the token is unknown, has expired or was revoked", "ask an admin for a new one")
}
