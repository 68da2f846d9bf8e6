//! A head and any number of values in one allocation, which is what a list and a map are made of.
//!
//! A large cluster spends most of its time in waiting for memory. An `Arc` of a `Vec` would take two waits for each step
//! into an object, and two allocations for each step on the way to a change.

#![expect(unsafe_code, reason = "no crate has a one-word pointer to a counted slice that can be changed in place")]

use std::alloc::{self, Layout};
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicUsize, fence};

use super::Json;
use crate::Span;

/// A full block grows by at least this much. A map that has gained one field mostly gains a few more.
const LEAST_GROWTH: usize = 3;

/// It is followed by room for `capacity` values, of which the first `len` are there.
#[repr(C)]
struct Header<H> {
    holders: AtomicUsize,
    len: u32,
    capacity: u32,
    head: H,
    /// It aligns the end of the header for them.
    values: [Json; 0],
}

/// Its clones share it.
pub(super) struct Block<H>(NonNull<Header<H>>, PhantomData<H>);

/// A block that has no other holder, and so may be changed.
#[repr(transparent)]
pub(super) struct Unique<H>(Block<H>);

// SAFETY: as for an `Arc` of the head and the values, which are `Send` and `Sync` themselves.
unsafe impl<H: Send + Sync> Send for Block<H> {}
// SAFETY: the same.
unsafe impl<H: Send + Sync> Sync for Block<H> {}

impl<H> Block<H> {
    #[inline(always)]
    fn layout(capacity: u32) -> Layout {
        let values = Layout::array::<Json>(capacity as usize);
        values.and_then(|values| Layout::new::<Header<H>>().extend(values)).expect("the values fit in memory").0
    }

    #[inline(always)]
    fn header(&self) -> &Header<H> {
        // SAFETY: it lives as long as any holder, and is changed only through the sole one.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    fn first(&self) -> *mut Json {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    #[inline(always)]
    pub(super) fn head(&self) -> &H {
        &self.header().head
    }

    #[inline(always)]
    pub(super) fn values(&self) -> &[Json] {
        // SAFETY: so many are there, and they are changed only through the sole holder.
        unsafe { slice::from_raw_parts(self.first(), self.header().len as usize) }
    }

    #[inline]
    pub(super) fn is_same(&self, other: &Block<H>) -> bool {
        self.0 == other.0
    }

    #[inline]
    pub(super) fn is_unique(&self) -> bool {
        self.header().holders.load(Acquire) == 1
    }

    /// Its header and its first values. It reads nothing.
    #[inline]
    pub(super) fn span(&self) -> Span {
        Span::new(self.0.addr().get(), size_of::<Header<H>>() + size_of::<Json>())
    }

    /// If someone else holds it too, it is first copied, with room for so many more values.
    #[inline]
    pub(super) fn make_mut(&mut self, room: usize) -> &mut Unique<H>
    where
        H: Clone,
    {
        if !self.is_unique() {
            self.unshare(room);
        }
        // SAFETY: both have the same layout, and no clone can be made while it is borrowed.
        unsafe { &mut *ptr::from_mut(self).cast() }
    }

    #[inline(never)]
    fn unshare(&mut self, room: usize)
    where
        H: Clone,
    {
        let mut copy = Unique::new(self.head().clone(), self.values().len() + room);
        copy.extend_from_slice(self.values());
        *self = copy.share();
    }

    /// A copy with one other value. To change a clone would count the old one as held, and then let go of it.
    #[inline(never)]
    pub(super) fn replacing(&self, position: usize, value: Json) -> Unique<H>
    where
        H: Clone,
    {
        let mut copy = Unique::new(self.head().clone(), self.values().len());
        copy.extend_from_slice(&self.values()[..position]);
        copy.push(value);
        copy.extend_from_slice(&self.values()[position + 1..]);
        copy
    }

    /// # Safety
    ///
    /// Nobody else may hold it, and it must not be used again.
    #[inline(never)]
    unsafe fn free(&mut self) {
        let Header { len, capacity, .. } = *self.header();
        // SAFETY: by the above, and it was allocated with this layout.
        unsafe {
            ptr::drop_in_place(ptr::slice_from_raw_parts_mut(self.first(), len as usize));
            self.0.drop_in_place();
            alloc::dealloc(self.0.as_ptr().cast(), Self::layout(capacity));
        }
    }
}

impl<H> Clone for Block<H> {
    /// The count cannot overflow: each holder that it counts takes a word of memory.
    #[inline]
    fn clone(&self) -> Self {
        self.header().holders.fetch_add(1, Relaxed);
        Block(self.0, PhantomData)
    }
}

impl<H> Drop for Block<H> {
    #[inline]
    fn drop(&mut self) {
        // The sole holder has nobody to race with, and so needs no atomic operation.
        if self.is_unique() || self.header().holders.fetch_sub(1, Release) == 1 {
            fence(Acquire);
            // SAFETY: this was the last holder.
            unsafe { self.free() }
        }
    }
}

impl<H> Unique<H> {
    #[inline]
    pub(super) fn new(head: H, capacity: usize) -> Unique<H> {
        let capacity = narrow(capacity);
        let layout = Block::<H>::layout(capacity);
        // SAFETY: the layout is not empty, and begins with a header.
        unsafe {
            let header = allocated(alloc::alloc(layout), layout);
            header.write(Header { holders: AtomicUsize::new(1), len: 0, capacity, head, values: [] });
            Unique(Block(header, PhantomData))
        }
    }

    #[inline]
    pub(super) fn share(self) -> Block<H> {
        self.0
    }

    #[inline]
    fn header(&mut self) -> &mut Header<H> {
        // SAFETY: nobody else holds it.
        unsafe { self.0.0.as_mut() }
    }

    #[inline]
    pub(super) fn head(&mut self) -> &mut H {
        &mut self.header().head
    }

    #[inline]
    pub(super) fn values(&mut self) -> &mut [Json] {
        let len = self.header().len as usize;
        // SAFETY: so many are there, and nobody else holds them.
        unsafe { slice::from_raw_parts_mut(self.0.first(), len) }
    }

    #[inline]
    pub(super) fn push(&mut self, value: Json) {
        let len = self.header().len;
        if len == self.header().capacity {
            self.grow();
        }
        // SAFETY: there is room, and that place is empty.
        unsafe { self.0.first().add(len as usize).write(value) };
        self.header().len = len + 1;
    }

    #[inline]
    pub(super) fn extend(&mut self, values: impl Iterator<Item = Json>) {
        values.for_each(|value| self.push(value));
    }

    /// There must be room. Each is copied straight to its place, where a `push` would take it apart on the way.
    #[inline]
    pub(super) fn extend_from_slice(&mut self, values: &[Json]) {
        let Header { len, capacity, .. } = *self.header();
        assert!(values.len() <= (capacity - len) as usize);
        for (position, value) in (len as usize..).zip(values) {
            // SAFETY: there is room, and that place is empty.
            unsafe { self.0.first().add(position).write(value.clone()) };
        }
        self.header().len = len + values.len() as u32;
    }

    pub(super) fn insert(&mut self, position: usize, value: Json) {
        self.push(value);
        let from = &mut self.values()[position..];
        let moved = from.len().checked_sub(1).expect("the position is no further than the end");
        let place = from.as_mut_ptr();
        // SAFETY: the last takes the place of the first and the others move up, so each is still there once.
        unsafe {
            let last = place.add(moved).read();
            place.copy_to(place.add(1), moved);
            place.write(last);
        }
    }

    pub(super) fn remove(&mut self, position: usize) -> Json {
        let value = std::mem::take(&mut self.values()[position]);
        self.values()[position..].rotate_left(1);
        // What is cut off is a null, which need not be dropped.
        self.header().len -= 1;
        value
    }

    /// A large one grows by half, so that filling it does not copy it again and again.
    #[inline(never)]
    fn grow(&mut self) {
        let old = self.header().capacity;
        let new = narrow(old as usize + LEAST_GROWTH.max(old as usize / 2));
        let layout = Block::<H>::layout(new);
        // SAFETY: it was allocated with the old layout, and nobody else points at it.
        let moved = unsafe { alloc::realloc(self.0.0.as_ptr().cast(), Block::<H>::layout(old), layout.size()) };
        self.0.0 = allocated(moved, layout);
        self.header().capacity = new;
    }
}

#[inline]
fn narrow(capacity: usize) -> u32 {
    capacity.try_into().expect("no list has four billion items")
}

#[inline]
fn allocated<T>(address: *mut u8, layout: Layout) -> NonNull<T> {
    NonNull::new(address.cast()).unwrap_or_else(|| alloc::handle_alloc_error(layout))
}
