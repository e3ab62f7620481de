//! Some rows of several tables, in a new order.

pub(super) struct Picks {
    /// Where each table's rows start among those of all, and where the last one's end.
    starts: Vec<usize>,
    /// Each pick's place among those.
    places: Vec<usize>,
}

impl Picks {
    /// `picks` are (table, row)s of tables that have these numbers of rows.
    pub fn new(rows: impl Iterator<Item = usize>, picks: &[(u32, u32)]) -> Self {
        let mut starts = vec![0];
        rows.for_each(|rows| starts.push(starts[starts.len() - 1] + rows));
        let places = picks.iter().map(|(table, row)| starts[*table as usize] + *row as usize);
        Self { places: places.collect(), starts }
    }

    /// Of one column in each table, which may stop early. To join them first is quicker than to look up
    /// a table for each pick.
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

/// Without the zeros at its end.
pub(super) fn trimmed<T: Default + PartialEq>(mut cells: Vec<T>) -> Vec<T> {
    cells.truncate(cells.iter().rposition(|cell| *cell != T::default()).map_or(0, |last| last + 1));
    cells
}
