//! The trait of values that have an encoding, and the layouts in which they are written.

/// Which fields the structs of a document have. It is the number that ends the document's tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layout {
    V1 = 1,
    V2 = 2,
}

impl Layout {
    pub const NEWEST: Self = Self::V2;
    pub(super) const ALL: [Self; 2] = [Self::V1, Self::V2];

    /// The oldest layout that holds the value of a field which this layout added.
    #[inline]
    pub fn of_added_field<T: Canonical + Default + PartialEq>(self, value: &T) -> Self {
        if *value == T::default() { Self::V1 } else { self.max(value.oldest_layout()) }
    }
}

/// A value with an encoding. A value that holds a struct also implements the methods that take a layout.
pub trait Canonical: Sized {
    /// Writes the value in the newest layout.
    fn put(&self, out: &mut Vec<u8>);
    /// Reads a value in the newest layout.
    fn get(input: &mut &[u8]) -> Option<Self>;

    #[inline(always)]
    fn put_in(&self, _: Layout, out: &mut Vec<u8>) {
        self.put(out);
    }

    #[inline(always)]
    fn get_in(_: Layout, input: &mut &[u8]) -> Option<Self> {
        Self::get(input)
    }

    /// The oldest layout that loses nothing of this value.
    #[inline(always)]
    fn oldest_layout(&self) -> Layout {
        Layout::V1
    }
}
