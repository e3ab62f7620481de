//! An S3-compatible bucket. It is reached only at the address, and with the keys, that the operator
//! gives: no credential is ever looked up.

use std::time::Duration;

use chargebook_base::error::{Code, Error, Kind, Problem, Result};
use chargebook_base::net::is_private_enough;
use futures_util::future::try_join_all;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{ClientOptions, ObjectStoreExt, PutPayload, RetryConfig};
use tokio::runtime::Runtime;

const URL: &str = "CHARGEBOOK_BUCKET";
const MAX_URL_BYTES: usize = 512;
const DEFAULT_KEEP_DAYS: u16 = 30;

/// Its methods block, so do not call them on an async thread.
pub struct Bucket {
    client: AmazonS3,
    runtime: Runtime,
    url: String,
    prefix: String,
    /// How long an object stays once nothing needs it, for the backups that still do.
    pub(crate) keep_days: u16,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn mistake(variable: &str, cause: &str, remedy: &str) -> Error {
    Problem::new(cause, remedy).of_field(variable).into()
}

/// Keys and regions go into a header, where anything else would not fit.
fn word(name: &str) -> Result<Option<String>> {
    match variable(name) {
        Some(value) if !value.bytes().all(|byte| byte.is_ascii_graphic()) => {
            Err(mistake(name, "it has a space, or a character outside ASCII", "copy it again"))
        }
        value => Ok(value),
    }
}

fn required_word(name: &str) -> Result<String> {
    word(name)?.ok_or_else(|| {
        mistake(name, &format!("it is not set, and {URL} is"), "give the bucket's access key")
    })
}

struct Address<'a> {
    endpoint: &'a str,
    bucket: &'a str,
    prefix: &'a str,
}

impl<'a> Address<'a> {
    fn parse(url: &'a str) -> Option<Self> {
        let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"))?;
        let (host, path) = rest.split_once('/')?;
        let is_plain = |text: &str, more: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c))
        };
        let is_part = |part: &str| is_plain(part, "-_.") && !part.starts_with('.');
        let (name, port) = host.rsplit_once(':').unwrap_or((host, "0"));
        let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
        let endpoint = url.strip_suffix(path)?.trim_end_matches('/');
        let is_sound =
            is_plain(name, "-_.") && port.parse::<u16>().is_ok() && path.split('/').all(is_part);
        is_sound.then_some(Self { endpoint, bucket, prefix })
    }
}

impl Bucket {
    /// `None` if no bucket is set. Nothing is sent until an object is needed.
    pub fn from_environment() -> Result<Option<Self>> {
        let Some(url) = variable(URL) else { return Ok(None) };
        let url = url.trim_end_matches('/');
        if url.len() > MAX_URL_BYTES {
            return Err(mistake(URL, "it is longer than 512 bytes", "choose a shorter prefix"));
        }
        // The URL is not repeated, since a mistaken one may hold a secret.
        let address = Address::parse(url).ok_or_else(|| {
            let remedy = "write it as https://HOST/BUCKET or https://HOST/BUCKET/PREFIX";
            mistake(URL, "it does not name a host and a bucket", remedy)
        })?;
        if !is_private_enough(url) && variable("CHARGEBOOK_BUCKET_HTTP").as_deref() != Some("true")
        {
            let remedy =
                "use https, or set CHARGEBOOK_BUCKET_HTTP=true on a network that you trust";
            return Err(mistake(URL, "it would send usage unencrypted", remedy));
        }
        let name = "CHARGEBOOK_BUCKET_KEEP_DAYS";
        let keep_days = variable(name).map_or(Ok(DEFAULT_KEEP_DAYS), |days| days.parse());
        let keep_days = keep_days
            .map_err(|_| mistake(name, "it is not a number of days", "give 0 to 65535"))?;

        // The HTTP client takes the process's provider. It is an error only if there is one already.
        #[expect(deprecated, reason = "it is the provider that the database driver brings")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let options = ClientOptions::new()
            .with_allow_http(url.starts_with("http://"))
            .with_connect_timeout(Duration::from_secs(5))
            .with_timeout(Duration::from_secs(120));
        let retry = RetryConfig {
            max_retries: 3,
            retry_timeout: Duration::from_secs(20),
            ..RetryConfig::default()
        };
        let client = AmazonS3Builder::new()
            .with_endpoint(address.endpoint)
            .with_bucket_name(address.bucket)
            .with_region(word("CHARGEBOOK_BUCKET_REGION")?.unwrap_or("us-east-1".to_owned()))
            .with_access_key_id(required_word("CHARGEBOOK_BUCKET_KEY_ID")?)
            .with_secret_access_key(required_word("CHARGEBOOK_BUCKET_SECRET")?)
            .with_disable_bulk_delete(true)
            .with_client_options(options)
            .with_retry(retry)
            .build()
            .map_err(|error| mistake(URL, &error.to_string(), "check the bucket's settings"))?;
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        Ok(Some(Self {
            client,
            runtime: runtime.map_err(Error::io("open", url.as_ref()))?,
            url: url.to_owned(),
            prefix: address.prefix.to_owned(),
            keep_days,
        }))
    }

    fn path(&self, object: &str) -> Path {
        Path::from(format!("{}/{object}", self.prefix))
    }

    fn failed(&self, error: &object_store::Error) -> Error {
        use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
        let (kind, remedy) = match error {
            // Some stores deny a write to a bucket that is not there.
            PermissionDenied { .. } | Unauthenticated { .. } => (
                Kind::Fault,
                "check that the bucket exists, and check its key, its region, and what the key may do",
            ),
            NotFound { .. } => (Kind::Fault, "check that the bucket exists"),
            _ => (Kind::Unavailable, "check that the object store is up, and try again"),
        };
        // Only the innermost error tells a refused connection from a certificate that is not trusted.
        let chain = std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
        let innermost = chain.last().map(ToString::to_string).unwrap_or_default();
        let mut cause = format!("the bucket failed: {error}");
        if !cause.contains(&innermost) {
            cause += &format!(": {innermost}");
        }
        let problem = Problem::new(cause, remedy);
        Error::from(problem.in_file(&self.url)).of_kind(kind)
    }

    fn unread(&self, object: &str, error: &object_store::Error) -> Error {
        match error {
            object_store::Error::NotFound { .. } => Code::StoreDamaged.because(
                format!("the bucket lacks the object {object}"),
                format!("check that {URL} names this store's bucket; if so, restore the object"),
            ),
            _ => self.failed(error),
        }
    }

    async fn read(&self, object: &str) -> Result<Vec<u8>> {
        let read = async { self.client.get(&self.path(object)).await?.bytes().await };
        read.await.map(Vec::from).map_err(|error| self.unread(object, &error))
    }

    pub(crate) fn get(&self, object: &str) -> Result<Vec<u8>> {
        self.runtime.block_on(self.read(object))
    }

    pub(crate) fn require(&self, object: &str) -> Result<()> {
        let found = self.runtime.block_on(async { self.client.head(&self.path(object)).await });
        found.map(drop).map_err(|error| self.unread(object, &error))
    }

    async fn write(&self, object: &str, bytes: &[u8]) -> Result<()> {
        let sent = self.client.put(&self.path(object), PutPayload::from(bytes.to_vec())).await;
        sent.map_err(|error| self.failed(&error))?;
        if self.read(object).await? != bytes {
            let cause = format!("the bucket gave other bytes for {object} than it was sent");
            return Err(Kind::Fault.because(cause, "check the object store"));
        }
        Ok(())
    }

    /// Sends the objects at once, and returns when each has been read back as it was sent.
    pub(crate) fn put<'a>(&self, objects: impl Iterator<Item = (&'a str, &'a [u8])>) -> Result<()> {
        let writes = objects.map(|(object, bytes)| self.write(object, bytes));
        self.runtime.block_on(try_join_all(writes)).map(drop)
    }

    async fn delete_one(&self, object: &str) -> Result<()> {
        match self.client.delete(&self.path(object)).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.failed(&error)),
        }
    }

    pub(crate) fn delete(&self, objects: &[String]) -> Result<()> {
        let deletions = objects.iter().map(|object| self.delete_one(object));
        self.runtime.block_on(try_join_all(deletions)).map(drop)
    }
}
