//! What a running kernel holds in place of a field.
//!
//! 1. A view's planes are alive, and hold every cell within its extents, until the kernel returns.
//!    `launch::Binder` makes views from borrows that outlast the kernel.
//!    A sparse field has no cells where its planes say. Only the sparse mode, a watched `One` and the modes that
//!    touch no memory are given a view of one.
//! 2. While any view of a field is writable, every access to that field is a relaxed atomic or does only
//!    what relaxed atomics could. So a race that the rules fail to stop gives a wrong value at worst.
//! 3. Only a view of a `&mut Field`, of its tangents or of a gradient is ever writable, and nothing is stored
//!    through any other.

use std::ptr::{self, NonNull};

use super::{Axes, Census, Description, Handle, Mention, Mode, Permission, Planes, Reach, Rebinder};
use crate::field::{Raw, Shifts, Span, Spans, out_of_range};
use crate::launch::Task;
use crate::value::planes::{self, Addresses};
use crate::value::{Element, path_to, unrolled};

/// What a launch knows of a field's element type.
pub(crate) struct Anatomy {
    pub bytes: usize,
    /// The path, such as `.pos.x`, to the leaf at an offset.
    pub path: fn(usize) -> String,
}

#[derive(Clone, Copy)]
pub struct View<const N: usize> {
    pub(crate) planes: Planes,
    pub(crate) extents: [i32; N],
    pub(crate) origin: [i32; N],
    /// What the field says of each axis, when asked. No access to a cell reads it.
    pub(crate) spans: [Spans; N],
    pub(crate) name: Option<NonNull<str>>,
    /// The cells between neighbours along each axis.
    pub(crate) strides: [usize; N],
    pub(crate) element: &'static Anatomy,
    pub(crate) shifts: Shifts,
    /// Which of the launch's fields it is.
    pub(crate) slot: usize,
    pub(crate) reach: Reach,
}

impl<const N: usize> View<N> {
    /// A view in which no index is valid. At rank 0 one always is, so `locate` also refuses a null base.
    pub(crate) const EMPTY: Self = View {
        planes: Planes {
            at: Addresses { base: ptr::null_mut(), plane: 0, step: 0, home: ptr::null() },
            permission: Permission::Read,
            sink: ptr::null(),
        },
        extents: [0; N],
        origin: [0; N],
        spans: [[[0; 2]; 3]; N],
        name: None,
        strides: [1; N],
        element: &Anatomy { bytes: 0, path: |_| String::new() },
        shifts: Shifts::DENSE,
        slot: usize::MAX,
        reach: Reach::NONE,
    };

    #[inline(always)]
    pub(crate) fn new<T: Element>(raw: Raw<'_, N>, slot: usize, permission: Permission) -> Self {
        let Raw { at, extents, origin, strides, subgrid, name, .. } = raw;
        let mut spans = [[[0; 2]; 3]; N];
        match subgrid {
            None => unrolled!(N, |k| { spans[k] = [[origin[k], extents[k]]; 3] }),
            Some(subgrid) => spans = subgrid.launched(),
        }
        let planes = Planes { at, permission, sink: ptr::null() };
        let element = const { &Anatomy { bytes: planes::bytes::<T>(), path: |at| path_to::<T>(at, None) } };
        let shifts = at.blocks().map_or(Shifts::DENSE, |blocks| blocks.tiling.shifts);
        View {
            planes,
            extents,
            origin,
            spans,
            name: name.map(NonNull::from),
            strides,
            element,
            shifts,
            slot,
            reach: Reach::NONE,
        }
    }

    /// The same cells in other storage.
    #[inline(always)]
    fn beside(&self, task: &Task, at: Addresses, permission: Permission) -> Self {
        let sink = if permission.writes() { task.sink_for(at.base) } else { ptr::null() };
        View { planes: Planes { at, permission, sink }, reach: Reach::NONE, ..*self }
    }

    /// The tangents of what the view shows, in a dual run.
    #[inline(always)]
    pub(super) fn tangents(&self, task: &Task) -> Option<Self> {
        let (field, permission) = (task.trace().fields.get(self.slot)?, self.planes.permission);
        let at = if permission.is_gradient() { field.gradient_tangent } else { field.tangent }?;
        Some(self.beside(task, at, permission))
    }

    /// One of the strides, as a constant if it can be. With `contiguous`, the view is known not to be strided.
    #[inline(always)]
    pub(crate) fn stride(&self, axis: usize, contiguous: bool) -> usize {
        if N == 1 || contiguous && axis + 1 == N { 1 } else { self.strides[axis] }
    }

    /// The planes, likewise.
    #[inline(always)]
    pub(crate) fn planes(&self, contiguous: bool) -> Planes {
        let step = if contiguous { 0 } else { self.planes.at.step };
        Planes { at: Addresses { step, ..self.planes.at }, ..self.planes }
    }

    /// The first index and the extent of an axis.
    #[inline(always)]
    pub(crate) fn span(&self, axis: usize, span: Span) -> [i32; 2] {
        match span {
            Span::Stored => [self.origin[axis], self.extents[axis]],
            _ => self.spans[axis][span as usize],
        }
    }

    /// Whether some span is not that of the stored cells.
    pub(crate) fn is_subgrid(&self) -> bool {
        (0..N).any(|axis| self.spans[axis] != [self.span(axis, Span::Stored); 3])
    }

    /// The field's own name, or else what the source calls it.
    pub(crate) fn name(&self, mention: Mention) -> &str {
        // SAFETY: the name belongs to the field, which outlives its views by invariant 1.
        self.name.map_or(mention.1, |name| unsafe { name.as_ref() })
    }

    #[inline(always)]
    pub(crate) fn check_bound(&self) {
        assert!(N > 0 || !self.planes.at.base.is_null(), "fieldloom bug: a view of no field");
    }

    #[inline(always)]
    pub(crate) fn limits(&self) -> Limits<N> {
        Limits { origin: self.origin, extents: self.extents, name: self.name }
    }
}

impl View<1> {
    /// One block of a sparse field, as a dense field.
    #[inline(always)]
    pub(super) fn of_block(planes: Planes, element: &'static Anatomy) -> Self {
        View { planes, extents: [planes.at.plane as i32], element, ..Self::EMPTY }
    }
}

/// What an index that is out of range needs of a view. Every access has code that copies it.
#[derive(Clone, Copy)]
pub(crate) struct Limits<const N: usize> {
    pub origin: [i32; N],
    pub extents: [i32; N],
    name: Option<NonNull<str>>,
}

impl<const N: usize> Limits<N> {
    #[cold]
    #[inline(never)]
    pub fn out_of_range(self, task: &Task, index: [i32; N], mention: Mention) -> ! {
        // SAFETY: as in `View::name`.
        let name = self.name.map_or(mention.1, |name| unsafe { name.as_ref() });
        let error = out_of_range(Some(name), &index, &self.origin, &self.extents);
        task.fault(mention.0, &error)
    }
}

impl<const N: usize> View<N> {
    #[inline(always)]
    fn entered(&self, task: &Task, permission: Permission) -> Self {
        if permission.is_gradient() {
            return match task.trace().fields.get(self.slot).and_then(|field| field.gradient) {
                Some(at) => self.beside(task, at, permission),
                None => self.beside(task, self.planes.at, Permission::Read),
            };
        }
        let permission = match permission {
            _ if !self.planes.writable() => Permission::Read,
            Permission::Replay if task.trace().discards(self.slot) => Permission::Discard,
            permission => permission,
        };
        self.beside(task, self.planes.at, permission)
    }
}

impl<const N: usize> Handle for View<N> {
    #[inline(always)]
    fn enter<M: Mode>(&self, cx: &M, permission: Permission) -> Self {
        let view = self.entered(cx.task(), permission);
        cx.admit(&view);
        view
    }

    #[inline(always)]
    fn axes(&mut self) -> Option<Axes<'_>> {
        let View { origin, extents, strides, shifts, .. } = self;
        (!shifts.is_sparse()).then_some(Axes { origin, extents, strides })
    }

    #[inline(always)]
    fn last_axis(&mut self) -> Option<(&mut Reach, [i32; 2])> {
        Some((&mut self.reach, [*self.origin.last()?, *self.extents.last()?]))
    }

    fn each_slot(&self, f: &mut dyn FnMut(usize)) {
        f(self.slot);
    }

    fn describe(&self, description: &mut Description) {
        description.fields.push((self.planes.at, self.planes.writable()));
        let shape = self.origin.iter().chain(&self.extents).chain(self.spans.as_flattened().as_flattened());
        let shape = shape.map(|&number| number as u64);
        description.numbers.extend(shape.chain(self.strides.map(|stride| stride as u64)));
    }

    fn rebind(&self, rebinder: &mut Rebinder) -> Self {
        let Some(field) = rebinder.fields.get(self.slot) else {
            return View { planes: Planes { at: Self::EMPTY.planes.at, ..self.planes }, name: None, ..*self };
        };
        let permission =
            if field.writable && self.planes.writable() { rebinder.permission } else { Permission::Read };
        let planes = Planes { at: field.value, permission, sink: ptr::null() };
        View { planes, name: field.name.map(NonNull::from), ..*self }
    }

    #[inline(always)]
    fn count(&self, census: &mut Census) {
        census.strided |= self.planes.at.step != 0 || N > 1 && self.strides[N - 1] != 1;
        census.shifted |= self.origin != [0; N];
        if !self.planes.writable() {
            census.read_only = Some(self.name);
        }
    }
}
