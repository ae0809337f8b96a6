//! What a running kernel holds in place of a field or a list of fields.
//!
//! 1. A view's planes are alive, and hold every cell within its extents, until the kernel returns.
//!    `launch::Binder` makes views from borrows that outlast the kernel.
//!    A sparse field has no cells where its planes say. Only the sparse mode, a watched `One` and the modes that
//!    touch no memory are given a view of one.
//! 2. While any view of a field is writable, every access to that field is a relaxed atomic or does only
//!    what relaxed atomics could. So a race that the rules fail to stop gives a wrong value at worst.
//! 3. Only a view of a `&mut Field`, of its tangents or of a gradient is ever writable, and nothing is stored
//!    through any other.

use std::any::Any;
use std::ptr::{self, NonNull};

use super::{Census, Description, Mention, Mode, One, Reach, Site, relaxed};
use crate::field::{Raw, Shifts, Span, Spans, out_of_range};
use crate::launch::{Buffers, Sink, Task};
use crate::value::planes::{self, Addresses};
use crate::value::{Element, Prim, V, Value, Zip, path_to, unrolled};

/// What may be done to a field. It fills a word, because padding in a view becomes stores in hot loops.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(usize)]
pub enum Permission {
    Read,
    /// The field's gradient, which is only read.
    ReadGradient,
    /// The field's gradient, if it has one. If not, the view is left with `Read`.
    Gradient,
    Write,
    /// Written under `#[shared]`.
    Shared,
    /// Written by an adjoint, which keeps the old values in its journal.
    Replay,
    /// Written by an adjoint that never reads the new values, so the writes are dropped.
    Discard,
}

impl Permission {
    #[inline(always)]
    pub(crate) fn writes(self) -> bool {
        self >= Permission::Gradient
    }

    #[inline(always)]
    pub(crate) fn is_gradient(self) -> bool {
        matches!(self, Permission::ReadGradient | Permission::Gradient)
    }

    #[inline(always)]
    pub(crate) fn replays(self) -> bool {
        self >= Permission::Replay
    }
}

/// A reference to fields, which is the same in every mode.
pub trait Handle: Copy {
    /// The handle as one thread of a parallel loop holds it. A field that is only read stays so.
    fn enter<M: Mode>(&self, cx: &M, permission: Permission) -> Self;
    /// Adds the handle's fields to `census`.
    fn count(&self, census: &mut Census);
    /// Calls `f` with the slot of each of its fields.
    fn each_slot(&self, f: &mut dyn FnMut(usize));
    fn describe(&self, description: &mut Description);
    /// The handle with other storage behind its fields.
    fn rebind(&self, rebinder: &mut Rebinder) -> Self;
    /// If it is one field whose cells lie without gaps, how its indices map to them.
    #[inline(always)]
    fn axes(&mut self) -> Option<Axes<'_>> {
        None
    }
    /// If it is one field with any axis, its reach, and the origin and extent of the last.
    #[inline(always)]
    fn last_axis(&mut self) -> Option<(&mut Reach, [i32; 2])> {
        None
    }
}

/// The axes of a view. Whoever changes them upholds invariant 1.
pub struct Axes<'a> {
    pub(crate) origin: &'a mut [i32],
    pub(crate) extents: &'a mut [i32],
    pub(crate) strides: &'a mut [usize],
}

/// Copies the arguments of a launch, and points them at other storage.
pub struct Rebinder<'a> {
    /// The storage for each slot. Without it, views are left with none.
    pub(crate) fields: &'a [Buffers<'a>],
    /// What may be done to writable fields.
    pub(crate) permission: Permission,
    /// The entries of the copied lists, which must outlive the copies.
    pub(crate) lists: Vec<Box<dyn Any>>,
}

impl Rebinder<'_> {
    pub(crate) fn copy<T: Value + ?Sized>(&mut self, value: &V<T, One>) -> V<T, One> {
        let mut copy = *value;
        T::zip(&mut copy, value, self);
        copy
    }
}

impl Zip<One, One> for Rebinder<'_> {
    fn leaf<S: Prim>(&mut self, _: &mut V<S, One>, _: &V<S, One>) {}

    fn handle<H: Handle>(&mut self, copy: &mut H, handle: &H) {
        *copy = handle.rebind(self);
    }
}

#[cold]
#[inline(never)]
pub(super) fn read_only(task: &Task, site: Site, name: Option<&str>) -> ! {
    task.fault(site, &read_only_message(name))
}

pub(super) fn read_only_message(name: Option<&str>) -> String {
    let field = name.map_or("a field".to_owned(), |name| format!("the field `{name}`"));
    format!("cannot write to {field} that an `Args` struct holds by `&`; make that `&mut`")
}

/// What a launch knows of a field's element type.
pub(crate) struct Anatomy {
    pub bytes: usize,
    /// The path, such as `.pos.x`, to the leaf at an offset.
    pub path: fn(usize) -> String,
}

/// The storage of a field and what may be done to it.
#[derive(Clone, Copy)]
pub(crate) struct Planes {
    /// The base also identifies a writable field, since no other view has its first leaf.
    pub at: Addresses,
    pub permission: Permission,
    /// Where this thread's accumulations go, or null if they go to the field itself.
    pub sink: *const Sink<'static>,
}

impl Planes {
    #[inline(always)]
    pub fn writable(&self) -> bool {
        self.permission.writes()
    }

    /// Upholds invariant 3.
    #[inline(always)]
    pub fn check_writable(&self, task: &Task, mention: Mention) {
        if !self.writable() {
            read_only(task, mention.0, Some(mention.1));
        }
    }

    /// # Safety
    /// The leaf at `offset` is an `S`, and `cell` is within the field.
    #[inline(always)]
    pub unsafe fn load<S: Prim>(&self, offset: usize, cell: isize) -> S {
        // SAFETY: passed on to the caller.
        unsafe { self.load_from(self.at.leaf::<S>(offset, cell)) }
    }

    /// # Safety
    /// It is the address of a leaf of the field.
    #[inline(always)]
    pub unsafe fn load_from<S: Prim>(&self, address: *mut S) -> S {
        // SAFETY: invariant 1 and the caller make the address valid, and invariant 2 rules out a data race.
        unsafe { if self.writable() { relaxed::load(address) } else { address.read() } }
    }

    /// Accumulates into one leaf, through the sink if there is one.
    ///
    /// # Safety
    /// As for [`Planes::load`], and the view is writable.
    #[inline(always)]
    pub unsafe fn update<const OP: u8, S: Prim>(&self, offset: usize, cell: isize, value: S) {
        // SAFETY: passed on to the caller.
        unsafe { self.update_at::<OP, S>(self.at.leaf(offset, cell), offset, cell, value) }
    }

    /// The same, given the leaf's address too.
    ///
    /// # Safety
    /// As for [`Planes::update`].
    #[inline(always)]
    pub unsafe fn update_at<const OP: u8, S: Prim>(
        &self,
        address: *mut S,
        offset: usize,
        cell: isize,
        value: S,
    ) {
        // SAFETY: passed on to the caller. A sink lives as long as the task whose views point to it.
        unsafe {
            match self.sink.as_ref() {
                Some(sink) => sink.update::<OP, S>(offset, 1, 1, |_| cell as usize, |_| value),
                None => _ = relaxed::update::<OP, S>(address, value),
            }
        }
    }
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

/// A list of fields. Its entries stay as the launch bound them, and are entered as they are picked.
pub struct List<F: Value> {
    pub(crate) entries: NonNull<[V<F, One>]>,
    pub(crate) permission: Permission,
}

impl<F: Value> List<F> {
    #[inline(always)]
    pub(crate) fn new(entries: &[V<F, One>], permission: Permission) -> Self {
        List { entries: NonNull::from(entries), permission }
    }

    #[inline(always)]
    pub(crate) fn entries(&self) -> &[V<F, One>] {
        // SAFETY: the `Binder` or `Rebinder` that made the list keeps its entries, unchanged, until the kernel returns.
        unsafe { self.entries.as_ref() }
    }
}

impl<F: Value> Copy for List<F> {}

impl<F: Value> Clone for List<F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F: Value + 'static> Handle for List<F> {
    #[inline(always)]
    fn enter<M: Mode>(&self, cx: &M, permission: Permission) -> Self {
        if const { M::STAGED } {
            cx.staged().recorder().depend_on(self.entries.len() as u64);
        }
        List { permission, ..*self }
    }

    fn each_slot(&self, f: &mut dyn FnMut(usize)) {
        self.entries().iter().for_each(|entry| Census::each_slot(entry, f));
    }

    fn describe(&self, description: &mut Description) {
        description.numbers.push(self.entries.len() as u64);
        self.entries().iter().for_each(|entry| description.add(entry));
    }

    fn rebind(&self, rebinder: &mut Rebinder) -> Self {
        let entries: Vec<_> = self.entries().iter().map(|entry| rebinder.copy(entry)).collect();
        let list =
            List::new(&entries, if self.permission.writes() { rebinder.permission } else { self.permission });
        rebinder.lists.push(Box::new(entries));
        list
    }

    #[inline]
    fn count(&self, census: &mut Census) {
        for entry in self.entries().iter().map(Census::of) {
            census.strided |= entry.strided;
            census.shifted |= entry.shifted;
        }
    }
}
