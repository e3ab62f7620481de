//! Which run of a period is meant.

/// Which run of a closed period is meant. An open period has only its latest draft.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Closed,
    /// Its latest restatement, if it has one.
    Corrected,
}

impl View {
    pub fn of(corrected: bool) -> Self {
        if corrected { Self::Corrected } else { Self::Closed }
    }

    pub(crate) fn pick<T>(self, mut closings: impl DoubleEndedIterator<Item = T>) -> Option<T> {
        if self == Self::Closed { closings.next() } else { closings.next_back() }
    }
}
