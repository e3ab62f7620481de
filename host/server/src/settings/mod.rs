//! The service's settings. A flag beats the environment, and that beats the file.

mod flags;
mod notify;
mod smtp;
mod tenants;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::Path;
use std::str::FromStr;

use chargebook_base::error::{Error, Result};
use chargebook_book::document::{Checked, Document, Node};
use chargebook_format::words::excerpt;
use jiff::civil::Time;

pub use self::flags::Flags;
pub use self::notify::{Channel, Destination};
pub use self::smtp::{Security, Smtp};
pub use self::tenants::{Group, TenantSettings, Webhook};

/// [`Flags`] says what each setting means.
#[cfg_attr(test, derive(Debug, PartialEq))]
pub struct Settings {
    pub db: Option<String>,
    pub threads: Option<u16>,
    pub groups: Vec<Group>,
    pub tenants: BTreeMap<String, TenantSettings>,
    pub smtp: Option<Smtp>,
    pub listen: SocketAddr,
    pub monitor_listen: Option<SocketAddr>,
    pub public_url: Option<String>,
    pub connections: NonZeroU32,
    pub migrate: bool,
    pub jobs: NonZeroU32,
    pub job_seconds: NonZeroU32,
    pub delegate: bool,
    pub days_per_tenant: NonZeroU32,
    pub takeover_seconds: NonZeroU32,
    pub request_seconds: NonZeroU32,
    pub requests_per_minute: NonZeroU32,
    pub requests_at_once: NonZeroU32,
    pub memory_mib: Option<NonZeroU32>,
    pub file_mib: NonZeroU32,
    pub storage_mib: Option<NonZeroU32>,
    pub nightly_at: Option<Time>,
    pub oidc_issuer: Option<String>,
    pub oidc_client_id: Option<String>,
    pub oidc_client_secret: Option<String>,
    pub oidc_scopes: Option<String>,
    pub oidc_audience: String,
    pub oidc_groups_claim: String,
    pub oidc_name_claim: String,
}

/// The limits of one tenant.
#[derive(Clone, Copy)]
pub struct Limits {
    pub requests_per_minute: NonZeroU32,
    pub requests_at_once: NonZeroU32,
    pub storage_mib: Option<NonZeroU32>,
    pub memory_mib: Option<NonZeroU32>,
}

/// The top table of the settings' file.
struct SettingsFile<'a>(&'a Node);

impl SettingsFile<'_> {
    fn check_keys(&self) -> Checked<()> {
        let flags = flags::described();
        let names = flags.get_arguments().map(|flag| flag.get_id().as_str());
        let mut keys = vec!["db", "threads", "group", "tenants", "smtp"];
        keys.extend(names.filter(|name| *name != "config"));
        self.0.with_keys(&keys).map(drop)
    }

    /// The flag's value, or else the file's. A mistake in the file is refused either way.
    fn setting<T: FromStr<Err: Display>>(&self, key: &str, flag: Option<T>) -> Checked<Option<T>> {
        Ok(flag.or(self.0.optional(key, scalar)?))
    }

    /// `default` is written as the flag would be.
    fn setting_or<T: FromStr<Err: Display>>(
        &self,
        key: &str,
        flag: Option<T>,
        default: &str,
    ) -> Checked<T> {
        match self.setting(key, flag)? {
            Some(value) => Ok(value),
            None => default.parse().map_err(|cause| {
                self.0.mistake(format!("the default of {key} {cause}"), "report this as a bug")
            }),
        }
    }
}

/// Like `Node::parsed`, and it also takes a bare `true` or `false`.
fn scalar<T: FromStr<Err: Display>>(node: &Node) -> Checked<T> {
    let from_boolean = node.flag().ok().and_then(|boolean| boolean.to_string().parse().ok());
    let example = match node.key.as_str() {
        "listen" | "monitor_listen" => "an address and a port, such as \"0.0.0.0:9090\"",
        "nightly_at" => "a time of day, such as \"02:00\"",
        _ => return from_boolean.map_or_else(|| node.parsed(), Ok),
    };
    let text = node.text()?;
    text.trim().parse().map_err(|_| {
        node.mistake(format!("`{}` cannot be read", excerpt(&text, 60)), format!("write {example}"))
    })
}

/// The URL as a browser writes it in an `Origin` header.
fn origin_of(public_url: &str) -> Result<String> {
    let url = public_url.trim_end_matches('/').to_ascii_lowercase();
    let (scheme, host) = url.split_once("://").unwrap_or_default();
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
    Ok(url.strip_suffix(usual_port).unwrap_or(&url).to_owned())
}

/// A line of the settings' file may hold a password, so no error repeats one.
fn without_quotes(mut error: Error) -> Error {
    for problem in &mut error.problems {
        problem.quote = None;
    }
    error
}

impl Settings {
    pub fn of(flags: &Flags) -> Result<Self> {
        let mut settings = Self::load(flags).map_err(without_quotes)?;
        if settings.oidc_client_id.is_some() && settings.oidc_issuer.is_none() {
            return Err(Error::new("oidc_client_id is set, and oidc_issuer is not", "set both"));
        }
        let lacks_openid = |scopes: &String| !scopes.split(' ').any(|scope| scope == "openid");
        if settings.oidc_scopes.as_ref().is_some_and(lacks_openid) {
            let remedy = "write it as in `openid email profile`, with spaces between";
            return Err(Error::new("oidc_scopes lacks the scope `openid`", remedy));
        }
        settings.public_url = settings.public_url.as_deref().map(origin_of).transpose()?;
        Ok(settings)
    }

    /// The file's `db` alone, for a command that has none of the secrets that the rest names.
    pub fn db_in(path: &Path) -> Result<Option<String>> {
        let document = Document::read(path, &path.display().to_string()).map_err(without_quotes)?;
        let db = document.root.optional("db", Node::text);
        db.map_err(|mistake| without_quotes(document.problem(mistake).into()))
    }

    /// The tenant's own limits, and the service's where it has none.
    pub fn limits_of(&self, tenant: &str) -> Limits {
        let own = |pick: fn(&TenantSettings) -> Option<NonZeroU32>| pick(self.tenants.get(tenant)?);
        Limits {
            requests_per_minute: own(|it| it.requests_per_minute)
                .unwrap_or(self.requests_per_minute),
            requests_at_once: own(|it| it.requests_at_once).unwrap_or(self.requests_at_once),
            storage_mib: own(|it| it.storage_mib).or(self.storage_mib),
            memory_mib: own(|it| it.memory_mib).or(self.memory_mib),
        }
    }

    fn load(flags: &Flags) -> Result<Self> {
        let document = match &flags.config {
            Some(path) => Document::read(path, &path.display().to_string())?,
            None => Document::parse("", "")?,
        };
        Self::read(flags.clone(), &document.root)
            .map_err(|mistake| document.problem(mistake).into())
    }

    fn read(flags: Flags, root: &Node) -> Checked<Self> {
        let file = SettingsFile(root);
        file.check_keys()?;
        let smtp = root.optional("smtp", smtp::read)?;
        let read_tenants = |node: &Node| tenants::read_tenants(node, smtp.is_some());
        Ok(Self {
            db: root.optional("db", Node::text)?,
            threads: root.optional("threads", Node::parsed::<NonZeroU16>)?.map(u16::from),
            groups: root.optional("group", tenants::read_groups)?.unwrap_or_default(),
            tenants: root.optional("tenants", read_tenants)?.unwrap_or_default(),
            smtp,
            listen: file.setting_or("listen", flags.listen, "127.0.0.1:8080")?,
            monitor_listen: file.setting("monitor_listen", flags.monitor_listen)?,
            public_url: file.setting("public_url", flags.public_url)?,
            connections: file.setting_or("connections", flags.connections, "32")?,
            migrate: file.setting_or("migrate", flags.migrate, "true")?,
            jobs: file.setting_or("jobs", flags.jobs, "8")?,
            job_seconds: file.setting_or("job_seconds", flags.job_seconds, "3600")?,
            delegate: file.setting_or("delegate", flags.delegate, "false")?,
            days_per_tenant: file.setting_or("days_per_tenant", flags.days_per_tenant, "8")?,
            takeover_seconds: file.setting_or("takeover_seconds", flags.takeover_seconds, "60")?,
            request_seconds: file.setting_or("request_seconds", flags.request_seconds, "600")?,
            requests_per_minute: file.setting_or(
                "requests_per_minute",
                flags.requests_per_minute,
                "6000",
            )?,
            requests_at_once: file.setting_or("requests_at_once", flags.requests_at_once, "8")?,
            memory_mib: file.setting("memory_mib", flags.memory_mib)?,
            file_mib: file.setting_or("file_mib", flags.file_mib, "4096")?,
            storage_mib: file.setting("storage_mib", flags.storage_mib)?,
            nightly_at: file.setting("nightly_at", flags.nightly_at)?,
            oidc_issuer: file.setting("oidc_issuer", flags.oidc_issuer)?,
            oidc_client_id: file.setting("oidc_client_id", flags.oidc_client_id)?,
            oidc_client_secret: file.setting("oidc_client_secret", flags.oidc_client_secret)?,
            oidc_scopes: file.setting("oidc_scopes", flags.oidc_scopes)?,
            oidc_audience: file.setting_or("oidc_audience", flags.oidc_audience, "chargebook")?,
            oidc_groups_claim: file.setting_or(
                "oidc_groups_claim",
                flags.oidc_groups_claim,
                "groups",
            )?,
            oidc_name_claim: file.setting_or("oidc_name_claim", flags.oidc_name_claim, "email")?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Settings> {
        let document = Document::parse("settings.toml", text)?;
        Settings::read(Flags::default(), &document.root)
            .map_err(|mistake| document.problem(mistake).into())
    }

    #[test]
    fn the_file_is_read_for_every_flag() {
        for flag in flags::described().get_arguments() {
            let key = flag.get_id().as_str();
            let problem = read(&format!("\n{key} = []")).err().unwrap().problems.remove(0);
            assert_eq!(problem.line, Some(2));
            assert_eq!(problem.field.as_deref(), Some(key));
            assert_eq!(problem.cause.contains("must be text or a number"), key != "config");
        }
    }

    #[test]
    fn each_default_is_the_one_that_the_help_gives() {
        let mut text = String::new();
        for flag in flags::described().get_arguments() {
            if let Some((_, default)) =
                flag.get_help().unwrap().to_string().split_once("[default: ")
            {
                text += &format!("{} = {:?}\n", flag.get_id(), default.trim_end_matches(']'));
            }
        }
        assert_eq!(text.lines().count(), 15);
        assert_eq!(read(&text).unwrap(), read("").unwrap());
    }

    #[test]
    fn a_value_may_be_bare_or_in_quotes() {
        let bare = read("jobs = 3\ndelegate = true\noidc_client_id = 1234").unwrap();
        let quoted = read("jobs = '3'\ndelegate = 'true'\noidc_client_id = '1234'").unwrap();
        assert_eq!(bare, quoted);
        assert_eq!(bare.jobs.get(), 3);
    }
}
