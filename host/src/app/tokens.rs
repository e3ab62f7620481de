//! `token`: issues, lists and revokes a tenant's tokens.

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::{DAY, SECOND};
use chargebook_engine::rules::{Rules, Tree, name_fault};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::App;
use crate::auth::{Role, TOKEN_PREFIX, Token};
use crate::error::{Error, Kind, Problem, Result};
use crate::files::{now, secret};

#[derive(Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// The person or system that it stands for, as the log will name them
    #[arg(long, default_value = "admin")]
    pub name: String,
    /// What it may do
    #[arg(long = "role", value_name = "ROLE", value_delimiter = ',', default_value = "admin")]
    #[schemars(length(min = 1))]
    pub roles: Vec<Role>,
    /// Limit a viewer or an author to this cost center and all below it
    #[arg(long, value_name = "NAME")]
    pub cost_center: Option<String>,
    /// How many days it lasts [default: 90]
    #[arg(long, value_name = "N")]
    #[schemars(range(min = 1, max = 3660))]
    pub days: Option<u16>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Issued {
    #[serde(flatten)]
    pub about: Token,
    /// The secret. It is not stored, and cannot be shown again.
    pub token: String,
}

fn describe(token: &Token) -> String {
    let roles: Vec<_> = token.roles.iter().map(|role| role.name()).collect();
    let limit = token.cost_center.iter().map(|name| format!(" of {name}")).collect::<String>();
    format!("token {} for {}, as {}{limit}", token.id, token.name, roles.join(" and "))
}

impl App<'_> {
    /// It makes the tenant, if that is new.
    pub fn create_token(&self, new: NewToken) -> Result<Issued> {
        let NewToken { name, mut roles, mut cost_center, days } = new;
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
        self.write(|db| {
            db.enrol()?;
            if let (Some(name), Some(rules)) = (&mut cost_center, db.latest_rules()?) {
                let tree = Tree::new(&db.document::<Rules>(rules)?.cost_centers)
                    .map_err(chargebook_engine::Error::Rules)?;
                let center = tree
                    .declared(name, &[])
                    .map_err(|fault| Error::new(fault.cause, fault.remedy))?;
                *name = tree.name(center).to_owned();
            }
            let (tenant, created_by) = (self.tenant.to_owned(), self.actor.to_owned());
            let about = Token {
                id: db.next_token()?,
                tenant,
                name,
                roles,
                cost_center,
                created_by,
                expires_at,
                revoked: false,
            };
            db.add_token(&about, Hash::of(token.as_bytes()))?;
            self.note(db, "token", format!("issued {}", describe(&about)), "")?;
            Ok(Issued { about, token })
        })
    }

    /// Up to `limit` of those before an id, the newest first.
    pub fn tokens(&self, before: u64, limit: u64) -> Result<Vec<Token>> {
        self.read(|db| db.tokens(before, limit))
    }

    pub fn revoke_token(&self, id: u64) -> Result<Token> {
        self.write(|db| {
            let missing =
                || Kind::Missing.because(format!("there is no token {id}"), "list the tokens");
            let mut token = db.token(id)?.ok_or_else(missing)?;
            if !std::mem::replace(&mut token.revoked, true) {
                db.update_token(&token)?;
                self.note(db, "token", format!("revoked {}", describe(&token)), "")?;
            }
            Ok(token)
        })
    }
}
