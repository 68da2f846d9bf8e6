//! The binary's allocator, called directly.

#![expect(unsafe_code, reason = "an allocator cannot be called without")]
#![expect(clippy::disallowed_methods, reason = "it must serve several threads")]

#[path = "../../src/allocator.rs"]
mod allocator;

use std::alloc::{GlobalAlloc, Layout};
use std::collections::BTreeSet;
use std::sync::mpsc;
use std::{slice, thread};

use self::allocator::Allocator;

/// It is filled with one byte, which must still be there when it is freed.
struct Block {
    start: *mut u8,
    layout: Layout,
    filling: u8,
}

// SAFETY: it owns its memory.
unsafe impl Send for Block {}

impl Block {
    fn new(size: usize, align: usize, filling: u8) -> Block {
        let layout = Layout::from_size_align(size, align).unwrap();
        // SAFETY: no size here is zero.
        let mut block = Block { start: unsafe { Allocator.alloc_zeroed(layout) }, layout, filling: 0 };
        block.refill(size, filling);
        block
    }

    fn refill(&mut self, kept: usize, filling: u8) {
        // SAFETY: it has that size.
        unsafe {
            assert!(self.start.addr().is_multiple_of(self.layout.align()));
            assert!(slice::from_raw_parts(self.start, kept).iter().all(|byte| *byte == self.filling));
            self.start.write_bytes(filling, self.layout.size());
        }
        self.filling = filling;
    }

    fn resize(&mut self, size: usize) {
        let kept = size.min(self.layout.size());
        // SAFETY: it has that layout.
        self.start = unsafe { Allocator.realloc(self.start, self.layout, size) };
        self.layout = Layout::from_size_align(size, self.layout.align()).unwrap();
        self.refill(kept, self.filling);
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.refill(self.layout.size(), u8::MAX);
        // SAFETY: it has that layout.
        unsafe { Allocator.dealloc(self.start, self.layout) }
    }
}

/// Of the sizes that no other test here uses.
const PASSED_ON: usize = 1_000;
const LEFT_BEHIND: usize = 980;

#[test]
fn blocks_that_change_size_and_threads_never_overlap() {
    let blocks = parking_lot::Mutex::new(Vec::new());
    thread::scope(|scope| {
        for seed in 0..4 {
            let blocks = &blocks;
            scope.spawn(move || {
                let rng = &mut towtank_apiserver::Rng::with_seed(seed);
                for _ in 0..40 {
                    let mut size = || {
                        if rng.bool() {
                            rng.usize(897..=912)
                        } else {
                            rng.usize(1..960) << (11 * usize::from(rng.u8(..) == 0))
                        }
                    };
                    let sizes = Vec::from_iter((0..1_000).map(|_| (size(), size())));
                    let mut own =
                        Vec::from_iter(sizes.iter().map(|it| Block::new(it.0, 1 << rng.u8(..7), rng.u8(1..))));
                    std::mem::swap(&mut own, &mut blocks.lock());
                    own.iter_mut().zip(&sizes).for_each(|(block, (_, size))| block.resize(*size));
                }
            });
        }
    });
}

#[test]
fn what_one_thread_frees_comes_back_to_another() {
    let (sender, receiver) = mpsc::sync_channel(10);
    let freer = thread::spawn(|| receiver.into_iter().for_each(drop));
    let send = |_| {
        let block = Block::new(PASSED_ON, 8, 1);
        let address = block.start.addr();
        sender.send(block).unwrap();
        address
    };
    let addresses: BTreeSet<_> = (0..20_000).map(send).collect();
    drop(sender);
    freer.join().unwrap();
    assert!(addresses.len() < 1_000, "{}", addresses.len());
}

#[test]
fn a_new_thread_carries_on_with_the_memory_of_one_that_has_ended() {
    thread_local! {
        /// It comes before the thread's heap, and so on Linux is dropped after that has been given up.
        static LAST: std::cell::Cell<Option<Block>> = const { std::cell::Cell::new(None) };
    }
    let run = || {
        LAST.take();
        let block = Block::new(LEFT_BEHIND, 8, 1);
        let address = block.start.addr();
        LAST.set(Some(block));
        address
    };
    let addresses: BTreeSet<_> = (0..500).map(|_| thread::spawn(run).join().unwrap()).collect();
    assert!(addresses.len() < 100, "{}", addresses.len());
}
