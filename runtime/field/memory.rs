//! The bytes of one field, whatever its element's type, and the gate that guards them.
//!
//! 1. For each cell below `len` and each offset below `bytes`, the geometry gives a byte that `claim` keeps
//!    alive. These are the field's bytes. Those between them may be another field's, and are never touched.
//! 2. Nothing writes a field's bytes except after [`Memory::gate`], which needs `&mut self` and leaves it the
//!    only holder of its claim. So they stay as they are for as long as a `&Memory` lives. A recorded launch
//!    takes shares after the gate, but reads them only between its loops and gives them to no one but its tape.
//! 3. Distinct claims cover distinct bytes, except for one from [`Memory::lend`].
//! 4. The bytes of a cell count only once the claim's [`Home`] has been asked for it. Sparse memory has none where its
//!    geometry says, and its home refuses.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{Ordering::Acquire, fence};

use super::allocation::Allocation;
use super::geometry::{Geometry, Record, Refusal};
use super::home::{Home, Need, Start};
use super::run::Run;
use super::sparse::{Blocks, Tiling};
use super::{Layout, stretches};
use crate::device::Device;
use crate::error::{Error, or_panic};
use crate::gpu::Gpu;
use crate::value::Element;
use crate::value::planes::Addresses;

/// What a writer needs of the values that are there.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Old {
    Keep,
    /// Every cell is about to be overwritten.
    Discard,
}

/// The right to some bytes of an allocation. Never downgraded, so the strong count says whether it is shared.
struct Claim {
    home: Home,
    of: Owner,
}

enum Owner {
    Whole {
        _allocation: Allocation,
    },
    Part(Arc<Claim>),
    /// The home has the blocks.
    Sparse,
}

pub(super) struct Memory {
    base: NonNull<u8>,
    geometry: Geometry,
    claim: Option<Arc<Claim>>,
    seat: Seat,
}

/// Whether a field belongs beside others.
enum Seat {
    Anywhere,
    Taken,
    /// It had to be written while a snapshot shared these bytes, and returns once none does.
    Left(Box<Memory>),
}

// SAFETY: by invariant 2 this behaves as an `Arc<[u8]>` that is written through `make_mut`.
unsafe impl Send for Memory {}
// SAFETY: as for `Send`.
unsafe impl Sync for Memory {}

impl Memory {
    pub const HOLLOW: Self = Memory {
        base: NonNull::<u64>::dangling().cast(),
        geometry: Geometry { record: Record::EMPTY, len: 0, layout: Layout::Soa, plane: 0, step: 0 },
        claim: None,
        seat: Seat::Anywhere,
    };

    pub fn zeroed(record: Record, len: usize, layout: Layout) -> Result<Self, Refusal> {
        let geometry = Geometry::new(record, len, layout)?;
        Ok(Self::whole(geometry.allocate::<true>()?, geometry))
    }

    /// Zeros that are written wherever they are first used, on the host or on a GPU.
    pub fn blank(record: Record, len: usize, layout: Layout) -> Result<Self, Refusal> {
        let geometry = Geometry::new(record, len, layout)?;
        let memory = Self::whole(geometry.allocate::<false>()?, geometry);
        memory.home().blank();
        Ok(memory)
    }

    /// Zeros, with no block active.
    pub fn sparse(record: Record, tiling: Tiling) -> Result<Self, Refusal> {
        let blocks = Blocks::new(tiling, record)?;
        let geometry = Geometry { record, len: tiling.cells(), layout: Layout::Soa, plane: 0, step: 0 };
        let (base, home) = (blocks.zeros(), Home::sparse(blocks, geometry));
        Ok(Memory {
            base,
            geometry,
            claim: Some(Arc::new(Claim { home, of: Owner::Sparse })),
            seat: Seat::Anywhere,
        })
    }

    fn home(&self) -> &Home {
        &self.claim.as_ref().expect("only a stand-in has no claim").home
    }

    /// Gives new memory a block on `device`, if that is a GPU.
    pub fn attach(&self, device: &Device, start: Start) -> Result<(), Error> {
        device.gpu().map_or(Ok(()), |gpu| self.attach_to(gpu, start))
    }

    pub fn attach_to(&self, gpu: &'static Gpu, start: Start) -> Result<(), Error> {
        self.home().attach(gpu, start)
    }

    /// Whether this has all of its claim's bytes, and not just a member's.
    pub fn is_whole(&self) -> bool {
        self.home().is_all(&self.geometry)
    }

    /// A copy that is made on the GPU, if the cells are on one.
    #[track_caller]
    pub fn copy_on_device(&self) -> Option<Self> {
        let (gpu, Geometry { record, len, layout, .. }) =
            (self.addresses().gpu().filter(|_| self.is_whole())?, self.geometry);
        let copy = or_panic(Self::blank(record, len, layout).map_err(|refusal| refusal.for_shape(&[len])));
        or_panic(self.home().copy_to(copy.home(), gpu));
        Some(copy)
    }

    /// Takes over `values[first..first + len]` as one plane.
    pub fn adopt<T: Element>(values: Vec<T>, first: usize, len: usize) -> Self {
        let record = Record::of::<T>();
        assert!(record.is_leaf && size_of_val(&values[first..][..len]) == len * record.bytes);
        let geometry = Geometry { record, len, layout: Layout::Soa, plane: len, step: 0 };
        Self::whole(Allocation::adopt(values, first), geometry)
    }

    /// Zeros for several fields, whose cells alternate as the members of an array of C structs do.
    pub fn interleaved(records: &[Record], len: usize) -> Result<Vec<Self>, Refusal> {
        let (mut offsets, mut all) = (Vec::new(), Record::EMPTY);
        for record in records {
            let offset = all.bytes.next_multiple_of(record.align);
            offsets.push(offset);
            all.bytes = offset.checked_add(record.bytes).ok_or(Refusal::Overflow)?;
            all.align = all.align.max(record.align);
        }
        all.bytes = all.bytes.next_multiple_of(all.align);
        all.is_leaf = matches!(records, [only] if only.is_leaf);
        let whole = Self::zeroed(all, len, Layout::Aos)?;
        Ok(offsets.into_iter().zip(records).map(|(offset, &record)| whole.seated(offset, record)).collect())
    }

    fn whole((_allocation, base): (Allocation, NonNull<u8>), geometry: Geometry) -> Self {
        let claim = Claim { home: Home::new(base, geometry), of: Owner::Whole { _allocation } };
        Memory { base, geometry, claim: Some(Arc::new(claim)), seat: Seat::Anywhere }
    }

    pub fn zeros_like(&self) -> Result<Self, Refusal> {
        self.zeros_of(self.geometry.record)
    }

    fn zeros_of(&self, record: Record) -> Result<Self, Refusal> {
        match self.addresses().blocks() {
            Some(blocks) => Self::sparse(record, blocks.tiling),
            None => Self::zeroed(record, self.geometry.len, self.geometry.layout),
        }
    }

    #[inline]
    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    /// For reading only, unless the gate has been passed.
    #[inline]
    pub fn addresses(&self) -> Addresses {
        let home = self.claim.as_ref().map_or(std::ptr::null(), |claim| &raw const claim.home);
        Addresses { base: self.base.as_ptr(), plane: self.geometry.plane, step: self.geometry.step, home }
    }

    /// The same bytes, until either side is written.
    pub fn share(&self) -> Self {
        Memory { base: self.base, geometry: self.geometry, claim: self.claim.clone(), seat: Seat::Anywhere }
    }

    /// Shares the part of each cell that starts at `offset`, or if the cells are sparse copies it.
    #[track_caller]
    pub fn part(&self, offset: usize, record: Record) -> Self {
        let room = self.geometry.record.bytes.checked_sub(record.bytes);
        assert!(room.is_some_and(|room| offset <= room), "fieldloom bug: a part outside its element");
        if self.addresses().blocks().is_some() {
            let Geometry { record: whole, len, .. } = self.geometry;
            let part = or_panic(self.zeros_of(record).map_err(|refusal| refusal.for_shape(&[len])));
            // SAFETY: the part is new, and invariant 2 keeps `self` still.
            unsafe {
                stretches::assign((part.addresses(), 0), (self.addresses(), offset, whole), record, 0..len)
            };
            return part;
        }
        let base = NonNull::new(self.addresses().part(offset).base).expect("addresses are not null");
        Memory { base, geometry: Geometry { record, ..self.geometry }, ..self.share() }
    }

    /// A part with a claim of its own.
    fn seated(&self, offset: usize, record: Record) -> Self {
        let part = self.part(offset, record);
        let home = Home::new(part.base, part.geometry);
        let claim = self.claim.clone().map(|of| Arc::new(Claim { home, of: Owner::Part(of) }));
        Memory { claim, seat: Seat::Taken, ..part }
    }

    /// A part that can be written in place, or if the cells are sparse a copy of it.
    ///
    /// # Safety
    /// `self` is not used again before [`Memory::reclaim`] has been called with the same bytes.
    #[track_caller]
    pub unsafe fn lend(&mut self, bytes: Range<usize>, record: Record) -> Self {
        assert_eq!(bytes.len(), record.bytes);
        self.gate(Old::Keep);
        if self.addresses().blocks().is_some() {
            return self.part(bytes.start, record);
        }
        self.addresses().all_on_host(Need::Change);
        self.seated(bytes.start, record)
    }

    /// Ends a loan. If the borrower is still alive, it keeps the bytes, and here that part becomes zero.
    pub fn reclaim(&mut self, lent: Range<usize>) {
        if self.is_alone() {
            return;
        }
        // Unwinding would leave `self` on bytes that the borrower can write.
        let Ok(private) = self.zeros_like() else { std::process::abort() };
        // SAFETY: `private` is new, and the borrower writes only the bytes that are skipped.
        unsafe {
            self.copy_to(&private, 0..lent.start);
            self.copy_to(&private, lent.end..self.geometry.record.bytes);
        }
        self.move_to(private);
    }

    /// Whether this is a loan from `lender` that nothing shares.
    pub fn is_loan_from(&self, lender: &Memory) -> bool {
        let from_lender = match (self.claim.as_ref().map(|claim| &claim.of), &lender.claim) {
            (Some(Owner::Part(of)), Some(lender)) => Arc::ptr_eq(of, lender),
            _ => false,
        };
        from_lender && self.is_alone()
    }

    /// Equal for two that are alive together only if they have the same claim and start at the same byte.
    pub fn identity(&self) -> (usize, usize) {
        (self.claim.as_ref().map_or(0, |claim| Arc::as_ptr(claim).addr()), self.base.addr().get())
    }

    pub fn holders(&self) -> usize {
        self.claim.as_ref().map_or(1, Arc::strong_count)
    }

    #[inline]
    pub fn is_alone(&self) -> bool {
        // `Arc::get_mut` would cost a locked instruction, to rule out weak references that never exist.
        let alone = self.claim.as_ref().is_none_or(|claim| Arc::strong_count(claim) == 1);
        // Pairs with the release by which the last other holder was dropped: its accesses precede ours.
        fence(Acquire);
        alone
    }

    /// The one gate that every write passes. It moves to other bytes first if these are shared.
    ///
    /// # Panics
    ///
    /// If there is no memory for them.
    #[inline]
    #[track_caller]
    pub fn gate(&mut self, old: Old) {
        if !self.is_alone() || matches!(self.seat, Seat::Left(_)) {
            self.settle(old);
        }
    }

    #[cold]
    #[track_caller]
    fn settle(&mut self, old: Old) {
        match std::mem::replace(&mut self.seat, Seat::Anywhere) {
            Seat::Left(seat) if seat.is_alone() => *self = self.copied_to(*seat, old),
            seat => {
                self.seat = seat;
                if !self.is_alone() {
                    self.move_to(self.copy(old));
                }
            }
        }
    }

    fn move_to(&mut self, private: Memory) {
        let before = std::mem::replace(self, private);
        self.seat = match before.seat {
            Seat::Taken => Seat::Left(Box::new(before)),
            seat => seat,
        };
    }

    #[track_caller]
    fn copy(&self, old: Old) -> Self {
        if let Some(copy) = (old == Old::Keep).then(|| self.copy_on_device()).flatten() {
            return copy;
        }
        let private = self.zeros_like().map_err(|refusal| refusal.for_shape(&[self.geometry.len]));
        self.copied_to(or_panic(private), old)
    }

    fn copied_to(&self, to: Memory, old: Old) -> Self {
        assert!(to.is_alone());
        if let Some(gpu) = self.addresses().gpu().filter(|_| old == Old::Keep && self.is_whole()) {
            or_panic(self.home().copy_to(to.home(), gpu));
        } else if old == Old::Keep {
            // SAFETY: `to` is owned and not shared, and invariant 2 keeps `self` still.
            unsafe { self.copy_to(&to, 0..self.geometry.record.bytes) }
        }
        to
    }

    /// Copies these bytes of every cell.
    ///
    /// # Safety
    /// `to` has the same record, length and layout, and nothing else uses it or writes those bytes of `self`. If it is
    /// sparse, it is new.
    pub unsafe fn copy_to(&self, to: &Memory, bytes: Range<usize>) {
        let (Geometry { len, record, .. }, count) = (self.geometry, bytes.len());
        if self.addresses().blocks().is_some() {
            return stretches::pairs(to.addresses(), (self.addresses(), record), 0..len, |to, from, len| {
                (record.leaves)(&mut |leaf| {
                    if bytes.contains(&leaf.offset) {
                        // SAFETY: passed on to the caller.
                        unsafe {
                            Run::of(to.0, leaf, to.1).copy_from(
                                Run::of(from.0, leaf, from.1),
                                leaf.bytes,
                                len,
                            )
                        }
                    }
                });
            });
        }
        if count == 0 {
            return;
        }
        let (from, to) = (self.addresses().all_on_host(Need::Read), to.addresses().all_on_host(Need::Change));
        let (from, to) = (from.part(bytes.start), to.part(bytes.start));
        let step = |at: Addresses| if at.step == 0 { record.bytes } else { at.step };
        // SAFETY: by invariant 1, each arm stays within the bytes of both. With the same record and layout,
        // planes differ in length, or meet a step, only where the element is one leaf.
        unsafe {
            match (from.step, to.step) {
                (0, 0) if !record.is_leaf => to.base.copy_from(from.base, count * from.plane),
                _ if step(from) == count && step(to) == count => to.base.copy_from(from.base, count * len),
                _ => (0..len).for_each(|cell| {
                    to.base.add(cell * step(to)).copy_from(from.base.add(cell * step(from)), count);
                }),
            }
        }
    }
}

impl Clone for Memory {
    /// A field that belongs beside others is copied at once, so that its next write finds it there.
    #[track_caller]
    fn clone(&self) -> Self {
        if matches!(self.seat, Seat::Taken) { self.copy(Old::Keep) } else { self.share() }
    }
}
