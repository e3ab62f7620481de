//! The service's settings. A flag beats the environment, and that beats the file.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use jiff::civil::Time;

use crate::auth::{Grant, Role};
use crate::book::document::{Checked, Document, Node};
use crate::error::{Error, Result};

macro_rules! settings {
    ($(#[doc = $doc:literal] $name:ident $variable:literal: $type:ty $(= $default:literal)?,)*) => {
        #[derive(clap::Args, Clone, Default)]
        pub struct Flags {
            /// A TOML file of these settings, and of those for each tenant
            #[arg(long, env = "CHARGEBOOK_CONFIG", value_name = "FILE")]
            config: Option<PathBuf>,
            $(#[arg(help = concat!($doc $(, " [default: ", $default, "]")?).trim_start())]
            #[arg(long, env = $variable, hide_env_values = true, value_name = "VALUE")]
            $name: Option<$type>,)*
        }

        pub struct Settings {
            pub db: Option<String>,
            pub threads: Option<u16>,
            /// What each group of the identity provider may do.
            pub groups: Vec<(String, Grant)>,
            pub tenants: BTreeMap<String, Tenant>,
            $(pub $name: settings!(@type $type $(, $default)?),)*
        }

        fn read(flags: &Flags, root: &Node) -> Checked<Settings> {
            root.with_keys(&["db", "threads", "group", "tenants", $(stringify!($name)),*])?;
            let tenants = root.get("tenants").map_or(Ok(&[][..]), Node::entries)?.iter();
            Ok(Settings {
                db: root.optional("db", Node::text)?,
                threads: root.optional("threads", Node::parsed::<std::num::NonZeroU16>)?.map(u16::from),
                groups: root.get("group").map_or(&[][..], Node::items).iter().map(group).collect::<Checked<_>>()?,
                tenants: tenants.map(|node| Ok((node.key.clone(), tenant(node)?))).collect::<Checked<_>>()?,
                $($name: {
                    let given = flags.$name.clone().or(root.optional(stringify!($name), scalar)?);
                    $(let given = given.map_or_else(|| $default.parse().map_err(|_| root.mistake("", "")), Ok)?;)?
                    given
                },)*
            })
        }
    };
    (@type $type:ty) => { Option<$type> };
    (@type $type:ty, $default:literal) => { $type };
}

settings! {
    /// The address to serve on
    listen "CHARGEBOOK_LISTEN": SocketAddr = "127.0.0.1:8080",
    /// Where browsers reach the service, such as https://chargebook.example.com
    public_url "CHARGEBOOK_PUBLIC_URL": String,
    /// The most connections to the database
    connections "CHARGEBOOK_CONNECTIONS": NonZeroU32 = "32",
    /// How many tenants' jobs this server runs at once
    jobs "CHARGEBOOK_JOBS": NonZeroU32 = "8",
    /// The longest that a job may run
    job_seconds "CHARGEBOOK_JOB_SECONDS": NonZeroU32 = "3600",
    /// Whether to leave every day of a run to workers
    delegate "CHARGEBOOK_DELEGATE": bool = "false",
    /// How many days of one tenant may be with workers at once
    days_per_tenant "CHARGEBOOK_DAYS_PER_TENANT": NonZeroU32 = "8",
    /// How long a silent worker or server keeps its tasks
    takeover_seconds "CHARGEBOOK_TAKEOVER_SECONDS": NonZeroU32 = "60",
    /// The longest that a request may take to arrive, and again to be answered
    request_seconds "CHARGEBOOK_REQUEST_SECONDS": NonZeroU32 = "600",
    /// How many requests a tenant may make in a minute
    requests_per_minute "CHARGEBOOK_REQUESTS_PER_MINUTE": NonZeroU32 = "6000",
    /// How many of a tenant's requests are worked on at once
    requests_at_once "CHARGEBOOK_REQUESTS_AT_ONCE": NonZeroU32 = "8",
    /// The largest file that may be sent or fetched, in MiB
    file_mib "CHARGEBOOK_FILE_MIB": NonZeroU32 = "4096",
    /// When to collect and draft each night, in each tenant's time zone, such as 02:00
    nightly_at "CHARGEBOOK_NIGHTLY_AT": Time,
    /// The URL of an OpenID Connect provider
    oidc_issuer "CHARGEBOOK_OIDC_ISSUER": String,
    /// What that provider calls the console. With it, people can sign in there
    oidc_client_id "CHARGEBOOK_OIDC_CLIENT_ID": String,
    /// The console's secret at that provider, unless it is a public client
    oidc_client_secret "CHARGEBOOK_OIDC_CLIENT_SECRET": String,
    /// What that provider's tokens must have as their audience
    oidc_audience "CHARGEBOOK_OIDC_AUDIENCE": String = "chargebook",
    /// The claim that lists a person's groups
    oidc_groups_claim "CHARGEBOOK_OIDC_GROUPS_CLAIM": String = "groups",
    /// The claim that names a person in the log
    oidc_name_claim "CHARGEBOOK_OIDC_NAME_CLAIM": String = "email",
}

fn scalar<T: std::str::FromStr<Err: std::fmt::Display>>(node: &Node) -> Checked<T> {
    node.flag()
        .ok()
        .and_then(|flag| flag.to_string().parse().ok())
        .map_or_else(|| node.parsed(), Ok)
}

/// What the operator sets for a tenant. No tenant can make the host call an address.
#[derive(Default)]
pub struct Tenant {
    pub prometheus_url: Option<String>,
    pub prometheus_token_file: Option<PathBuf>,
    pub prometheus_org_id: Option<String>,
    pub webhook: Option<Webhook>,
}

#[derive(Clone)]
pub struct Webhook {
    pub url: String,
    pub secret: Vec<u8>,
}

fn webhook(tenant: &Node, url: &Node) -> Checked<Webhook> {
    if !crate::net::is_private_enough(&url.text()?) {
        return Err(url.mistake(
            "it is not an https URL",
            "use https; only a receiver on this machine may use http",
        ));
    }
    let file = tenant.required("webhook_secret_file", "\"/etc/chargebook/webhook\"")?;
    let wrong = |cause: String| file.mistake(cause, "make it with `openssl rand -base64 32`");
    let text = crate::files::read_at_most(&file.parsed::<PathBuf>()?, 4096)
        .map_err(|error| wrong(format!("cannot read it: {error}")))?;
    let encoded = text.trim_ascii().strip_prefix(b"whsec_").unwrap_or(text.trim_ascii());
    let secret = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, encoded)
        .ok()
        .filter(|secret| secret.len() >= 24);
    Ok(Webhook {
        url: url.text()?,
        secret: secret
            .ok_or_else(|| wrong("it does not hold 24 bytes or more in base64".to_owned()))?,
    })
}

fn tenant(node: &Node) -> Checked<Tenant> {
    node.with_keys(&[
        "prometheus_url",
        "prometheus_token_file",
        "prometheus_org_id",
        "webhook_url",
        "webhook_secret_file",
    ])?;
    Ok(Tenant {
        webhook: node.optional("webhook_url", |url| webhook(node, url))?,
        prometheus_url: node.optional("prometheus_url", Node::text)?,
        prometheus_token_file: node.optional("prometheus_token_file", Node::parsed)?,
        prometheus_org_id: node.optional("prometheus_org_id", Node::text)?,
    })
}

fn group(node: &Node) -> Checked<(String, Grant)> {
    node.with_keys(&["name", "tenant", "role", "cost_center"])?;
    let named = node.required("role", "\"viewer\"")?;
    let unknown = |_| {
        named.mistake(
            "there is no such role",
            "use ingest, author, approver, auditor, viewer or admin",
        )
    };
    let (role, cost_center) = (
        Role::from_str(&named.text()?, true).map_err(unknown)?,
        node.optional("cost_center", Node::text)?,
    );
    if cost_center.is_some() && !role.can_be_limited() {
        return Err(named.mistake(
            "only a viewer or an author can be limited to a cost center",
            "remove `cost_center`",
        ));
    }
    let tenant = node.required("tenant", "\"acme\"")?.text()?;
    Ok((node.required("name", "\"finance\"")?.text()?, Grant { tenant, role, cost_center }))
}

impl Settings {
    pub fn of(flags: &Flags) -> Result<Self> {
        let file = |path: &Path| Document::read(path, &path.display().to_string());
        let document = flags.config.as_deref().map_or_else(|| Document::parse("", ""), file);
        let settings = document
            .and_then(|it| Ok(read(flags, &it.root).map_err(|mistake| it.problem(mistake))?));
        // A line of this file may hold a password.
        settings
            .map_err(|mut error: Error| {
                error.problems.iter_mut().for_each(|problem| problem.quote = None);
                error
            })?
            .checked()
    }

    /// `public_url` becomes an origin, as a browser writes it.
    fn checked(mut self) -> Result<Self> {
        if self.oidc_client_id.is_some() && self.oidc_issuer.is_none() {
            return Err(Error::new("oidc_client_id is set, and oidc_issuer is not", "set both"));
        }
        if let Some(url) = &mut self.public_url {
            let whole = url.trim_end_matches('/').to_ascii_lowercase();
            let (scheme, host) = whole.split_once("://").unwrap_or_default();
            if !matches!(scheme, "http" | "https")
                || host.is_empty()
                || host.contains(['/', '?', '#', '@', ' '])
            {
                return Err(Error::new(
                    "public_url is not a scheme and a host alone",
                    "write it as in https://chargebook.example.com",
                ));
            }
            let usual_port = if scheme == "https" { ":443" } else { ":80" };
            whole.strip_suffix(usual_port).unwrap_or(&whole).clone_into(url);
        }
        Ok(self)
    }
}
