//! Double entry. Every movement of money becomes a [`Posting`], which balances by construction.

mod chart;
mod codes;
mod credits;
mod dimensions;
mod invoice;
mod line;
mod line_kind;
mod lines;
mod movements;
mod parts;
mod posting;

pub use self::chart::ChartOfAccounts;
pub use self::codes::AccountCodes;
pub use self::credits::{CreditLimit, Netting, Paid, paid_for};
pub use self::dimensions::{DimensionPairs, Dimensions};
pub use self::invoice::{Invoice, InvoiceKind, InvoiceRow, OriginalInvoice};
pub use self::line::{Line, LineItem, LineNames};
pub use self::line_kind::{DRAW_STEP, ENTRY_STEP, EntrySide, LineKind};
pub use self::lines::Lines;
pub(crate) use self::lines::put_in_pieces;
pub use self::movements::{Movements, PoolTotal, TracedPosting, Transfer};
pub use self::parts::{Part, Parts, SharedParents};
pub use self::posting::{Account, Balance, Balances, Posted, Posting, StoredPosting};
