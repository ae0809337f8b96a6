//! Reaching the leaves of fields.
//!
//! CUDA loads and stores any type. WGSL sees a block as words of one size, so a narrow leaf is part of a word. A store
//! to one, and an update with no atomic of its own, is a loop around a compare-and-swap.

use super::arithmetic::{widened, wrapped};
use super::{Binding, Extra, Lower, Phase, Sharing};
use crate::gpu::driver::{GROUP, Limits};
use crate::gpu::ir::{Inst, Kind, Space, Term, Ty};
use crate::gpu::staging::Staging;
use crate::value::op;

/// The blocks that a launch may need besides those of fields.
const OTHER_BLOCKS: usize = 4;

/// One leaf. The index counts leaves of its size.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub space: Space,
    pub index: Term<'a>,
    pub ty: Ty,
}

/// The blocks that have to share one, because the device takes too few.
pub(super) fn packed(staging: &Staging, limits: &Limits) -> Vec<usize> {
    let (room, blocks) = (limits.blocks.saturating_sub(OTHER_BLOCKS).max(1), staging.blocks.iter());
    let kept = if staging.blocks.len() > room { room - 1 } else { room };
    blocks.skip(kept).map(|block| block.0).collect()
}

impl<'a> Lower<'a> {
    fn binding(&self, seat: u32) -> Binding {
        let block = self.staging.seats[seat as usize].block;
        if self.packed.contains(&block) { Binding::Packed } else { Binding::Field(block) }
    }

    fn is_atomic(&self, kind: Kind) -> bool {
        match kind {
            Kind::Update(seat, _) => self.choices.sharing[seat as usize] != Sharing::No,
            _ => matches!(kind, Kind::FetchAdd(_)),
        }
    }

    /// Words are as wide as the widest atomic operation on them.
    pub(super) fn word_type(&self, binding: Binding) -> Ty {
        let is_wide = |inst: &Inst| match inst.kind {
            Kind::Update(seat, _) | Kind::FetchAdd(seat) => {
                inst.ty.size == 8 && self.is_atomic(inst.kind) && self.binding(seat) == binding
            }
            _ => false,
        };
        if self.is_wgsl() && self.staging.writes.iter().any(is_wide) { Ty::U64 } else { Ty::U32 }
    }

    /// The leaf that a staged instruction uses.
    pub(super) fn place(&self, seat: u32, Inst { ty, args: [cell, offset, _], .. }: Inst) -> Place<'a> {
        let (binding, facts, size) = (self.binding(seat), self.staging.seats[seat as usize], ty.size as u64);
        let number = |extra: fn(u32, u32) -> Extra| {
            Term::from_words(facts.index, |half| self.extra(extra(seat, half)))
        };
        let (cell, offset) = (self.value(cell).to(facts.index), self.value(offset).to(facts.index) / size);
        let mut index = match facts.step as u64 {
            0 if offset.value() == Some(0) => cell,
            0 => offset * number(Extra::Plane) + cell,
            step => cell * (step / size) + offset,
        };
        if facts.is_moved || binding == Binding::Packed {
            index = number(Extra::Start) / size + index;
        }
        // WGSL refuses a constant index that looks negative, even behind a check that it fails.
        if self.is_wgsl() && index.value().is_some_and(|index| index >= 1 << 30) {
            index = index + self.extra(Extra::Zero).to(index.ty());
        }
        Place { space: self.space(binding), index, ty }
    }

    pub(super) fn access(&self, inst: Inst) -> Option<Term<'a>> {
        let (Kind::Read(seat)
        | Kind::Write(seat)
        | Kind::Update(seat, _)
        | Kind::FetchAdd(seat)
        | Kind::Claim(seat)) = inst.kind
        else {
            unreachable!("fieldloom bug: an access to no view")
        };
        let is_gradient = self.staging.seats[seat as usize].permission.is_gradient();
        if self.choices.phase == Phase::Trial && is_gradient && inst.kind != Kind::Read(seat)
            || self.add_to_total(inst)
        {
            return None;
        }
        let (mut place, value) = (self.place(seat, inst), self.value(inst.args[2]));
        match inst.kind {
            Kind::Read(_) => return Some(self.load(place)),
            Kind::Write(_) => self.store(place, value),
            Kind::Update(_, code) if self.is_atomic(inst.kind) => {
                if let Sharing::Private(words) = self.choices.sharing[seat as usize] {
                    place.space = Space::Shared(seat, words);
                }
                self.atomic(place, code, value);
            }
            Kind::Update(_, code) => self.store(place, self.op(code, place.ty, self.load(place), value)),
            Kind::Claim(_) => return Some(self.swap(place, |leaf| leaf.eq(0).pick(value, leaf))),
            _ => return Some(self.atomic(place, op::ADD, value)),
        }
        None
    }

    fn word_of(&self, space: Space) -> Ty {
        match space {
            Space::Global(k) => self.word_type(self.bindings.borrow()[k as usize]),
            _ => Ty::U32,
        }
    }

    /// The word that holds a leaf which is no wider, and the bit at which the leaf starts.
    fn within(&self, Place { space, index, ty }: Place<'a>) -> (Place<'a>, Term<'a>) {
        let word = if self.is_wgsl() { self.word_of(space) } else { widened(stored(ty)).unsigned() };
        let per_word = (word.size / ty.size) as u64;
        let shift = ((index & (per_word - 1)) * ty.bits()).to(word);
        (Place { space, index: index >> u64::from(per_word.ilog2()), ty: word }, shift)
    }

    /// Whether a leaf takes two words.
    fn is_split(&self, place: Place) -> bool {
        self.is_wgsl() && place.ty.size > self.word_of(place.space).size
    }

    pub(super) fn load_word(&self, space: Space, index: Term<'a>) -> Term<'a> {
        self.code.effect(Kind::Load(space), Ty::U32, &[index])
    }

    pub(super) fn store_word(&self, space: Space, index: Term<'a>, word: Term<'a>) {
        self.code.effect(Kind::Store(space), word.ty(), &[index, word]);
    }

    pub(super) fn load(&self, place @ Place { space, index, ty }: Place<'a>) -> Term<'a> {
        if !self.is_wgsl() {
            let value = self.code.effect(Kind::Load(space), stored(ty), &[index]).to(widened(stored(ty)));
            return if ty == Ty::BOOL { !value.eq(0) } else { value };
        }
        if self.is_split(place) {
            return Term::from_words(ty, |half| self.load_word(space, index * 2 + u64::from(half)));
        }
        let (word, shift) = self.within(place);
        extracted(self.code.effect(Kind::Load(space), word.ty, &[word.index]), shift, ty)
    }

    pub(super) fn store(&self, place @ Place { space, index, ty }: Place<'a>, value: Term<'a>) {
        if !self.is_wgsl() {
            return self.store_word(space, index, value.to(stored(ty)));
        }
        if self.is_split(place) {
            return (0..)
                .zip(value.to_words())
                .for_each(|(half, word)| self.store_word(space, index * 2 + half, word));
        }
        match self.within(place).0.ty {
            word if word.size == ty.size => self.store_word(space, index, value.bits(word)),
            _ => _ = self.swap(place, |_| value),
        }
    }

    /// Combines `value` into a leaf in one step, and gives what was there.
    pub(super) fn atomic(
        &self,
        place @ Place { space, ty, .. }: Place<'a>,
        code: u8,
        value: Term<'a>,
    ) -> Term<'a> {
        let (code, value) =
            if code == op::SUB { (op::ADD, self.op(op::NEG, ty, value, value)) } else { (code, value) };
        let word = self.within(place).0;
        let native = match (code, ty.is_float(), self.is_wgsl()) {
            _ if word.ty.size != ty.size => None,
            (op::ADD, false, _) => Some(word.ty),
            (op::ADD, true, false) | (_, false, false) => Some(ty),
            _ => (ty == word.ty).then_some(ty),
        };
        if let Some(native) = native {
            return self
                .code
                .effect(Kind::Atomic(space, code), native, &[word.index, value.bits(native)])
                .bits(ty);
        }
        self.swap(place, |leaf| self.op(code, ty, leaf, value))
    }

    /// Replaces a leaf by what `change` makes of it in one step, and gives what was there.
    fn swap(
        &self,
        place @ Place { space, ty, .. }: Place<'a>,
        change: impl FnOnce(Term<'a>) -> Term<'a>,
    ) -> Term<'a> {
        let ((word, shift), found) = (self.within(place), self.code.variable(widened(ty)));
        self.code.repeat(|done| {
            // CUDA may keep a plain load in a register or a cache.
            let old = match self.is_wgsl() {
                true => self.code.effect(Kind::Load(space), word.ty, &[word.index]),
                false => self.code.effect(Kind::Atomic(space, op::ADD), word.ty, &[word.index, shift.zero()]),
            };
            let leaf = extracted(old, shift, ty);
            let (bits, mask) = inserted(change(leaf), shift, ty);
            found.set(leaf);
            let swapped =
                self.code.effect(Kind::Swap(space), Ty::BOOL, &[word.index, old, old & !mask | bits]);
            self.code.leave_if(swapped, done);
        });
        found.get()
    }

    /// The seats that each group has a copy of, with its words and the type of its leaves.
    fn private_copies(&self) -> impl Iterator<Item = (u32, u32, Ty)> {
        (0..).zip(&self.choices.sharing).filter_map(|(seat, sharing)| {
            let Sharing::Private(words) = *sharing else { return None };
            let update = self
                .staging
                .writes
                .iter()
                .find(|inst| matches!(inst.kind, Kind::Update(s, _) if s == seat))?;
            (self.choices.phase == Phase::Main).then_some((seat, words, update.ty))
        })
    }

    fn each_word(&self, words: u32, body: impl FnOnce(Term<'a>)) {
        self.code.count([self.thread(), self.code.u32(words), self.code.u32(GROUP)], body);
    }

    pub(super) fn clear_private_copies(&self) {
        for (seat, words, _) in self.private_copies() {
            self.each_word(words, |k| self.store_word(Space::Shared(seat, words), k, k.zero()));
            self.code.effect(Kind::Barrier, Ty::BOOL, &[]);
        }
    }

    pub(super) fn add_private_copies(&self) {
        for (seat, words, ty) in self.private_copies() {
            self.code.effect(Kind::Barrier, Ty::BOOL, &[]);
            self.each_word(words, |index| {
                let (sum, space) =
                    (self.load_word(Space::Shared(seat, words), index), self.space(self.binding(seat)));
                self.code
                    .when(!sum.eq(0), || _ = self.atomic(Place { space, index, ty }, op::ADD, sum.bits(ty)));
            });
        }
    }
}

fn stored(ty: Ty) -> Ty {
    if ty == Ty::BOOL { Ty::U8 } else { ty }
}

/// The leaf that starts at a bit of a word.
fn extracted<'a>(word: Term<'a>, shift: Term<'a>, ty: Ty) -> Term<'a> {
    let wide = widened(stored(ty));
    let leaf = wrapped((word >> shift).to(wide.unsigned()).bits(wide), stored(ty));
    if ty == Ty::BOOL { !leaf.eq(0) } else { leaf }
}

/// A word that has only this leaf, and one that has all of its bits set.
fn inserted<'a>(leaf: Term<'a>, shift: Term<'a>, ty: Ty) -> (Term<'a>, Term<'a>) {
    let ones = leaf.code.constant(shift.ty(), stored(ty).unsigned().bounds().1 as u64);
    let bits = if ty == Ty::BOOL { leaf } else { leaf.bits(leaf.ty().unsigned()) };
    ((bits.to(shift.ty()) & ones) << shift, ones << shift)
}
