//! Splits a row that is ASCII with no quotes, as nearly all rows of a large file are. Such a row needs
//! no parser and no copy, and its bytes are looked at 64 at a time.

use wide::{i8x16, u8x16};

pub struct PlainRow {
    /// Up to its line end.
    pub length: usize,
    pub cells: usize,
    /// Whether it has a space or the like, so that a cell may need trimming.
    pub has_spaces: bool,
}

/// A bit for each byte that is the delimiter, and one for each that is at most `"` or is not ASCII.
#[inline(always)]
fn marks(chunk: &[u8; 64], delimiter: u8) -> (u64, u64) {
    let (mut delimiters, mut odd) = (0, 0);
    for (place, bytes) in chunk.as_chunks().0.iter().enumerate() {
        let is_delimiter = u8x16::from_array(*bytes).simd_eq(u8x16::splat(delimiter));
        let is_odd =
            i8x16::splat(b'"' as i8 + 1).simd_gt(i8x16::from_array(bytes.map(|byte| byte as i8)));
        delimiters |= u64::from(is_delimiter.to_bitmask()) << (16 * place);
        odd |= u64::from(is_odd.to_bitmask()) << (16 * place);
    }
    (delimiters, odd)
}

/// Writes where each cell of the first row ends. `None` if the row is not plain, has more cells than
/// `ends`, or is too near the end of `bytes`.
#[inline(always)]
pub fn split(bytes: &[u8], delimiter: u8, ends: &mut [usize]) -> Option<PlainRow> {
    let (mut cells, mut has_spaces) = (0, false);
    for (place, chunk) in bytes.as_chunks().0.iter().enumerate() {
        let ((mut found, mut odd), mut length) = (marks(chunk, delimiter), None);
        while odd != 0 {
            let at = odd.trailing_zeros() as usize;
            match chunk[at] {
                b'\n' | b'\r' => {
                    (found, length) = ((found & ((1 << at) - 1)) | 1 << at, Some(place * 64 + at));
                    break;
                }
                b'"' | 0x80.. => return None,
                byte => has_spaces |= byte != delimiter,
            }
            odd &= odd - 1;
        }
        let count = found.count_ones() as usize;
        for end in ends.get_mut(cells..cells + count)? {
            *end = place * 64 + found.trailing_zeros() as usize;
            found &= found.wrapping_sub(1);
        }
        cells += count;
        if let Some(length) = length {
            return Some(PlainRow { length, cells, has_spaces });
        }
    }
    None
}
