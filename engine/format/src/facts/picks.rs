//! Some rows of several tables, in a new order.

pub(super) struct Picks {
    /// Where each table's rows start among the rows of all tables, and where the last table's end.
    starts: Vec<usize>,
    /// Each pick's place among the rows of all tables.
    places: Vec<usize>,
}

impl Picks {
    /// `picks` are (table, row)s of tables that have these numbers of rows.
    pub fn new(rows: impl Iterator<Item = usize>, picks: &[(u32, u32)]) -> Self {
        let mut starts = vec![0];
        let mut end = 0;
        for count in rows {
            end += count;
            starts.push(end);
        }
        let places = picks.iter().map(|(table, row)| starts[*table as usize] + *row as usize);
        Self { places: places.collect(), starts }
    }

    /// The picked cells, given one column of each table. A column may stop early. To join the columns
    /// first is quicker than to look up a table for each pick.
    #[inline]
    pub fn of<T: Copy + Default>(
        &self,
        columns: impl Iterator<Item = impl IntoIterator<Item = T>>,
    ) -> Vec<T> {
        let mut all = Vec::with_capacity(self.starts[self.starts.len() - 1]);
        for (column, end) in columns.zip(&self.starts[1..]) {
            all.extend(column);
            all.resize(*end, T::default());
        }
        self.places.iter().map(|place| all[*place]).collect()
    }
}

/// The cells without the zeros at their end.
pub(super) fn trimmed<T: Default + PartialEq>(mut cells: Vec<T>) -> Vec<T> {
    cells.truncate(cells.iter().rposition(|cell| *cell != T::default()).map_or(0, |last| last + 1));
    cells
}
