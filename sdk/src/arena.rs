//! The guest's allocator. Growing the memory costs the engine two system calls, which is much of a
//! usual call. So the first half mebibyte comes from memory that the module starts with.

#![expect(unsafe_code, reason = "an allocator hands out raw memory")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Enough for a batch of slices and its response.
const BYTES: usize = 512 << 10;

#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ARENA: Arena = Arena::new();

/// No byte of it is given out twice. What does not fit comes from the usual allocator.
struct Arena {
    bytes: UnsafeCell<[u8; BYTES]>,
    used: AtomicUsize,
}

// SAFETY: `used` gives each byte to one caller, and the arena itself never reads or writes any.
unsafe impl Sync for Arena {}

impl Arena {
    const fn new() -> Self {
        Self { bytes: UnsafeCell::new([0; BYTES]), used: AtomicUsize::new(0) }
    }

    fn take(&self, layout: Layout) -> Option<*mut u8> {
        let first = self.bytes.get().cast::<u8>();
        let start =
            |used: usize| (first.addr() + used).next_multiple_of(layout.align()) - first.addr();
        let end = |used| start(used).checked_add(layout.size()).filter(|end| *end <= BYTES);
        self.used
            .fetch_update(Relaxed, Relaxed, end)
            .ok()
            .map(|used| first.wrapping_add(start(used)))
    }

    fn holds(&self, address: *mut u8) -> bool {
        address.addr().wrapping_sub(self.bytes.get().addr()) < BYTES
    }
}

// SAFETY: `take` gives aligned bytes that are still zero and that nobody else has. All else is passed
// on, with the caller's own promises, and only `System`'s memory goes back to it.
unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.take(layout).unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.take(layout).unwrap_or_else(|| unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        if !self.holds(address) {
            unsafe { System.dealloc(address, layout) }
        }
    }

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !self.holds(old) {
            return unsafe { System.realloc(old, layout, size) };
        }
        let new = unsafe { self.alloc(Layout::from_size_align_unchecked(size, layout.align())) };
        if !new.is_null() {
            unsafe { new.copy_from_nonoverlapping(old, layout.size().min(size)) }
        }
        new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_aligned_zero_and_apart_within_the_arena_and_past_it() {
        static OWN: Arena = Arena::new();
        let layout = |size, mark: u8| Layout::from_size_align(size, 1 << (mark % 8)).unwrap();
        let mut blocks = Vec::new();
        // SAFETY: each block is used within its size, and is freed once with its own layout.
        unsafe {
            for mark in 1..100 {
                let size = usize::from(mark) * 101;
                let block = OWN.alloc_zeroed(layout(size, mark));
                assert!(std::slice::from_raw_parts(block, size).iter().all(|byte| *byte == 0));
                block.write_bytes(mark, size);
                let grown = OWN.realloc(block, layout(size, mark), size * 2);
                grown.add(size).write_bytes(mark, size);
                blocks.push((grown, size * 2, mark));
            }
            assert!(OWN.holds(blocks[0].0) && !OWN.holds(blocks[98].0));
            for (block, size, mark) in blocks {
                assert!(block.addr().is_multiple_of(layout(size, mark).align()));
                assert!(std::slice::from_raw_parts(block, size).iter().all(|byte| *byte == mark));
                OWN.dealloc(block, layout(size, mark));
            }
        }
    }
}
