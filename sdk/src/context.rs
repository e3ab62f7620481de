//! The period's other facts, for a policy that declares them.

use crate::abi::{Column, Text, fold};
use crate::request::{Request, decimal, undeclared};
use crate::{Decimal, Name};

/// Tables, drivers, costs and capacity.
#[derive(Clone, Copy)]
pub struct Context<'a>(pub(crate) &'a Request<'a>);

impl<'a> Context<'a> {
    /// A table of the book. Needs [`Field::Table`](crate::Field::Table).
    #[track_caller]
    pub fn table(self, name: &str) -> Table<'a> {
        let column = |part| self.0.message.column_of(&["table.", &fold(name), part]);
        match (column(".header"), column(".cells")) {
            (Some(header), Some(cells)) => Table { request: self.0, header, cells },
            _ => undeclared(&format!("Table({name:?})")),
        }
    }

    /// A driver's values for the period. Needs [`Field::Driver`](crate::Field::Driver).
    #[track_caller]
    pub fn driver(self, name: &str) -> Driver<'a> {
        let message = &self.0.message;
        let key = fold(name);
        let targets = message.column_of(&["driver.", &key, ".target"]);
        match (targets, message.column_of(&["driver.", &key, ".value"])) {
            (Some(targets), Some(values)) => Driver { request: self.0, targets, values },
            _ => undeclared(&format!("Driver({name:?})")),
        }
    }

    /// The period's cost of that pool, if it has one. Needs [`Field::Costs`](crate::Field::Costs).
    #[track_caller]
    pub fn cost(self, pool: &str) -> Option<Decimal> {
        let Some(amounts) = self.0.message.column("cost.amount") else { undeclared("Costs") };
        let row = self.0.message.texts("cost.pool").position(|name| name == fold(pool))?;
        amounts.get(row).map(decimal)
    }

    /// The declared capacity. Needs [`Field::Capacity`](crate::Field::Capacity).
    #[track_caller]
    pub fn capacity(self) -> Vec<Capacity<'a>> {
        let message = &self.0.message;
        let Some(hours) = message.column("capacity.gpu_hours") else { undeclared("Capacity") };
        let skus = self.0.column::<Text>("capacity.sku").iter();
        let rows = skus.zip(message.texts("capacity.cluster")).zip(hours.iter());
        rows.map(|((sku, cluster), hours)| Capacity {
            sku: self.0.name(sku),
            cluster: Some(cluster).filter(|cluster| !cluster.is_empty()),
            gpu_hours: decimal(hours),
        })
        .collect()
    }
}

/// What was there to be used, of one SKU in one cluster.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Capacity<'a> {
    /// The SKU.
    pub sku: &'a Name,
    /// The cluster, if the capacity names one.
    pub cluster: Option<&'a str>,
    /// GPU-hours over the whole period.
    pub gpu_hours: Decimal,
}

/// A number for each of some cost centers and pools, such as their headcount.
#[derive(Clone, Copy)]
pub struct Driver<'a> {
    request: &'a Request<'a>,
    targets: Column<'a, Text>,
    values: Column<'a, i128>,
}

impl<'a> Driver<'a> {
    /// The value for a cost center or `pool:NAME`, if there is one.
    pub fn get(&self, target: &Name) -> Option<Decimal> {
        let mut low = 0;
        let mut high = self.targets.len();
        while low < high {
            let middle = low.midpoint(high);
            match self.request.message.text(self.targets.get(middle)?)?.cmp(target.as_str()) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => return self.values.get(middle).map(decimal),
            }
        }
        None
    }

    /// Every value, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&'a Name, Decimal)> + use<'a> {
        let request = self.request;
        let names = self.targets.iter().map(move |target| request.name(target));
        names.zip(self.values.iter().map(decimal))
    }
}

/// Reference data from a file. Whatever their order there, its columns are sorted by heading, and
/// its rows by their cells, from the left. So find a column with [`column`](Self::column).
#[derive(Clone, Copy)]
pub struct Table<'a> {
    request: &'a Request<'a>,
    header: Column<'a, Text>,
    cells: Column<'a, Text>,
}

impl<'a> Table<'a> {
    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.cells.len().checked_div(self.header.len()).unwrap_or(0)
    }

    /// The place of the column with that heading.
    pub fn column(&self, heading: &str) -> Option<usize> {
        self.header.iter().position(|text| self.request.name(text) == heading)
    }

    /// A cell's text, unless it is empty or outside the table.
    pub fn cell(&self, row: usize, column: usize) -> Option<&'a str> {
        let at = row.checked_mul(self.header.len())?.checked_add(column)?;
        let text = self.cells.get(at).filter(|_| column < self.header.len())?;
        self.request.message.text(text).filter(|text| !text.is_empty())
    }

    /// The cell under `heading` in the first row that has every `(heading, text)` of `keys`, in
    /// any letter case. It reads the rows in turn: index a long table once instead.
    pub fn find(&self, heading: &str, keys: &[(&str, &str)]) -> Option<&'a str> {
        let place = |(heading, text): &(&str, &str)| Some((self.column(heading)?, Name::new(text)));
        let keys: Vec<_> = keys.iter().map(place).collect::<Option<_>>()?;
        let has =
            |row, (column, text): &(usize, Name)| text == self.cell(row, *column).unwrap_or("");
        let row = (0..self.rows()).find(|row| keys.iter().all(|key| has(*row, key)))?;
        self.cell(row, self.column(heading)?)
    }
}
