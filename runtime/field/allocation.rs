//! Untyped memory for storage: zeroed without being touched, and placed to suit the caches.

use std::alloc::{self, Layout};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const CACHE_LINE: usize = 64;
const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// Allocators start large blocks at one offset within a page, so equal indices of all fields would compete
/// for one cache set. Successive buffers start this much further in: a page and seven lines.
const STAGGER: usize = PAGE + 7 * CACHE_LINE;
const STAGGER_STEPS: usize = 8;
/// Smaller buffers fit in the first-level cache together, wherever they start.
const STAGGER_FROM: usize = 4 * PAGE;

/// Owns one block from the global allocator, or none if `layout` is empty.
pub(super) struct Allocation {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: an allocation is only ever freed through this type, which any thread may do.
unsafe impl Send for Allocation {}
// SAFETY: a shared reference offers no operations.
unsafe impl Sync for Allocation {}

impl Allocation {
    /// Returns a block and, inside it, the 64-byte aligned start of `bytes` bytes, which are zeros or else
    /// uninitialised; or `None` if the allocator refuses.
    pub fn new<const ZEROED: bool>(bytes: usize) -> Option<(Self, NonNull<u8>)> {
        let huge = bytes >= HUGE_PAGE / 2;
        let (align, stagger) = match bytes {
            _ if huge => (HUGE_PAGE, next_stagger()),
            STAGGER_FROM.. => (CACHE_LINE, next_stagger() % PAGE),
            _ => (CACHE_LINE, 0),
        };
        let used = bytes.checked_add(stagger)?;
        // A last huge page that would be mostly empty is left to small ones.
        let advised = if huge { used.checked_add(HUGE_PAGE / 2)? / HUGE_PAGE * HUGE_PAGE } else { 0 };

        // Asking for the alignment would turn calloc, whose fresh pages cost nothing until they are
        // used, into a memset of the whole block.
        let layout = Layout::from_size_align(used.max(advised).checked_add(align)?, 1).ok()?;
        // SAFETY: the size includes `align`, so it is not zero.
        let start =
            NonNull::new(unsafe { if ZEROED { alloc::alloc_zeroed(layout) } else { alloc::alloc(layout) } })?;
        // SAFETY: the step is less than `align`, which leaves `used.max(advised)` bytes of the block.
        let aligned = unsafe { start.add(start.addr().get().wrapping_neg() % align) };
        advise_huge_pages(aligned.as_ptr(), advised);
        // SAFETY: `stagger <= used`.
        Some((Self { start, layout }, unsafe { aligned.add(stagger) }))
    }

    /// Takes over a vector's buffer, and returns it with the address of `values[first]`.
    pub fn adopt<T: Copy>(values: Vec<T>, first: usize) -> (Self, NonNull<u8>) {
        assert!(first <= values.len());
        let layout = Layout::array::<T>(values.capacity()).expect("a vector has this layout");
        let mut values = ManuallyDrop::new(values);
        let start = NonNull::new(values.as_mut_ptr()).expect("a vector's pointer is never null");
        // SAFETY: the assertion above keeps `first` within the buffer.
        (Self { start: start.cast(), layout }, unsafe { start.add(first) }.cast())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.layout.size() != 0 {
            // SAFETY: both constructors record a block of the global allocator with its own layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
        }
    }
}

/// A vector of zeros to fill. A long one comes fresh from the system each time, and faulting it in by small pages
/// would cost more than a pass over it does.
pub(crate) fn zeroed_vec<T: Copy + Default>(len: usize) -> Vec<T> {
    let mut zeros = vec![T::default(); len];
    advise_huge_pages(zeros.as_mut_ptr().cast(), size_of_val(&zeros[..]));
    zeros
}

/// Asks for huge pages wherever a whole one fits in a range.
fn advise_huge_pages(start: *mut u8, bytes: usize) {
    let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
    let whole = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if whole > 0 {
        #[cfg(all(target_os = "linux", not(miri)))]
        // SAFETY: this advice changes no contents, whatever the range. A refusal only costs speed.
        unsafe {
            libc::madvise(start.wrapping_add(skipped).cast(), whole, libc::MADV_HUGEPAGE);
        }
    }
}

fn next_stagger() -> usize {
    static BUFFERS: AtomicUsize = AtomicUsize::new(0);
    BUFFERS.fetch_add(1, Relaxed) % STAGGER_STEPS * STAGGER
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_is_aligned_and_zero_to_its_last_byte() {
        for bytes in [1, 64, STAGGER_FROM, HUGE_PAGE / 2 - 1, HUGE_PAGE / 2, HUGE_PAGE, 2 * HUGE_PAGE + 1] {
            for _ in 0..STAGGER_STEPS {
                let (block, base) = Allocation::new::<true>(bytes).unwrap();
                assert_eq!(base.addr().get() % CACHE_LINE, 0);
                assert!(base.addr().get() + bytes <= block.start.addr().get() + block.layout.size());
                // SAFETY: the assertion above puts the byte inside the block.
                assert_eq!(unsafe { base.add(bytes - 1).read() }, 0);
            }
        }
    }

    #[test]
    fn sizes_near_the_address_space_are_refused() {
        for bytes in [isize::MAX as usize, usize::MAX - HUGE_PAGE, usize::MAX] {
            assert!(Allocation::new::<true>(bytes).is_none());
        }
    }
}
