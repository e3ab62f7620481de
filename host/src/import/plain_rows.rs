//! Splits a row that is ASCII with no quotes, as nearly all rows of a large file are. Such a row needs
//! no parser and no copy, and its bytes are looked at 64 at a time.

pub struct PlainRow {
    /// Up to its line end.
    pub length: usize,
    pub cells: usize,
    /// Whether it has a space or the like, so that a cell may need trimming.
    pub has_spaces: bool,
}

const fn each(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// A bit for each byte that is the delimiter, and one for each that is at most `"` or is not ASCII.
#[inline(always)]
fn marks(chunk: &[u8; 64], delimiter: u8) -> (u64, u64) {
    let bits = |tops: u64| ((tops & each(0x80)) >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    let (mut delimiters, mut odd) = (0, 0);
    for (place, word) in chunk.as_chunks().0.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let low = word & each(0x7f);
        delimiters |= bits(!(low ^ each(delimiter)).wrapping_add(each(0x7f))) << (8 * place);
        odd |= bits(word | !low.wrapping_add(each(0x7f - b'"'))) << (8 * place);
    }
    (delimiters, odd)
}

/// Writes where each cell of the first row ends. `None` if the row is not plain, has more cells than
/// `ends`, or is too near the end of `bytes`.
#[inline]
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
