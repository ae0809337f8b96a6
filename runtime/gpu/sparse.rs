//! Stages the uses of sparse fields, as uses of a [`Resident`]'s pool and index.
//!
//! A block gets its slot with no lock and no waste: all threads that want it try the same slots in the same order, and
//! stop at the first that is free or already that block's.

use std::sync::Arc;

use super::Gpu;
use super::ir::{Id, Kind, Ty};
use super::recorder::{MAX_RANK, Recorder};
use crate::error::Error;
use crate::field::{Resident, Shifts};
use crate::launch::Visit;
use crate::mode::{Mention, Permission, View};
use crate::value::op;
use crate::value::planes::Addresses;

/// Stands for the slot of storage that is no argument's.
const NO_SLOT: usize = usize::MAX - 1;
/// Spreads neighbouring blocks over the pool. It is 2^32 over the golden ratio.
const SPREAD: u64 = 0x9e37_79b9;

/// A view of a sparse field.
pub(super) struct SparseSeat {
    /// What tells the field's storage from others.
    pub base: *mut u8,
    pub resident: Arc<Resident>,
    /// The seat of the pool, which has the field's shape.
    pub pool: u32,
    index: u32,
    shifts: Shifts,
    slots: Id,
    first_free: Id,
}

impl Recorder {
    /// As [`Recorder::admit`], or without `again` as [`Recorder::find`].
    pub(crate) fn admit_sparse<const N: usize>(
        &mut self,
        gpu: &'static Gpu,
        view: &View<N>,
        again: bool,
    ) -> Result<u32, Error> {
        let (at, permission) = (view.planes.at, view.planes.permission);
        let is_same = |known: &&SparseSeat| {
            let seat = self.seats[known.pool as usize];
            known.base == at.base
                && seat.permission == permission
                && self.shapes[seat.shape].slot == view.slot
        };
        if let Some(pool) = self.sparse.iter().find(is_same).map(|known| known.pool) {
            self.key.extend(again.then_some(u64::from(pool)));
            return Ok(pool);
        }
        let resident =
            at.blocks().expect("a view with shifts is sparse").on_device(gpu, permission.writes())?;
        let mut of_pool = *view;
        of_pool.planes.at = resident.pool();
        let pool = self.admit(&of_pool).expect("a pool has storage");
        let permission = if permission.writes() { Permission::Write } else { Permission::Read };
        let index = self.words_at(resident.index(), permission);
        self.depend_on(view.shifts.0);
        let [slots, first_free] =
            [resident.slots, resident.first_free].map(|word| self.parameter(Ty::U32, word.into()));
        self.sparse.push(SparseSeat {
            base: at.base,
            resident,
            pool,
            index,
            shifts: view.shifts,
            slots,
            first_free,
        });
        Ok(pool)
    }

    fn words_at(&mut self, at: Addresses, permission: Permission) -> u32 {
        self.seat(at, permission, (NO_SLOT, None), [&[]; 2], &[]).expect("the words have storage")
    }

    fn u32(&mut self, number: u64) -> Id {
        self.program.constant(Ty::U32, number)
    }

    fn use_word(&mut self, kind: Kind, at: Id, value: Option<Id>) -> Id {
        let operands = [at, self.u32(0), value.unwrap_or_default()];
        self.program.effect(kind, Ty::U32, &operands[..2 + usize::from(value.is_some())])
    }

    fn sparse_seat(&self, pool: u32) -> Option<&SparseSeat> {
        self.sparse.iter().find(|seat| seat.pool == pool)
    }

    /// The block of an index that has been checked, and its cell there, if the seat is sparse.
    pub(crate) fn place(&mut self, seat: u32, index: &[Id]) -> Option<[Id; 2]> {
        let shifts = self.sparse_seat(seat)?.shifts;
        let [mut block, mut within] = [self.u32(0); 2];
        for (k, &index) in index.iter().enumerate() {
            let [origin, extent] = self.bounds(Some(seat), k, crate::field::Span::Stored);
            let [shift, mask] =
                [shifts.along(k), (1 << shifts.along(k)) - 1].map(|word| self.u32(word.into()));
            let program = &mut self.program;
            let along = program.op(op::SUB, index, origin);
            let [along, extent] = [along, extent].map(|id| program.pure(Kind::Convert, Ty::U32, &[id]));
            let padded = program.op(op::ADD, extent, mask);
            let (blocks, coarse) = (program.op(op::SHR, padded, shift), program.op(op::SHR, along, shift));
            let (before, fine) = (program.op(op::MUL, block, blocks), program.op(op::AND, along, mask));
            let shifted = program.op(op::SHL, within, shift);
            (block, within) = (program.op(op::ADD, before, coarse), program.op(op::OR, shifted, fine));
        }
        Some([block, within])
    }

    /// The cell of the pool that holds a cell of a block.
    pub(crate) fn in_pool(
        &mut self,
        seat: u32,
        [block, within]: [Id; 2],
        activates: bool,
        mention: Mention,
    ) -> Id {
        let &SparseSeat { index, shifts, slots, .. } = self.sparse_seat(seat).expect("the seat is sparse");
        let entry = self.program.op(op::ADD, slots, block);
        let mut slot = self.use_word(Kind::Read(index), entry, None);
        if activates {
            slot = self.activated(seat, [block, entry, slot]);
            let (zero, one) = (self.u32(0), self.u32(1));
            let (is_full, blocks) =
                (self.program.op(op::EQ, slot, zero), self.program.op(op::SUB, slots, one));
            let message = move |blocks: &[u64]| {
                format!(
                    "the sparse field `{}` has used all {} blocks of its pool on this GPU; set more aside with the \
                     builder's `pool`, or deactivate some",
                    mention.1, blocks[0]
                )
            };
            self.check(is_full, mention.0, vec![blocks], Box::new(message));
        }
        let shift = self.u32(shifts.total().into());
        let first = self.program.op(op::SHL, slot, shift);
        self.program.op(op::OR, first, within)
    }

    /// The slot of a block, given the one that its entry was found to have. It is zero if the pool is full.
    fn activated(&mut self, seat: u32, [block, entry, found]: [Id; 3]) -> Id {
        let &SparseSeat { index, slots, first_free, .. } =
            self.sparse_seat(seat).expect("the seat is sparse");
        let [zero, one, spread] = [0, 1, SPREAD].map(|number| self.u32(number));
        let [slot, tries] = [(); 2].map(|()| self.program.unlisted(Kind::Variable, Ty::U32));
        let set = |this: &mut Self, variable, value| {
            _ = this.program.effect(Kind::Set, Ty::U32, &[variable, value])
        };
        set(self, slot, found);
        let (outside, is_inactive) = (self.program.at, self.program.op(op::EQ, found, zero));
        self.program.at = self.program.open(Kind::If, is_inactive);
        set(self, tries, zero);
        let search = self.program.open(Kind::Loop, Id::NONE);
        let end_if = |this: &mut Self, condition, last: &dyn Fn(&mut Self)| {
            this.program.at = this.program.open(Kind::If, condition);
            last(this);
            this.program.effect(Kind::Leave(search), Ty::BOOL, &[]);
            this.program.at = search;
        };
        self.program.at = search;

        let (tried, ran_out) =
            (self.program.effect(Kind::Get, Ty::U32, &[tries]), self.use_word(Kind::Read(index), zero, None));
        let program = &mut self.program;
        let room = program.op(op::SUB, slots, first_free);
        let ends = [program.op(op::LE, room, tried), program.op(op::LT, zero, ran_out)];
        let is_full = program.op(op::OR, ends[0], ends[1]);
        end_if(self, is_full, &|this| _ = this.use_word(Kind::Write(index), zero, Some(one)));

        let program = &mut self.program;
        let (hash, room) = (program.op(op::MUL, block, spread), program.op(op::MAX, room, one));
        let start = program.op(op::REM, hash, room);
        let along = program.op(op::ADD, start, tried);
        let along = program.op(op::REM, along, room);
        let (candidate, name) = (program.op(op::ADD, first_free, along), program.op(op::ADD, block, one));
        let owner = self.use_word(Kind::Claim(index), candidate, Some(name));
        let fits = [zero, name].map(|wanted| self.program.op(op::EQ, owner, wanted));
        let is_ours = self.program.op(op::OR, fits[0], fits[1]);
        end_if(self, is_ours, &|this| {
            set(this, slot, candidate);
            this.use_word(Kind::Write(index), entry, Some(candidate));
        });
        let next = self.program.op(op::ADD, tried, one);
        set(self, tries, next);

        self.program.at = outside;
        self.program.effect(Kind::Get, Ty::U32, &[slot])
    }

    /// Makes parameters of a visit, before the body is staged.
    pub(super) fn admit_visit(&mut self, visit: &Visit) -> StagedVisit {
        let (list, tiling) = (self.words_at(visit.blocks.addresses(), Permission::Read), visit.tiling);
        self.depend_on(tiling.shifts.0);
        let mut axes = [[Id::NONE; 4]; MAX_RANK];
        for (k, axis) in axes.iter_mut().enumerate().take(tiling.rank()) {
            let words =
                [tiling.blocks_along(k) as i32, visit.origin[k], visit.ranges[k][0], visit.ranges[k][1]];
            *axis = words.map(|word| self.parameter(Ty::U32, word as u64));
        }
        StagedVisit { list, shifts: tiling.shifts, rank: tiling.rank(), axes }
    }
}

pub(super) struct StagedVisit {
    list: u32,
    shifts: Shifts,
    rank: usize,
    /// The blocks along each axis, the field's origin, and the start and the length of the loop's range.
    axes: [[Id; 4]; MAX_RANK],
}

impl StagedVisit {
    /// Gives the index of an iteration, from the position of its block in the list and of its cell in the block. The
    /// program goes on in a branch that only cells within the loop's ranges take.
    pub fn enter(&self, recorder: &mut Recorder, position: [Id; 2]) -> Vec<Id> {
        let [number, mut within] = position.map(|id| recorder.program.pure(Kind::Convert, Ty::U32, &[id]));
        let mut block = recorder.use_word(Kind::Read(self.list), number, None);
        let (mut index, mut is_inside) = (vec![Id::NONE; self.rank], recorder.program.constant(Ty::BOOL, 1));
        for k in (0..self.rank).rev() {
            let ([blocks, origin, start, length], shift) = (self.axes[k], self.shifts.along(k));
            let [shift, mask] = [shift, (1 << shift) - 1].map(|word| recorder.u32(word.into()));
            let program = &mut recorder.program;
            let (coarse, fine) = (program.op(op::REM, block, blocks), program.op(op::AND, within, mask));
            (block, within) = (program.op(op::DIV, block, blocks), program.op(op::SHR, within, shift));
            let corner = program.op(op::SHL, coarse, shift);
            let along = program.op(op::OR, corner, fine);
            let (in_range, at) = (program.op(op::SUB, along, start), program.op(op::ADD, along, origin));
            let is_within = program.op(op::LT, in_range, length);
            is_inside = program.op(op::AND, is_inside, is_within);
            index[k] = program.pure(Kind::Convert, Ty::I32, &[at]);
        }
        recorder.program.at = recorder.program.open(Kind::If, is_inside);
        index
    }
}
