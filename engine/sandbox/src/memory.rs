//! Counts each tenant's memory in a process that serves many, so that its work can end at a limit.
//!
//! Nothing here refuses an allocation. Long work asks [`check`] often, and ends with its error.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use chargebook_format::words::grouped;
use chargebook_format::{Error, Result};

pub struct Meter {
    used: AtomicUsize,
    limit_mib: usize,
}

/// A block may be freed on any thread at any time, so a meter lives as long as the process.
type MeterRef = Option<&'static Meter>;

thread_local! {
    static CURRENT: Cell<MeterRef> = const { Cell::new(None) };
}

impl Meter {
    pub const fn new(limit_mib: usize) -> Self {
        Self { used: AtomicUsize::new(0), limit_mib }
    }

    pub fn used_bytes(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    /// Counts what this thread allocates in `work`, and the threads of any sandbox that `work` makes.
    pub fn count<T>(&'static self, work: impl FnOnce() -> T) -> T {
        struct Restore(MeterRef);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _restore = Restore(CURRENT.replace(Some(self)));
        work()
    }
}

#[inline]
fn add(meter: MeterRef, bytes: usize) {
    if let Some(meter) = meter {
        meter.used.fetch_add(bytes, Ordering::Relaxed);
    }
}

#[inline]
fn subtract(meter: MeterRef, bytes: usize) {
    if let Some(meter) = meter {
        meter.used.fetch_sub(bytes, Ordering::Relaxed);
    }
}

/// For a new thread to call as it starts, so that it counts where the calling thread does.
pub fn inherited() -> impl Fn() + Copy + Send + Sync + 'static {
    let meter = CURRENT.get();
    move || CURRENT.set(meter)
}

/// Fails if the tenant that this thread works for is past its limit.
#[inline]
pub fn check() -> Result<()> {
    check_room(0)
}

/// Fails if that many more bytes would take the tenant past its limit.
#[inline]
pub fn check_room(bytes: usize) -> Result<()> {
    match CURRENT.get() {
        Some(meter) if meter.used_bytes().saturating_add(bytes) >> 20 >= meter.limit_mib => {
            Err(past_limit(meter.limit_mib))
        }
        _ => Ok(()),
    }
}

#[cold]
fn past_limit(mib: usize) -> Error {
    Error::refused(
        format!(
            "it needs more than the {} MiB of memory that this tenant may use",
            grouped(&mib.to_string())
        ),
        "ask the operator to raise `memory_mib`, or use fewer dimensions or records in a day",
    )
}

static RELEASE: OnceLock<fn()> = OnceLock::new();

/// `release` hands back to the system what the calling thread has freed.
pub fn set_release(release: fn()) {
    RELEASE.get_or_init(|| release);
}

/// Hands back what the calling thread has freed, which the allocator would keep for a while.
pub fn release() {
    if let Some(release) = RELEASE.get() {
        release();
    }
}

/// What some work has just freed, or is about to make.
#[derive(Clone, Copy)]
pub enum Items {
    Lines(usize),
    Records(usize),
}

/// Lines and records take a few large blocks. Those do not fit in the holes that other work left,
/// nor other work in theirs, so without a release the one would come on top of the other.
pub fn release_if_many(items: Items) {
    if matches!(items, Items::Lines(250_000..) | Items::Records(1_000_000..)) {
        release();
    }
}

/// Memory that is not from the allocator, such as a policy's. It counts until this is dropped.
#[derive(Default)]
pub(crate) struct Reservation {
    meter: MeterRef,
    bytes: usize,
}

impl Reservation {
    pub fn grow_to(&mut self, bytes: usize) -> Result<()> {
        check_room(bytes.saturating_sub(self.bytes))?;
        let meter = CURRENT.get();
        add(meter, bytes);
        *self = Self { meter, bytes };
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        subtract(self.meter, self.bytes);
    }
}

/// An allocator that notes each block's meter after the block's end.
pub struct Metered<A>(pub A);

/// Smaller blocks are not counted. They are a small part of all bytes, and most of all allocations.
const LEAST_COUNTED_BYTES: usize = 256;

#[inline]
fn is_counted(size: usize) -> bool {
    size >= LEAST_COUNTED_BYTES
}

/// The layout with room for the note, if it has one.
#[inline]
fn padded(size: usize, align: usize) -> Option<Layout> {
    let note = if is_counted(size) { size_of::<MeterRef>() } else { 0 };
    Layout::from_size_align(size.checked_add(note)?, align).ok()
}

/// # Safety
/// `block` is null, or was allocated with the padded layout of `size`.
#[expect(unsafe_code, reason = "an allocator handles raw memory")]
#[inline]
unsafe fn start_counting(block: *mut u8, size: usize) -> *mut u8 {
    if is_counted(size) && !block.is_null() {
        let meter = CURRENT.get();
        add(meter, size);
        // SAFETY: the padding has room for the note.
        unsafe { block.add(size).cast::<MeterRef>().write_unaligned(meter) };
    }
    block
}

/// # Safety
/// `block` is live, and went through `start_counting` with that `size`.
#[expect(unsafe_code, reason = "an allocator handles raw memory")]
#[inline]
unsafe fn meter_of(block: *mut u8, size: usize) -> MeterRef {
    // SAFETY: a counted block has its note there, and its owner writes only before it.
    is_counted(size).then(|| unsafe { block.add(size).cast::<MeterRef>().read_unaligned() })?
}

// SAFETY: each call goes to `A` with the padded layout, which is the same for the same layout.
#[expect(unsafe_code, reason = "an allocator handles raw memory")]
unsafe impl<A: GlobalAlloc> GlobalAlloc for Metered<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(padded) = padded(layout.size(), layout.align()) else {
            return std::ptr::null_mut();
        };
        unsafe { start_counting(self.0.alloc(padded), layout.size()) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let Some(padded) = padded(layout.size(), layout.align()) else {
            return std::ptr::null_mut();
        };
        unsafe { start_counting(self.0.alloc_zeroed(padded), layout.size()) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let Some(padded) = padded(layout.size(), layout.align()) else { return };
        subtract(unsafe { meter_of(block, layout.size()) }, layout.size());
        unsafe { self.0.dealloc(block, padded) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        let [Some(old), Some(new)] =
            [layout.size(), new_size].map(|size| padded(size, layout.align()))
        else {
            return std::ptr::null_mut();
        };
        let meter = unsafe { meter_of(block, layout.size()) };
        let moved = unsafe { self.0.realloc(block, old, new.size()) };
        if !moved.is_null() {
            subtract(meter, layout.size());
        }
        unsafe { start_counting(moved, new_size) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[global_allocator]
    static ALLOCATOR: Metered<std::alloc::System> = Metered(std::alloc::System);

    #[test]
    fn a_block_counts_for_the_meter_that_made_it_wherever_it_is_freed() {
        static METER: Meter = Meter::new(2);
        let mut block = METER.count(|| {
            let mut block = vec![7u8; 10];
            block.resize(1 << 20, 8);
            assert!(check().is_ok() && check_room(1 << 20).is_err());
            block
        });
        assert!(check_room(1 << 30).is_ok());
        assert_eq!(METER.used_bytes(), 1 << 20);
        METER.count(|| {
            block.truncate(300);
            block.shrink_to_fit();
            let mut policy = Reservation::default();
            policy.grow_to(100).unwrap();
            policy.grow_to(1000).unwrap();
            assert!(policy.grow_to(2 << 20).is_err());
            assert_eq!(METER.used_bytes(), 1300);
        });
        assert_eq!((block[9], block[299]), (7, 8));
        std::thread::spawn(move || drop(block)).join().unwrap();
        assert_eq!(METER.used_bytes(), 0);
    }
}
