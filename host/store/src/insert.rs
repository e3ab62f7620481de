//! Many rows to a statement, since each statement is a round trip to another thread or machine.

use chargebook_base::error::Result;

use crate::db::Db;
use crate::value::Value;

/// A row may be a large blob, and a statement holds a copy of each.
const ROWS: [usize; 3] = [32, 6, 1];

/// An `INSERT` whose first column is the tenant, for each number of rows.
pub(super) struct Insert {
    /// Its parameters have no numbers, since SQLite would search all of them to bind each one.
    on_sqlite: [String; ROWS.len()],
    on_postgres: [String; ROWS.len()],
}

impl Insert {
    /// `head` comes before `VALUES`, and `tail` after the rows. Neither has a parameter.
    pub fn new(head: &str, tail: &str) -> Self {
        let columns = head.matches(',').count() + 1;
        let statements = |parameter: fn(usize) -> String| {
            let row = |row: usize| {
                let numbers = (1..=columns).map(|column| row * columns + column);
                format!("({})", Vec::from_iter(numbers.map(parameter)).join(", "))
            };
            let rows = |count| Vec::from_iter((0..count).map(row)).join(", ");
            ROWS.map(|count| format!("{head} VALUES {} {tail}", rows(count)))
        };
        Self {
            on_sqlite: statements(|_| "?".to_owned()),
            on_postgres: statements(|number| format!("${number}")),
        }
    }
}

impl<'a> Db<'a> {
    pub(super) fn insert<'v, T, V: IntoIterator<Item = Value<'v>>>(
        &mut self,
        insert: &'static Insert,
        mut rows: &'v [T],
        values: impl Fn(&'v T) -> V,
    ) -> Result<()>
    where
        'a: 'v,
    {
        let tenant = self.tenant;
        let with_tenant = |row| [Value::from(tenant)].into_iter().chain(values(row));
        let statements = if self.is_postgres() { &insert.on_postgres } else { &insert.on_sqlite };
        for (sql, count) in statements.iter().zip(ROWS) {
            while let Some(batch) = rows.split_off(..count) {
                // Every statement gets the tenant as its first value.
                self.execute(sql, &Vec::from_iter(batch.iter().flat_map(with_tenant).skip(1)))?;
            }
        }
        Ok(())
    }
}
