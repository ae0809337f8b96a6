//! What a field's storage holds, as plain data, for code that serves every element type at once.

use std::any::TypeId;

use super::geometry::Record;
use super::{Layout, Tiling};
use crate::launch::LeafType;
use crate::mode::One;
use crate::value::planes::{self, Leaves};
use crate::value::{Element, Prim, V};

/// One number or `bool` of an element.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Leaf {
    pub offset: usize,
    pub bytes: usize,
    pub is_float: bool,
    pub ty: LeafType,
}

struct Kind {
    id: fn() -> TypeId,
    record: fn() -> Record,
}

/// An element type, a number of cells and a layout.
#[derive(Clone, Copy)]
pub(crate) struct Form {
    kind: &'static Kind,
    pub len: usize,
    pub layout: Layout,
    /// If the cells are sparse, which the layout does not say.
    pub tiling: Option<Tiling>,
    pub has_floats: bool,
}

impl Form {
    #[inline]
    pub fn of<T: Element>(len: usize, layout: Layout) -> Self {
        let kind = &const { Kind { id: TypeId::of::<T>, record: Record::of::<T> } };
        let mut has_floats = false;
        leaves::<T>(&mut |leaf| has_floats |= leaf.is_float);
        Form { kind, len, layout, tiling: None, has_floats }
    }

    pub fn element(&self) -> TypeId {
        (self.kind.id)()
    }

    pub fn cell_bytes(&self) -> usize {
        self.record().bytes
    }

    /// If the cells were dense.
    pub fn bytes(&self) -> usize {
        self.cell_bytes().saturating_mul(self.len)
    }

    pub(super) fn record(&self) -> Record {
        (self.kind.record)()
    }

    pub(super) fn for_leaves(&self, mut visit: impl FnMut(Leaf)) {
        (self.record().leaves)(&mut visit);
    }

    pub(super) fn for_floats(&self, mut visit: impl FnMut(Leaf)) {
        self.for_leaves(|leaf| {
            if leaf.is_float {
                visit(leaf);
            }
        });
    }
}

impl PartialEq for Form {
    fn eq(&self, other: &Self) -> bool {
        (self.len, self.layout, self.tiling) == (other.len, other.layout, other.tiling)
            && self.element() == other.element()
    }
}

#[inline]
pub(super) fn leaves<T: Element>(visit: &mut dyn FnMut(Leaf)) {
    struct Visit<'a>(&'a mut dyn FnMut(Leaf));
    impl Leaves<One> for Visit<'_> {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, _: &mut V<S, One>, offset: usize) {
            self.0(Leaf { offset, bytes: size_of::<S>(), is_float: S::IS_FLOAT, ty: LeafType::of::<S>() });
        }
    }
    planes::walk(&mut T::lift(T::ZERO), Visit(visit));
}
