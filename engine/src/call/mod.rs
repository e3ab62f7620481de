//! One call of a policy: its answer is fetched, checked, recorded, and shown to any observer.

mod caller;
mod findings;
mod observer;
mod output;
mod response;
mod saved;

pub use self::caller::Answers;
pub(crate) use self::caller::{CallMonitor, Caller, Request};
pub(crate) use self::findings::{Finding, Findings, Occurrences};
pub use self::observer::{EvaluatedInput, Evaluation, Input, Observer, SliceView};
pub(crate) use self::output::{CellCharge, Output, Payer, PayerTexts, Sum, SumKey, compact};
pub use self::output::{GroupCharges, Subtotal};
pub use self::response::{Charge, Outcome};
pub(crate) use self::response::{InputCounts, Response, Verdict};
pub use self::saved::{FailedCall, Rerun, SavedCall};
