//! The binary's allocator: mimalloc, behind a stack of the small blocks that each thread has just freed.
//!
//! mimalloc hands a block out again only after all the others of its page, by when it has left the processor's caches.
//! A run allocates some fifteen blocks for each write, and most of them live for a microsecond.

#![expect(unsafe_code, reason = "an allocator cannot be written without")]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr;

use mimalloc::MiMalloc;

/// Sizes are rounded up to a multiple of this, and a block of one such class serves for all its sizes.
const STEP: usize = 16;
const CLASSES: usize = 64;
/// How many blocks of a class a thread keeps.
const MOST_KEPT: usize = 256;

pub(crate) struct Allocator;

/// Each free block begins with the address of the next.
struct Stack {
    top: Cell<*mut u8>,
    len: Cell<usize>,
}

struct Stacks([Stack; CLASSES]);

thread_local! {
    static STACKS: Stacks =
        const { Stacks([const { Stack { top: Cell::new(ptr::null_mut()), len: Cell::new(0) } }; CLASSES]) };
}

#[inline]
fn class_of(layout: Layout) -> Option<usize> {
    Some((layout.size() - 1) / STEP).filter(|class| *class < CLASSES && layout.align() <= STEP)
}

#[inline]
fn layout_of(class: usize) -> Layout {
    Layout::from_size_align((class + 1) * STEP, STEP).expect("the step is a power of two")
}

impl Stack {
    #[inline]
    fn pop(&self) -> Option<*mut u8> {
        self.len.set(self.len.get().checked_sub(1)?);
        // SAFETY: the stack is not empty, and `push` has written the address.
        Some(self.top.replace(unsafe { self.top.get().cast::<*mut u8>().read() }))
    }

    /// # Safety
    ///
    /// The block must be free, and of this stack's class.
    #[inline]
    unsafe fn push(&self, block: *mut u8) {
        self.len.update(|len| len + 1);
        // SAFETY: every class is large enough, and aligned, for an address.
        unsafe { block.cast::<*mut u8>().write(self.top.replace(block)) };
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        for (class, stack) in self.0.iter().enumerate() {
            while let Some(block) = stack.pop() {
                // SAFETY: it came from there, with this layout.
                unsafe { MiMalloc.dealloc(block, layout_of(class)) };
            }
        }
    }
}

// SAFETY: every block comes from mimalloc, with at least the size and the alignment that were asked for. A free one is
// on no more than one stack. A thread that is ending has no stacks, and goes to mimalloc alone.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let class = class_of(layout);
        let kept = class.and_then(|class| STACKS.try_with(|stacks| stacks.0[class].pop()).ok()?);
        kept.unwrap_or_else(|| unsafe { MiMalloc.alloc(class.map_or(layout, layout_of)) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let class = class_of(layout);
        let keep = |stack: &Stack| (stack.len.get() < MOST_KEPT).then(|| unsafe { stack.push(block) });
        if class.and_then(|class| STACKS.try_with(|stacks| keep(&stacks.0[class])).ok()?).is_none() {
            unsafe { MiMalloc.dealloc(block, class.map_or(layout, layout_of)) }
        }
    }

    /// mimalloc knows which large blocks are zero already.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { MiMalloc.alloc_zeroed(class_of(layout).map_or(layout, layout_of)) }
    }

    /// mimalloc may resize a large block where it is.
    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        unsafe {
            let new = Layout::from_size_align_unchecked(size, old.align());
            match (class_of(old), class_of(new)) {
                (None, None) => return MiMalloc.realloc(block, old, size),
                (from, to) if from == to => return block,
                _ => {}
            }
            let moved = self.alloc(new);
            if !moved.is_null() {
                block.copy_to_nonoverlapping(moved, size.min(old.size()));
                self.dealloc(block, old);
            }
            moved
        }
    }
}
