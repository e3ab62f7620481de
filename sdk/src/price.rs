//! The price stage: a charge or credit on each slice of usage.

use crate::abi::{Cell, Column, Subject, Text, fold};
use crate::request::{Request, decimal, declared, undeclared};
use crate::{Answers, Class, Context, Decimal, LocalHour, Name, Policy, Result, Rules};

/// A policy that prices usage slice by slice. The [crate's example](crate) is one.
pub trait Price: Policy {
    /// Whether this policy gives usage its first price, as a rate card does. In a book with such
    /// steps, usage that none of them selects is unrated.
    const BASE: bool = false;

    /// Answers every rule on this slice.
    fn price(&self, slice: &Slice, rules: &mut Rules) -> Result<()>;
}

/// Where energy was measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Boundary {
    /// At the card.
    Gpu,
    /// At the server's supply.
    Server,
    /// At the building's meter, with cooling and losses.
    Facility,
}

macro_rules! columns {
    ($($column:ident: $type:ty,)*) => {
        struct Columns<'a> {
            $($column: Column<'a, $type>,)*
        }

        impl<'a> Columns<'a> {
            fn new(request: &Request<'a>) -> Self {
                Self { $($column: request.column(concat!("slice.", stringify!($column))),)* }
            }
        }
    };
}

columns! {
    id: Text, time: i32, hours: i128, cost_center: Text, lineage: Text, sku: Text, class: Text,
    quantity: i128, unit: Text, amount: i128, gpu_count: i128, gpu_fraction: i128,
    memory_request: i128, memory_limit: i128, memory_used: i128, utilization: i128,
    compute_mode: Text, energy_kwh: i128, energy_boundary: Text, tasks: i128, failed_tasks: i128,
    workload: Text, device: Text, node: Text, cluster: Text,
}

/// The part of one usage record that lies in one local clock hour.
///
/// Each method needs the [`Field`](crate::Field) of its name in [`Policy::READS`]. What the
/// record did not report is `None`, never zero.
pub struct Slice<'a> {
    request: &'a Request<'a>,
    columns: &'a Columns<'a>,
    row: usize,
}

macro_rules! optional {
    ($read:ident -> $type:ty: $($(#[$doc:meta])* $method:ident $field:ident,)*) => {$(
        $(#[$doc])*
        #[inline]
        #[track_caller]
        pub fn $method(&self) -> Option<$type> {
            self.$read(declared(self.columns.$method, self.row, stringify!($field)))
        }
    )*};
}

impl<'a> Slice<'a> {
    /// The id of its usage record.
    #[track_caller]
    pub fn id(&self) -> &'a str {
        self.text(declared(self.columns.id, self.row, "Id")).unwrap_or_default()
    }

    /// Its local date and hour, which also give its weekday.
    #[inline]
    #[track_caller]
    pub fn time(&self) -> LocalHour {
        LocalHour::from_hours(declared(self.columns.time, self.row, "Time"))
    }

    /// Its length in hours, at most 1.
    #[track_caller]
    pub fn hours(&self) -> Decimal {
        decimal(declared(self.columns.hours, self.row, "Hours"))
    }

    /// Who pays for it.
    #[inline]
    #[track_caller]
    pub fn cost_center(&self) -> &'a Name {
        self.request.name(declared(self.columns.cost_center, self.row, "CostCenter"))
    }

    /// Its cost center and then each ancestor, nearest first, as the tree stood in that hour. The
    /// names are in lower case.
    #[track_caller]
    pub fn lineage(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let names = self.text(declared(self.columns.lineage, self.row, "Lineage"));
        names.unwrap_or_default().split('\n')
    }

    /// What was used.
    #[inline]
    #[track_caller]
    pub fn sku(&self) -> &'a Name {
        self.request.name(declared(self.columns.sku, self.row, "Sku"))
    }

    /// On-demand or spot.
    #[inline]
    #[track_caller]
    pub fn class(&self) -> Class {
        self.request.class(declared(self.columns.class, self.row, "Class"))
    }

    /// GPU-hours (count x fraction x hours), or its part of the record's own `quantity`.
    #[inline]
    #[track_caller]
    pub fn quantity(&self) -> Decimal {
        decimal(declared(self.columns.quantity, self.row, "Quantity"))
    }

    /// The unit of its quantity: `GPU-hours`, or the record's own.
    #[track_caller]
    pub fn unit(&self) -> &'a str {
        self.text(declared(self.columns.unit, self.row, "Unit")).unwrap_or_default()
    }

    /// What earlier steps charged it, to this step's pool.
    #[inline]
    #[track_caller]
    pub fn amount_so_far(&self) -> Decimal {
        decimal(declared(self.columns.amount, self.row, "AmountSoFar"))
    }

    /// Where its energy was measured, if it has a reading.
    #[track_caller]
    pub fn energy_boundary(&self) -> Option<Boundary> {
        let name = self.text(declared(self.columns.energy_boundary, self.row, "EnergyBoundary"))?;
        Some(match name {
            "server" => Boundary::Server,
            "facility" => Boundary::Facility,
            _ => Boundary::Gpu,
        })
    }

    optional! { number -> Decimal:
        /// How many devices it held, if it is GPU time.
        gpu_count GpuCount,
        /// Its share of each device, if it is GPU time.
        gpu_fraction GpuFraction,
        /// Bytes requested on each device.
        memory_request MemoryRequest,
        /// Bytes allowed on each device.
        memory_limit MemoryLimit,
        /// Bytes used on each device.
        memory_used MemoryUsed,
        /// How much of its own share it used, from 0 to 1.
        utilization Utilization,
        /// Its part of the record's energy.
        energy_kwh EnergyKwh,
        /// Its part of the record's useful work.
        tasks Tasks,
        /// Its part of the record's failed work.
        failed_tasks FailedTasks,
    }

    optional! { text -> &'a str:
        /// `time-slicing`, `sm-sharing`, `mig` or `exclusive`.
        compute_mode ComputeMode,
        /// The job or pod.
        workload Workload,
        /// The device.
        device Device,
        /// The node.
        node Node,
        /// The cluster.
        cluster Cluster,
    }

    /// The record's `label.NAME`.
    #[track_caller]
    pub fn label(&self, name: &str) -> Option<&'a str> {
        self.text(self.named("slice.label.", "Label", name))
    }

    /// The record's `measure.NAME`, the same on each of its slices. Use it for a level, such as a
    /// priority. For a count, such as tokens, use [`portion`](Self::portion).
    #[track_caller]
    pub fn measure(&self, name: &str) -> Option<Decimal> {
        self.number(self.named("slice.measure.", "Measure", name))
    }

    /// This slice's part of the record's `measure.NAME`, by time. The parts add up exactly.
    #[track_caller]
    pub fn portion(&self, name: &str) -> Option<Decimal> {
        self.number(self.named("slice.portion.", "Portion", name))
    }

    /// Tables, drivers, costs and capacity.
    pub fn context(&self) -> Context<'a> {
        Context(self.request)
    }

    #[track_caller]
    fn named<T: Cell>(&self, prefix: &str, field: &str, name: &str) -> T {
        let column = self.request.message.column_of(&[prefix, &fold(name)]);
        match column.and_then(|column| column.get(self.row)) {
            Some(cell) => cell,
            None => undeclared(&format!("{field}({name:?})")),
        }
    }

    #[inline]
    fn text(&self, text: Text) -> Option<&'a str> {
        self.request.message.text(text)
    }

    #[inline]
    fn number(&self, scaled: i128) -> Option<Decimal> {
        Decimal::from_scaled(scaled)
    }
}

/// Inlined among the parsing of parameters, its loop would be left with few registers.
#[inline(never)]
pub(crate) fn run<P: Price>(
    policy: &P,
    request: &Request<'_>,
    answers: &mut Answers,
) -> Result<()> {
    let columns = Columns::new(request);
    for row in 0..request.count(Subject::Slice) {
        let slice = Slice { request, columns: &columns, row };
        policy.price(&slice, &mut answers.at(Subject::Slice, row))?;
    }
    Ok(())
}
