//! The names by which an expression reads a slice, and the column that each needs.

use chargebook_sdk::prelude::*;

use crate::kind::{Kind, WEEKDAYS};
use crate::value::{Gap, Value};

pub struct Known {
    pub name: &'static str,
    pub kind: Kind,
    column: Field,
    read: for<'a> fn(&Slice<'a>) -> Option<Value<'a>>,
}

impl Known {
    /// The unit of a rule whose quantity is just this field.
    pub fn unit(&self) -> Option<&'static str> {
        match self.column {
            Field::Quantity => Some("usage"),
            Field::AmountSoFar => Some("money"),
            Field::Hours => Some("hours"),
            Field::EnergyKwh => Some("kWh"),
            Field::Tasks | Field::FailedTasks => Some("tasks"),
            _ => None,
        }
    }
}

impl PartialEq for Known {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

macro_rules! known {
    ($($name:literal $column:ident $kind:expr, |$slice:ident| $read:expr;)*) => {
        pub const FIELDS: &[Known] = &[
            $(Known { name: $name, kind: $kind, column: Field::$column, read: |$slice| $read },)*
        ];
    };
}

const CLASS: Kind = Kind::Choice(&["on-demand", "spot"]);
const BOUNDARY: Kind = Kind::Choice(&["gpu", "server", "facility"]);
const MODE: Kind = Kind::Choice(&["time-slicing", "sm-sharing", "mig", "exclusive"]);

known! {
    "quantity" Quantity Kind::PORTION, |slice| number(slice.quantity());
    "hours" Hours Kind::PORTION, |slice| number(slice.hours());
    "amount_so_far" AmountSoFar Kind::PORTION, |slice| number(slice.amount_so_far());
    "energy_kwh" EnergyKwh Kind::PORTION, |slice| number(slice.energy_kwh()?);
    "tasks" Tasks Kind::PORTION, |slice| number(slice.tasks()?);
    "failed_tasks" FailedTasks Kind::PORTION, |slice| number(slice.failed_tasks()?);
    "gpu_count" GpuCount Kind::LEVEL, |slice| number(slice.gpu_count()?);
    "gpu_fraction" GpuFraction Kind::LEVEL, |slice| number(slice.gpu_fraction()?);
    "memory_request" MemoryRequest Kind::LEVEL, |slice| number(slice.memory_request()?);
    "memory_limit" MemoryLimit Kind::LEVEL, |slice| number(slice.memory_limit()?);
    "memory_used" MemoryUsed Kind::LEVEL, |slice| number(slice.memory_used()?);
    "utilization" Utilization Kind::LEVEL, |slice| number(slice.utilization()?);
    "time" Time Kind::Time, |slice| Some(Value::Time(slice.time()));
    "date" Time Kind::Date, |slice| Some(Value::Date(slice.time().date()));
    "hour" Time Kind::LEVEL, |slice| number(slice.time().hour().into());
    "month" Time Kind::LEVEL, |slice| number(slice.time().date().parts().1.into());
    "weekday" Time Kind::Choice(WEEKDAYS), |slice| {
        text(WEEKDAYS.get(slice.time().date().weekday() as usize - 1)?)
    };
    "sku" Sku Kind::Text, |slice| text(slice.sku().as_str());
    "cost_center" CostCenter Kind::Text, |slice| text(slice.cost_center().as_str());
    "class" Class CLASS, |slice| text(if slice.class() == Class::Spot { "spot" } else { "on-demand" });
    "unit" Unit Kind::Text, |slice| text(slice.unit());
    "compute_mode" ComputeMode MODE, |slice| text(slice.compute_mode()?);
    "energy_boundary" EnergyBoundary BOUNDARY, |slice| text(match slice.energy_boundary()? {
        Boundary::Facility => "facility",
        Boundary::Server => "server",
        _ => "gpu",
    });
    "workload" Workload Kind::Text, |slice| text(slice.workload()?);
    "device" Device Kind::Text, |slice| text(slice.device()?);
    "node" Node Kind::Text, |slice| text(slice.node()?);
    "cluster" Cluster Kind::Text, |slice| text(slice.cluster()?);
}

fn number(number: Decimal) -> Option<Value<'static>> {
    Some(Value::Number(number))
}

fn text(text: &str) -> Option<Value<'_>> {
    Some(Value::text(text))
}

#[derive(Clone, PartialEq)]
pub enum Source {
    Field(&'static Known),
    Label(Name),
    Measure(Name),
    Portion(Name),
}

impl Source {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Field(field) => field.kind,
            Self::Label(_) => Kind::Text,
            Self::Measure(_) => Kind::LEVEL,
            Self::Portion(_) => Kind::PORTION,
        }
    }

    pub fn declare(&self, setup: &mut Setup) {
        match self {
            Self::Field(field) => setup.read(field.column),
            Self::Label(name) => setup.read_label(name.as_str()),
            Self::Measure(name) => setup.read_measure(name.as_str()),
            Self::Portion(name) => setup.read_portion(name.as_str()),
        }
    }

    pub fn read<'a>(&self, slice: &Slice<'a>) -> Result<Value<'a>, Gap> {
        match self {
            Self::Field(field) => (field.read)(slice).ok_or(Gap::Field),
            Self::Label(name) => slice.label(name.as_str()).and_then(text).ok_or(Gap::Label),
            Self::Measure(name) => {
                slice.measure(name.as_str()).and_then(number).ok_or(Gap::Measure)
            }
            Self::Portion(name) => {
                slice.portion(name.as_str()).and_then(number).ok_or(Gap::Measure)
            }
        }
    }
}
