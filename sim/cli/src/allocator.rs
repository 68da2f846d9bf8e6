//! The binary's allocator. Small blocks are cut one after another from mimalloc's large ones, and the one that was
//! freed last is used first.
//!
//! A run allocates some fifteen blocks for each write. Most live for a microsecond, and mimalloc would hand one out
//! again only when it has left the processor's caches. The rest are the parts of one object, which it would scatter by
//! their sizes. The price is that a small block only ever serves for its own size, and never goes back to the system.

#![expect(unsafe_code, reason = "an allocator cannot be written without")]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use mimalloc::MiMalloc;
use towtank_apiserver::Span;

/// Sizes are rounded up to a multiple of this, and a block of one such class serves for all its sizes.
const STEP: usize = 16;
const CLASSES: usize = 64;
/// How many bytes of one class make a stack full. A thread keeps two stacks of each, and gives up any further.
const FULL: usize = 256 << 10;
/// With each block that is cut, about as much is fetched of what comes a few blocks later.
const USUAL_SIZE: usize = 192;
const AHEAD: usize = 1 << 10;
/// A little under a mebibyte, which leaves mimalloc room for its own records.
const CHUNK: Layout = match Layout::from_size_align(1016 << 10, STEP) {
    Ok(layout) => layout,
    Err(_) => panic!("the step is a power of two"),
};

pub(crate) struct Allocator;

/// The start of a free block, or of a heap.
#[repr(C)]
struct Links {
    below: *mut Links,
    in_depot: *mut Links,
}

/// What one thread allocates from.
#[repr(C)]
struct Heap {
    links: Cell<Links>,
    stacks: [Stack; CLASSES],
    /// What is left of the last chunk.
    uncut: Cell<(*mut u8, usize)>,
}

struct Stack {
    top: Cell<*mut Links>,
    bytes: Cell<usize>,
    /// A full one, or null. Without it, a thread at the limit would go to the depot for every block.
    spare: Cell<*mut Links>,
}

/// What one thread has given up and another may take. It has a lock of its own, as the usual ones may allocate.
struct Depot(AtomicPtr<Links>);

/// The sole use of a heap. A search may start a thread for each run, so heaps outlive their threads.
struct Lease(NonNull<Heap>);

/// In `serve`, one thread frees what another has allocated, and gets it back by way of these.
static FULL_STACKS: [Depot; CLASSES] = [const { Depot(AtomicPtr::new(ptr::null_mut())) }; CLASSES];
static IDLE_HEAPS: Depot = Depot(AtomicPtr::new(ptr::null_mut()));

thread_local! {
    static LEASE: Lease = Lease::take();
}

#[inline]
fn class_of(layout: Layout) -> Option<usize> {
    Some((layout.size() - 1) / STEP).filter(|class| *class < CLASSES && layout.align() <= STEP)
}

#[inline]
fn size_of_class(class: usize) -> usize {
    (class + 1) * STEP
}

impl Depot {
    /// In place of the first item, while a thread changes that.
    const LOCKED: *mut Links = ptr::dangling_mut();

    /// Returns the first item, and replaces it with what `next` makes of it.
    fn update(&self, next: impl FnOnce(*mut Links) -> *mut Links) -> *mut Links {
        let mut first = self.0.swap(Depot::LOCKED, Acquire);
        while first == Depot::LOCKED {
            std::thread::yield_now();
            first = self.0.swap(Depot::LOCKED, Acquire);
        }
        self.0.store(next(first), Release);
        first
    }

    /// # Safety
    ///
    /// The caller must give the item up.
    #[cold]
    unsafe fn put(&self, item: *mut Links) {
        self.update(|first| {
            // SAFETY: by the above.
            unsafe { (*item).in_depot = first };
            item
        });
    }

    #[inline]
    fn take(&self) -> Option<NonNull<Links>> {
        NonNull::new(self.0.load(Relaxed))?;
        // SAFETY: `put` has written the link.
        NonNull::new(self.update(|first| if first.is_null() { first } else { unsafe { (*first).in_depot } }))
    }
}

impl Lease {
    #[cold]
    fn take() -> Lease {
        let layout = Layout::new::<Heap>();
        // SAFETY: a heap of zeros is an empty one.
        let new = || NonNull::new(unsafe { MiMalloc.alloc_zeroed(layout) }.cast());
        Lease(IDLE_HEAPS.take().or_else(new).unwrap_or_else(|| std::process::abort()).cast())
    }

    /// A thread that is ending may have lost its lease, and takes one for the moment.
    #[inline(always)]
    fn with_heap<T>(act: impl FnOnce(&Heap) -> T + Copy) -> T {
        // SAFETY: no heap is ever freed.
        let on = move |lease: &Lease| act(unsafe { lease.0.as_ref() });
        LEASE.try_with(on).unwrap_or_else(|_| Lease::briefly(on))
    }

    #[cold]
    #[inline(never)]
    fn briefly<T>(act: impl FnOnce(&Lease) -> T) -> T {
        act(&Lease::take())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // SAFETY: this was its sole use.
        unsafe { IDLE_HEAPS.put(self.0.as_ptr().cast()) }
    }
}

impl Heap {
    #[inline]
    fn allocate(&self, class: usize) -> *mut u8 {
        self.pop(class).unwrap_or_else(|| self.refill_or_cut(class))
    }

    #[inline]
    fn pop(&self, class: usize) -> Option<*mut u8> {
        let Stack { top, bytes, .. } = &self.stacks[class];
        let block = NonNull::new(top.get())?;
        // SAFETY: `free` has written the link.
        top.set(unsafe { block.as_ref().below });
        bytes.update(|bytes| bytes - size_of_class(class));
        Some(block.as_ptr().cast())
    }

    #[inline(never)]
    fn refill_or_cut(&self, class: usize) -> *mut u8 {
        let Stack { top, bytes, spare } = &self.stacks[class];
        let size = size_of_class(class);
        let Some(full) = NonNull::new(spare.take()).or_else(|| FULL_STACKS[class].take()) else {
            return self.cut(size);
        };
        top.set(full.as_ptr());
        bytes.set(FULL.next_multiple_of(size));
        self.allocate(class)
    }

    #[inline]
    fn cut(&self, size: usize) -> *mut u8 {
        let (mut block, mut left) = self.uncut.get();
        if left < size {
            // SAFETY: a chunk is not empty.
            (block, left) = (unsafe { MiMalloc.alloc(CHUNK) }, CHUNK.size());
        }
        if !block.is_null() {
            self.uncut.set((block.wrapping_add(size), left - size));
            Span::new(block.addr().wrapping_add(AHEAD), USUAL_SIZE).prefetch();
        }
        block
    }

    /// # Safety
    ///
    /// The block must be of this class, and the caller must give it up.
    #[inline]
    unsafe fn free(&self, block: *mut Links, class: usize) {
        let Stack { top, bytes, spare } = &self.stacks[class];
        // SAFETY: every class is large enough, and aligned, for the links. The spare is this heap's alone.
        unsafe {
            if bytes.get() >= FULL {
                bytes.set(0);
                NonNull::new(spare.replace(top.take())).inspect(|surplus| FULL_STACKS[class].put(surplus.as_ptr()));
            }
            (*block).below = top.replace(block);
        }
        bytes.update(|bytes| bytes + size_of_class(class));
    }
}

// SAFETY: a small block is cut once, to the size of its class and at a multiple of the step, from a chunk that is never
// freed. From then on it is either in use or on one stack, which is either one heap's or in the depot.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match class_of(layout) {
            Some(class) => Lease::with_heap(move |heap| heap.allocate(class)),
            None => unsafe { MiMalloc.alloc(layout) },
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match class_of(layout) {
            Some(class) => Lease::with_heap(move |heap| unsafe { heap.free(block.cast(), class) }),
            None => unsafe { MiMalloc.dealloc(block, layout) },
        }
    }

    /// mimalloc knows which large blocks are zero already.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe {
            if class_of(layout).is_none() {
                return MiMalloc.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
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
