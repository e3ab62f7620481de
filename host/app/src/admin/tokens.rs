//! `token`: issues, lists and revokes a tenant's tokens.

use chargebook_base::clock::now;
use chargebook_base::error::{Code, Error, Kind, Problem, Result};
use chargebook_base::random::secret;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::{DAY, SECOND};
use chargebook_format::rules::name_fault;
use chargebook_sdk::abi::fold;
use chargebook_store::{Db, NOW, Role, Token, TokenId};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::{Access, TOKEN_PREFIX};
use crate::context::{Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, Listing, Operation, UseCase};
use crate::stored::rules::tree_of;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Issued {
    #[serde(flatten)]
    pub about: Token,
    /// The secret. It is not stored, and cannot be shown again.
    pub token: String,
}

fn describe(token: &Token) -> String {
    let roles: Vec<_> = token.roles.iter().map(|role| role.name()).collect();
    let limit = token.cost_center.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
    format!("token {} for {}, as {}{limit}", token.id, token.name, roles.join(" and "))
}

fn revoke(tenant: &WholeTenant<'_>, db: &mut Db<'_>, token: &mut Token) -> Result<()> {
    token.revoked = true;
    db.update_token(token)?;
    tenant.note(db, "token", format!("revoked {}", describe(token)), "")
}

/// Refuses a name that a working token has, or with `replace` revokes that token.
fn free_name(tenant: &WholeTenant<'_>, db: &mut Db<'_>, name: &str, replace: bool) -> Result<()> {
    let mut namesakes = db.tokens(NOW, NOW)?;
    namesakes.retain(|token| token.works() && fold(&token.name) == fold(name));
    for mut token in namesakes {
        if !replace {
            return Err(Code::NameTaken.because(
                format!(
                    "token {} is for `{}` already, and the log must tell tokens apart by name",
                    token.id, token.name
                ),
                "choose another --name, or add --replace to revoke that token",
            ));
        }
        revoke(tenant, db, &mut token)?;
    }
    Ok(())
}

/// It makes the tenant, if that is new. No two working tokens have one name.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "NewToken")]
pub struct CreateToken {
    /// The person or system that it stands for, as the log will name them
    pub name: String,
    /// What it may do
    #[schemars(length(min = 1))]
    pub roles: Vec<Role>,
    /// Limit a viewer or an author to this cost center and all below it
    pub cost_center: Option<String>,
    /// How many days it lasts [default: 90]
    #[schemars(range(min = 1, max = 3660))]
    pub days: Option<u16>,
    /// Revoke the token that has this name, in the same step
    #[serde(default)]
    pub replace: bool,
}

impl Operation for CreateToken {
    const ENDPOINT: Endpoint = Endpoint {
        id: "create_token",
        route: "POST /tokens",
        access: Access::ADMIN,
        body: Body::JSON,
        summary: "Issue a token",
    };
}

impl UseCase for CreateToken {
    type Reply = Issued;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Issued> {
        let tenant = viewer.whole_tenant()?;
        let Self { name, mut roles, mut cost_center, days, replace } = self;
        let wrong =
            |field, cause: String, remedy| Err(Problem::new(cause, remedy).of_field(field).into());
        for (field, name) in [("name", Some(&name)), ("cost_center", cost_center.as_ref())] {
            if let Some(cause) = name.and_then(|name| name_fault(name)) {
                return wrong(field, format!("it {cause}"), "choose another");
            }
        }
        roles.sort();
        roles.dedup();
        if roles.is_empty()
            || (cost_center.is_some() && !roles.iter().all(|role| role.can_be_limited()))
        {
            let cause = "a token has at least one role, and only a viewer or an author can be limited to a cost center";
            return wrong("roles", cause.to_owned(), "correct them");
        }
        let days = days.unwrap_or(90);
        if !(1..=3660).contains(&days) {
            return wrong("days", format!("{days} is not from 1 to 3,660"), "correct it");
        }
        let expires_at = Timestamp::from_second((now() + i64::from(days) * DAY) / SECOND)
            .map_err(Error::corrupt)?;
        let token = format!("{TOKEN_PREFIX}{}", secret()?);
        tenant.write(|db| {
            db.enrol()?;
            if let (Some(name), Some(rules)) = (&mut cost_center, db.latest_rules()?) {
                let tree = tree_of(&db.document(rules)?)?;
                let center = tree
                    .declared(name, &[])
                    .map_err(|fault| Error::new(fault.cause, fault.remedy))?;
                *name = tree.name(center).to_owned();
            }
            free_name(tenant, db, &name, replace)?;
            let about = Token {
                id: db.next_token()?,
                tenant: tenant.name().to_owned(),
                name,
                roles,
                cost_center,
                created_by: tenant.actor().to_owned(),
                expires_at,
                revoked: false,
            };
            db.add_token(&about, Hash::of(token.as_bytes()))?;
            tenant.note(db, "token", format!("issued {}", describe(&about)), "")?;
            Ok(Issued { about, token })
        })
    }
}

pub struct Tokens;

impl Listing for Tokens {
    const ENDPOINT: Endpoint = Endpoint {
        id: "list_tokens",
        route: "GET /tokens",
        access: Access::AUDIT,
        body: Body::None,
        summary: "The tokens, the newest first",
    };
    type Item = Token;

    fn fetch(viewer: &Viewer<'_>, before: u64, limit: u64) -> Result<Vec<Token>> {
        viewer.whole_tenant()?.read(|db| db.tokens(before, limit))
    }

    fn cursor_after(item: &Token) -> u64 {
        item.id.0
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RevokeToken {
    pub id: TokenId,
}

impl Operation for RevokeToken {
    const ENDPOINT: Endpoint = Endpoint {
        id: "revoke_token",
        route: "DELETE /tokens/{id}",
        access: Access::ADMIN,
        body: Body::None,
        summary: "Revoke a token",
    };
}

impl UseCase for RevokeToken {
    type Reply = Token;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Token> {
        let tenant = viewer.whole_tenant()?;
        let id = self.id;
        tenant.write(|db| {
            let missing =
                || Kind::Missing.because(format!("there is no token {id}"), "list the tokens");
            let mut token = db.token(id)?.ok_or_else(missing)?;
            if !token.revoked {
                revoke(tenant, db, &mut token)?;
            }
            Ok(token)
        })
    }
}
