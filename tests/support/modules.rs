//! Modules written by hand, for what the SDK would never let a policy do.

use chargebook_sdk::abi::Writer;
use serde_json::{Value, json};

pub const ONE: i128 = 1_000_000_000_000;
/// Where a module's canned response lies.
pub const RESPONSE: usize = 1024;
/// Where its answer to a setup lies, if that does not fit before the response.
const SETUP: usize = 3 << 16;

#[derive(Clone)]
pub struct Module {
    pub manifest: Value,
    /// More fields of the module, in the text format.
    pub fields: String,
    /// Instructions that run before an evaluation is answered.
    pub before: String,
    pub response: Vec<u8>,
    pub setup: Vec<u8>,
    /// Its memory at the start, in pages of 64 KiB.
    pub pages: usize,
}

/// A response of one applied verdict with one charge, after `more` has added to it.
pub fn charging([quantity, rate, amount]: [i128; 3], more: impl FnOnce(&mut Writer)) -> Vec<u8> {
    let mut out = verdicts(&[1], &[0], &[1]);
    out.column("charge.quantity", [quantity]);
    out.column("charge.rate", [rate]);
    out.column("charge.amount", [amount]);
    more(&mut out);
    out.finish()
}

pub fn verdicts(outcomes: &[u8], reasons: &[u8], charges: &[u8]) -> Writer {
    let mut out = Writer::default();
    out.bytes("verdict.outcome", outcomes);
    out.bytes("verdict.reason", reasons);
    out.bytes("verdict.charges", charges);
    out
}

fn quoted(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("\\{byte:02x}")).collect()
}

impl Module {
    /// It charges 5.00 in each call that has one input.
    pub fn new(stage: &str) -> Self {
        let on = match stage {
            "price" => "slice",
            "adjust" => "bucket",
            _ => "target",
        };
        let mut manifest = json!({
            "abi": 1, "name": "by-hand", "version": "1", "stage": stage, "reads": [],
            "rules": [{"name": "fee", "on": on, "unit": "calls"}], "reasons": ["always"],
        });
        if stage == "adjust" {
            manifest["grain"] = "period".into();
        }
        Self {
            manifest,
            fields: String::new(),
            before: String::new(),
            response: charging([ONE, 5 * ONE, 5 * ONE], |_| {}),
            setup: Writer::default().finish(),
            pages: 4,
        }
    }

    /// A price policy that counts to `turns` before it answers.
    pub fn spinning(turns: u32) -> Self {
        Self::new("price").with("(global $turns (mut i32) (i32.const 0))").doing(&format!(
            "(loop $again
              (global.set $turns (i32.add (global.get $turns) (i32.const 1)))
              (br_if $again (i32.lt_u (global.get $turns) (i32.const {turns}))))"
        ))
    }

    pub fn doing(self, before: &str) -> Self {
        Self { before: before.to_owned(), ..self }
    }

    pub fn with(self, fields: &str) -> Self {
        Self { fields: fields.to_owned(), ..self }
    }

    pub fn answering(self, response: Vec<u8>) -> Self {
        Self { response, ..self }
    }

    pub fn declaring(mut self, key: &str, value: Value) -> Self {
        self.manifest[key] = value;
        self
    }

    pub fn bytes(&self) -> Vec<u8> {
        let Self { fields, before, setup, pages, .. } = self;
        let response = quoted(&self.response);
        let manifest = quoted(self.manifest.to_string().as_bytes());
        let setup_at = if setup.len() > RESPONSE { SETUP } else { 0 };
        let place = RESPONSE << 32 | self.response.len();
        let setup_place = setup_at << 32 | setup.len();
        let setup = quoted(setup);
        // Only a setup request has as few as four columns.
        wat::parse_str(format!(
            r#"(module {fields}
              (memory (export "memory") {pages})
              (data (i32.const {setup_at}) "{setup}") (data (i32.const {RESPONSE}) "{response}")
              (func (export "chargebook_alloc") (param i32) (result i32) i32.const 65536)
              (func (export "chargebook_call") (param $request i32) (param i32) (result i64)
                (if (i32.le_u (i32.load offset=12 (local.get $request)) (i32.const 4))
                  (then (return (i64.const {setup_place}))))
                {before}
                i64.const {place})
              (@custom "chargebook.manifest" "{manifest}"))"#
        ))
        .unwrap()
    }
}
