//! Many rows to a statement, since each statement is a round trip to another thread or machine.

use chargebook_base::error::Result;

use crate::db::Db;
use crate::value::Value;

/// SQLite's time to bind values grows with the square of their number, so more would not pay.
const ROWS: [usize; 3] = [32, 6, 1];

/// An `INSERT` whose first column is the tenant, for each number of rows.
pub(super) struct Insert([String; ROWS.len()]);

impl Insert {
    /// `head` comes before `VALUES`, and `tail` after the rows.
    pub fn new(head: &str, tail: &str) -> Self {
        let columns = head.matches(',').count();
        let row = |row: usize| {
            let places = (0..columns).map(|column| format!(", ${}", 2 + row * columns + column));
            format!("($1{})", places.collect::<String>())
        };
        let rows = |count| (0..count).map(row).collect::<Vec<_>>().join(", ");
        Self(ROWS.map(|count| format!("{head} VALUES {} {tail}", rows(count))))
    }
}

impl Db<'_> {
    pub(super) fn insert<'v, T, V: IntoIterator<Item = Value<'v>>>(
        &mut self,
        insert: &'static Insert,
        mut rows: &'v [T],
        values: impl Fn(&'v T) -> V,
    ) -> Result<()> {
        for (sql, count) in insert.0.iter().zip(ROWS) {
            while let Some(batch) = rows.split_off(..count) {
                self.execute(sql, &batch.iter().flat_map(&values).collect::<Vec<_>>())?;
            }
        }
        Ok(())
    }
}
