//! Splits a row that is ASCII with no quotes, as nearly all rows of a large file are. Such a row
//! needs no parser and no copy, and its bytes are looked at 64 at a time.

use wide::{i8x16, u8x16};

pub struct PlainRow {
    /// Its bytes, up to its line end.
    pub length: usize,
    pub cells: usize,
    /// Whether it has a space or the like, so that a cell may need trimming.
    pub has_spaces: bool,
}

/// A bit for each of 64 bytes.
struct Marks {
    delimiters: u64,
    /// The bytes that are at most `"`, or are not ASCII.
    unusual: u64,
}

#[inline(always)]
fn marks(chunk: &[u8; 64], delimiter: u8) -> Marks {
    let mut delimiters = 0;
    let mut unusual = 0;
    for (place, bytes) in chunk.as_chunks().0.iter().enumerate() {
        let is_delimiter = u8x16::from_array(*bytes).simd_eq(u8x16::splat(delimiter));
        let is_unusual =
            i8x16::splat(b'"' as i8 + 1).simd_gt(i8x16::from_array(bytes.map(|byte| byte as i8)));
        delimiters |= u64::from(is_delimiter.to_bitmask()) << (16 * place);
        unusual |= u64::from(is_unusual.to_bitmask()) << (16 * place);
    }
    Marks { delimiters, unusual }
}

/// Writes where each cell of the first row ends. `None` if the row is not plain, has more cells
/// than `ends`, or is too near the end of `bytes`.
#[inline(always)]
pub fn split(bytes: &[u8], delimiter: u8, ends: &mut [usize]) -> Option<PlainRow> {
    let mut cells = 0;
    let mut has_spaces = false;
    for (place, chunk) in bytes.as_chunks().0.iter().enumerate() {
        let Marks { delimiters: mut cell_ends, mut unusual } = marks(chunk, delimiter);
        let mut length = None;
        while unusual != 0 {
            let at = unusual.trailing_zeros() as usize;
            match chunk[at] {
                b'\n' | b'\r' => {
                    // The line end closes the last cell, and the delimiters after it are the next
                    // row's.
                    cell_ends = (cell_ends & ((1 << at) - 1)) | 1 << at;
                    length = Some(place * 64 + at);
                    break;
                }
                b'"' | 0x80.. => return None,
                byte => has_spaces |= byte != delimiter,
            }
            unusual &= unusual - 1;
        }
        let count = cell_ends.count_ones() as usize;
        for end in ends.get_mut(cells..cells + count)? {
            *end = place * 64 + cell_ends.trailing_zeros() as usize;
            cell_ends &= cell_ends.wrapping_sub(1);
        }
        cells += count;
        if let Some(length) = length {
            return Some(PlainRow { length, cells, has_spaces });
        }
    }
    None
}
