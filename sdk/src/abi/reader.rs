//! Reads a message in place. No bytes, however wrong, make it panic.

use std::fmt;
use std::marker::PhantomData;

use super::{Cell, ENTRY_BYTES, MAGIC, Text, VERSION, width};

const MAX_COLUMNS: usize = 8192;

/// Why bytes are not a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Malformed(pub String);

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn malformed(cause: &str) -> Malformed {
    Malformed(cause.to_owned())
}

#[derive(Clone, Copy, Debug)]
pub struct Column<'a, T>(&'a [u8], PhantomData<T>);

impl<T> Default for Column<'_, T> {
    fn default() -> Self {
        Self(&[], PhantomData)
    }
}

impl<'a, T: Cell> Column<'a, T> {
    #[inline]
    pub fn get(&self, row: usize) -> Option<T> {
        T::read(self.0, row)
    }

    pub fn len(&self) -> usize {
        self.0.len() / T::BYTES
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(self) -> impl Iterator<Item = T> {
        (0..self.len()).filter_map(move |row| self.get(row))
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }
}

/// A response's decimals. It may send them as longs, which halves what is hashed and compressed.
#[derive(Clone, Copy, Debug)]
pub enum Decimals<'a> {
    Long(Column<'a, i64>),
    Wide(Column<'a, i128>),
}

impl Default for Decimals<'_> {
    fn default() -> Self {
        Self::Long(Column::default())
    }
}

impl Decimals<'_> {
    #[inline]
    pub fn get(&self, row: usize) -> Option<i128> {
        match self {
            Self::Long(column) => column.get(row).map(i128::from),
            Self::Wide(column) => column.get(row),
        }
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::Long(column) => column.len(),
            Self::Wide(column) => column.len(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Message<'a> {
    columns: Vec<(&'a str, u32, &'a [u8])>,
    text_ends: Column<'a, i32>,
    texts: &'a str,
}

impl<'a> Message<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let word = |data: &[u8], at| i32::read(data, at).map(|word| word as u32 as usize);
        let part = |offset: usize, length: usize| bytes.get(offset..offset.checked_add(length)?);
        let (true, Some(version), Some(offset), Some(count)) =
            (bytes.starts_with(&MAGIC), word(bytes, 1), word(bytes, 2), word(bytes, 3))
        else {
            return Err(malformed("it does not start with an ABI header"));
        };
        if version != VERSION as usize {
            return Err(Malformed(format!("its ABI version is {version}, not {VERSION}")));
        }
        if count > MAX_COLUMNS {
            return Err(Malformed(format!("it has more than {MAX_COLUMNS} columns")));
        }
        let directory = part(offset, count * ENTRY_BYTES)
            .ok_or_else(|| malformed("its directory lies outside it"))?;
        let mut message = Self::default();
        for entry in directory.chunks_exact(ENTRY_BYTES) {
            let read = || {
                let name = part(word(entry, 0)?, word(entry, 1).filter(|length| *length <= 1024)?)?;
                let cell_type = word(entry, 2)? as u32;
                let data = part(word(entry, 4)?, word(entry, 3)?.checked_mul(width(cell_type)?)?)?;
                Some((str::from_utf8(name).ok()?, cell_type, data))
            };
            let column = read().ok_or_else(|| malformed("a column's name, type or place is wrong"));
            message.columns.push(column?);
        }
        message.text_ends = message.column("text.ends").unwrap_or_default();
        message.texts = str::from_utf8(message.column::<u8>("text.bytes").unwrap_or_default().0)
            .map_err(|_| malformed("its strings are not UTF-8"))?;
        Ok(message)
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.columns.iter().map(|(name, ..)| *name)
    }

    /// The column of that name, if it is there and has that type.
    pub fn column<T: Cell>(&self, name: &str) -> Option<Column<'a, T>> {
        self.column_of(&[name])
    }

    pub fn decimals(&self, name: &str) -> Option<Decimals<'a>> {
        self.column(name).map(Decimals::Long).or_else(|| self.column(name).map(Decimals::Wide))
    }

    /// Like `column`, for a name given in pieces.
    pub fn column_of<T: Cell>(&self, pieces: &[&str]) -> Option<Column<'a, T>> {
        let length: usize = pieces.iter().map(|piece| piece.len()).sum();
        let spelt = |name: &str| {
            pieces.iter().try_fold(name, |rest, piece| rest.strip_prefix(piece)).is_some()
        };
        let found = self.columns.iter().find(|(name, ..)| name.len() == length && spelt(name));
        found.filter(|column| column.1 == T::TYPE).map(|column| Column(column.2, PhantomData))
    }

    #[inline]
    pub fn text(&self, text: Text) -> Option<&'a str> {
        let index = text.0 as usize;
        let end = self.text_ends.get(index)?;
        let start = index.checked_sub(1).map_or(Some(0), |before| self.text_ends.get(before))?;
        self.texts.get(start as usize..end as usize)
    }

    pub fn text_count(&self) -> usize {
        self.text_ends.len()
    }

    /// The strings of a text column. One that is missing or out of range is empty.
    pub fn texts(&self, name: &str) -> impl Iterator<Item = &'a str> {
        let column = self.column::<Text>(name).unwrap_or_default();
        column.iter().map(|text| self.text(text).unwrap_or_default())
    }
}
