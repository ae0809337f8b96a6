//! What a running kernel holds in place of a field or a list of fields.
//!
//! 1. A view's planes are alive, and hold every cell within its extents, until the kernel returns.
//!    `launch::Binder` makes views from borrows that outlast the kernel.
//! 2. While any view of a field is writable, every access to that field is a relaxed atomic or does only
//!    what relaxed atomics could. So a race that the rules fail to stop gives a wrong value at worst.
//! 3. Only a view made from `&mut Field` is ever writable, and nothing is stored through any other.

use std::ptr::{self, NonNull};

use super::{Mention, Mode, One};
use crate::field::{Raw, out_of_range};
use crate::launch::{Sink, Task};
use crate::value::{Prim, V, Value, planes};

/// What may be done to a field. It fills a word, because padding in a view becomes stores in hot loops.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(usize)]
pub enum Permission {
    Read,
    Write,
    /// Written under `#[shared]`.
    Shared,
}

/// A reference to fields, which is the same in every mode.
pub trait Handle: Copy {
    /// The handle as one thread of a parallel loop holds it.
    fn enter<M: Mode>(&self, cx: &M, permission: Permission) -> Self;
}

/// The storage of a field and what may be done to it.
#[derive(Clone, Copy)]
pub(crate) struct Planes {
    /// Also identifies a writable field, since no other view has its storage.
    pub base: *mut u8,
    pub plane: usize,
    pub permission: Permission,
    /// Where this thread's accumulations go, or null if they go to the field itself.
    pub sink: *const Sink<'static>,
}

impl Planes {
    #[inline(always)]
    pub fn writable(&self) -> bool {
        self.permission != Permission::Read
    }

    #[inline(always)]
    pub fn address<S>(&self, offset: usize, cell: isize) -> *mut S {
        planes::address(self.base, self.plane, offset, cell)
    }

    /// Upholds invariant 3. The macro refuses such writes, except to a `&` member of an `Args` struct, so this
    /// mostly folds away.
    #[inline(always)]
    pub fn check_writable(&self) {
        assert!(
            self.writable(),
            "a kernel cannot write to a field that its `Args` struct holds by `&`; make that `&mut`"
        );
    }

    /// # Safety
    /// The leaf at `offset` is an `S`, and `cell` is within the field.
    #[inline(always)]
    pub unsafe fn load<S: Prim>(&self, offset: usize, cell: isize) -> S {
        let address = self.address::<S>(offset, cell);
        // SAFETY: invariant 1 and the caller make the address valid, and invariant 2 rules out a data race.
        unsafe { if self.writable() { relaxed::load(address) } else { address.read() } }
    }

    /// Accumulates into one leaf, through the sink if there is one.
    ///
    /// # Safety
    /// As for [`Planes::load`], and the view is writable.
    #[inline(always)]
    pub unsafe fn update<const OP: u8, S: Prim>(&self, offset: usize, cell: isize, value: S) {
        // SAFETY: passed on to the caller. A sink lives as long as the task whose views point to it.
        unsafe {
            match self.sink.as_ref() {
                Some(sink) => sink.update::<OP, S>(offset, 1, 1, |_| cell as usize, |_| value),
                None => _ = relaxed::update::<OP, S>(self.address(offset, cell), value),
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct View<const N: usize> {
    pub(crate) planes: Planes,
    pub(crate) extents: [i32; N],
    pub(crate) origin: [i32; N],
    pub(crate) name: Option<NonNull<str>>,
    /// The bytes in one element.
    pub(crate) bytes: usize,
}

impl<const N: usize> View<N> {
    /// A view in which no index is valid. At rank 0 one always is, so `locate` also refuses a null base.
    pub(crate) const EMPTY: Self = View {
        planes: Planes { base: ptr::null_mut(), plane: 0, permission: Permission::Read, sink: ptr::null() },
        extents: [0; N],
        origin: [0; N],
        name: None,
        bytes: 0,
    };

    #[inline(always)]
    pub(crate) fn new(raw: Raw<'_, N>, bytes: usize, permission: Permission) -> Self {
        let Raw { base, plane, extents, origin, name, .. } = raw;
        let planes = Planes { base, plane, permission, sink: ptr::null() };
        View { planes, extents, origin, name: name.map(NonNull::from), bytes }
    }

    /// The field's own name, or else what the source calls it.
    pub(crate) fn name(&self, mention: Mention) -> &str {
        // SAFETY: the name belongs to the field, which outlives its views by invariant 1.
        self.name.map_or(mention.1, |name| unsafe { name.as_ref() })
    }

    #[inline(always)]
    pub(crate) fn check_bound(&self) {
        assert!(N > 0 || !self.planes.base.is_null(), "fieldloom bug: a view of no field");
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn out_of_range(self, task: &Task, index: [i32; N], mention: Mention) -> ! {
        let error = out_of_range(Some(self.name(mention)), &index, &self.origin, &self.extents);
        task.fault(mention.0, &error)
    }
}

impl<const N: usize> Handle for View<N> {
    #[inline(always)]
    fn enter<M: Mode>(&self, cx: &M, permission: Permission) -> Self {
        let mut sink = ptr::null();
        if permission != Permission::Read {
            self.planes.check_writable();
            sink = cx.task().sink_for(self.planes.base);
        }
        View { planes: Planes { permission, sink, ..self.planes }, ..*self }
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
        // SAFETY: the `Binder` that made the list keeps its entries, unchanged, until the kernel returns.
        unsafe { self.entries.as_ref() }
    }
}

impl<F: Value> Copy for List<F> {}

impl<F: Value> Clone for List<F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F: Value> Handle for List<F> {
    #[inline(always)]
    fn enter<M: Mode>(&self, _: &M, permission: Permission) -> Self {
        List { permission, ..*self }
    }
}

/// Relaxed atomic access to any primitive, through the atomic integer of its size.
pub(crate) mod relaxed {
    use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

    use crate::value::Prim;

    macro_rules! with_atomic {
        ($s:ty, $address:expr, |$atomic:ident| $body:expr) => {
            with_atomic!($s, $address, $atomic, $body; 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, 8 AtomicU64)
        };
        ($s:ty, $address:expr, $atomic:ident, $body:expr; $($size:literal $type:ident),*) => {
            $(if const { size_of::<$s>() == $size } {
                // SAFETY: the caller vouches for the address, and planes are aligned to their leaf's size.
                let $atomic = unsafe { $type::from_ptr($address.cast()) };
                $body
            } else)* {
                unreachable!("fieldloom bug: a primitive of an unknown size")
            }
        };
    }

    /// # Safety
    /// `address` is a leaf of a field that is alive, and all other access to it meanwhile is atomic.
    #[inline(always)]
    pub unsafe fn load<S: Prim>(address: *mut S) -> S {
        with_atomic!(S, address, |atomic| S::decode(atomic.load(Relaxed) as _))
    }

    /// # Safety
    /// As for [`load`], and the field is writable.
    #[inline(always)]
    pub unsafe fn store<S: Prim>(address: *mut S, value: S) {
        with_atomic!(S, address, |atomic| atomic.store(S::encode(value) as _, Relaxed))
    }

    /// Applies `OP` as a load and a store, for a cell that no other thread should be updating. Returns
    /// whether that overflowed.
    ///
    /// # Safety
    /// As for [`store`].
    #[inline(always)]
    pub unsafe fn update<const OP: u8, S: Prim>(address: *mut S, value: S) -> bool {
        // SAFETY: passed on to the caller.
        unsafe {
            let (result, overflowed) = S::apply::<OP>(load(address), value);
            store(address, result);
            overflowed
        }
    }

    /// Adds in one indivisible step, and returns the old value.
    ///
    /// # Safety
    /// As for [`store`].
    #[inline(always)]
    pub unsafe fn fetch_add<S: Prim>(address: *mut S, value: S) -> S {
        with_atomic!(S, address, |atomic| {
            let old = if S::IS_FLOAT {
                let add = |old| S::encode(S::apply::<{ crate::value::op::ADD }>(S::decode(old), value).0);
                atomic
                    .fetch_update(Relaxed, Relaxed, |old| Some(add(old as _) as _))
                    .unwrap_or_else(|old| old)
            } else {
                atomic.fetch_add(S::encode(value) as _, Relaxed)
            };
            S::decode(old as _)
        })
    }
}
