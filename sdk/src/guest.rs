//! The guest's side of a call: from request bytes to response bytes.

use crate::abi::{Manifest, Message, Stage, VERSION, Writer};
use crate::request::Request;
use crate::{Answers, Error, Grain, Name, Policy, Result, Setup, adjust, allocate, name, price};

/// Makes a policy the module's entry point: `export!(Price for MyPolicy)`, or `Adjust` or
/// `Allocate`. A crate has one.
#[macro_export]
macro_rules! export {
    ($stage:ident for $policy:ty) => {
        impl $crate::guest::Exported for $policy {
            const NAME: &'static str = env!("CARGO_PKG_NAME");
            const VERSION: &'static str = env!("CARGO_PKG_VERSION");
            const ENTRY: $crate::guest::Entry<Self> = $crate::guest::$stage::entry::<Self>();
        }

        // Linked natively, two policies' exports would collide.
        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code, unexpected_cfgs)]
        const _: () = {
            use $crate::guest::wasm;

            #[unsafe(no_mangle)]
            extern "C" fn chargebook_alloc(length: u32) -> u32 {
                wasm::alloc(length)
            }

            #[unsafe(no_mangle)]
            extern "C" fn chargebook_call(_request: u32, _length: u32) -> u64 {
                wasm::call($crate::guest::respond::<$policy>)
            }

            #[unsafe(no_mangle)]
            extern "C" fn chargebook_panic() -> u64 {
                wasm::last_panic()
            }

            // `policy build` compiles this once to get the manifest, and leaves it out of the module.
            #[cfg(chargebook_describe)]
            #[unsafe(no_mangle)]
            extern "C" fn chargebook_describe() -> u64 {
                wasm::call(|_| $crate::guest::manifest_json::<$policy>())
            }
        };
    };
}

/// A policy with its stage, as `export!` declares it.
pub trait Exported: Policy {
    const NAME: &'static str;
    const VERSION: &'static str;
    const ENTRY: Entry<Self>;
}

pub struct Entry<P> {
    stage: Stage,
    grain: Option<Grain>,
    base: bool,
    needs_for: bool,
    columns: &'static [&'static str],
    run: fn(&P, &Request<'_>, &mut Answers) -> Result<()>,
}

pub struct Price;
pub struct Adjust;
pub struct Allocate;

impl Price {
    pub const fn entry<P: crate::Price>() -> Entry<P> {
        let stage = Stage::Price;
        let run = price::run;
        Entry { stage, grain: None, base: P::BASE, needs_for: false, columns: &[], run }
    }
}

impl Adjust {
    pub const fn entry<P: crate::Adjust>() -> Entry<P> {
        let stage = Stage::Adjust;
        let columns = &adjust::COLUMNS;
        let run = adjust::run;
        Entry { stage, grain: Some(P::GRAIN), base: false, needs_for: P::NEEDS_FOR, columns, run }
    }
}

impl Allocate {
    pub const fn entry<P: crate::Allocate>() -> Entry<P> {
        let stage = Stage::Allocate;
        let columns = &allocate::COLUMNS;
        let run = allocate::run;
        Entry { stage, grain: None, base: false, needs_for: false, columns, run }
    }
}

pub fn manifest<P: Exported>() -> Manifest {
    let entry = P::ENTRY;
    let settings = schemars::generate::SchemaSettings::draft2020_12();
    let generator = settings.with(|settings| settings.inline_subschemas = true).into_generator();
    let params = generator.into_root_schema_for::<P>().to_value();
    let columns = entry.columns.iter().map(|column| (*column).to_owned());
    Manifest {
        abi: VERSION,
        name: P::NAME.trim_start_matches("chargebook-policy-").to_owned(),
        version: P::VERSION.to_owned(),
        about: params.get("description").and_then(|about| about.as_str()).unwrap_or("").to_owned(),
        stage: entry.stage,
        grain: entry.grain,
        base: entry.base,
        needs_for: entry.needs_for,
        reads: columns.chain(P::READS.iter().map(|field| field.name())).collect(),
        rules: P::RULES.iter().map(|rule| rule.spec(entry.stage)).collect(),
        reasons: P::REASONS.iter().map(|reason| (*reason).to_owned()).collect(),
        params,
        build: None,
    }
}

pub fn manifest_json<P: Exported>() -> Vec<u8> {
    serde_json::to_vec(&manifest::<P>()).unwrap_or_default()
}

/// Answers a request, natively or in the sandbox alike.
pub fn respond<P: Exported>(request: &[u8]) -> Vec<u8> {
    answer::<P>(request).unwrap_or_else(|error| {
        let (message, path) = error.parts();
        let mut out = Writer::default();
        out.texts("error.message", [message]);
        out.texts("error.path", [path]);
        out.finish()
    })
}

fn answer<P: Exported>(request: &[u8]) -> Result<Vec<u8>> {
    let message = Message::parse(request).map_err(|cause| Error::new(cause.0))?;
    let names = |column| message.texts(column).map(Name::new);
    let aliases = names("alias.name").zip(names("alias.cost_center")).collect();
    let params = message.column::<u8>("call.params").unwrap_or_default().bytes();
    let (policy, targets) = name::resolving(aliases, || parameters::<P>(params));
    let mut policy = policy?;
    let mut setup = Setup::new(P::ENTRY.stage);
    policy.setup(&mut setup)?;
    if message.texts("call.kind").next() == Some("setup") {
        return Ok(describe(&setup, &targets));
    }
    let rules = P::RULES.iter().map(|rule| (rule.name, rule.spec(P::ENTRY.stage)));
    let rules = rules.chain(setup.rules.into_iter().map(|rule| ("\0", rule)));
    let request = Request::new(message);
    let mut answers = Answers::new(&request, rules, P::REASONS, setup.skus);
    (P::ENTRY.run)(&policy, &request, &mut answers)?;
    answers.finish()
}

fn parameters<P: Policy>(json: &[u8]) -> Result<P> {
    let mut json = serde_json::Deserializer::from_slice(json);
    serde_path_to_error::deserialize(&mut json).map_err(|error| {
        // The place in the JSON means nothing to someone who wrote TOML.
        let text = error.inner().to_string();
        let message = text.rsplit_once(" at line ").map_or(&*text, |(message, _)| message);
        Error::new(message).at(error.path().to_string().trim_start_matches('.'))
    })
}

fn describe(setup: &Setup, targets: &[Name]) -> Vec<u8> {
    let mut out = Writer::default();
    out.texts("setup.reads", &setup.reads);
    out.texts("setup.rule_names", setup.rules.iter().map(|rule| &rule.name));
    out.texts("setup.rule_units", setup.rules.iter().map(|rule| &rule.unit));
    out.texts("setup.rule_subjects", setup.rules.iter().map(|rule| rule.on.name()));
    out.texts("setup.skus", setup.skus.iter().map(Name::as_str));
    out.texts("setup.targets", targets.iter().map(Name::as_str));
    out.bytes("setup.base", &[u8::from(setup.base)]);
    out.finish()
}

/// An instance serves one call, so nothing here is ever freed.
#[cfg(target_arch = "wasm32")]
pub mod wasm {
    use std::cell::Cell;

    thread_local! {
        static REQUEST: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
        static PANIC: Cell<u64> = const { Cell::new(0) };
    }

    pub fn alloc(length: u32) -> u32 {
        let mut request = vec![0; length as usize];
        let address = request.as_mut_ptr() as u32;
        REQUEST.set(request);
        address
    }

    pub fn call(respond: fn(&[u8]) -> Vec<u8>) -> u64 {
        std::panic::set_hook(Box::new(|panic| {
            let message = panic.payload_as_str().unwrap_or("no message");
            let place = panic.location().map(|at| format!(" ({}:{})", at.file(), at.line()));
            PANIC.set(hand_over(format!("{message}{}", place.unwrap_or_default()).into_bytes()));
        }));
        hand_over(respond(REQUEST.take().leak()))
    }

    pub fn last_panic() -> u64 {
        PANIC.get()
    }

    fn hand_over(bytes: Vec<u8>) -> u64 {
        let bytes = bytes.leak();
        ((bytes.as_ptr() as u64) << 32) | bytes.len() as u64
    }
}
