//! The ways to run one generic body: one iteration at a time, many on SIMD lanes, symbolically, or to
//! write a program for a GPU.
//!
//! A mode's type says what a register is. A mode's value, always called `cx`, says which lanes are on.
//!
//! 1. Arithmetic runs in all lanes and never traps. Only lanes that are on load, store or fault.
//! 2. A variable is right only in the lanes that are on. Control flow makes that true again wherever
//!    paths meet; see `lang::flow`.

mod census;
mod dual;
mod handle;
mod journal;
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
mod lanes;
mod one;
mod permission;
mod reach;
pub(crate) mod relaxed;
pub(crate) mod sparse;
pub(crate) mod staged;
mod survey;
mod symbol;
mod view;

use crate::field::Span;
use crate::gpu::ir::Id;
use crate::launch::Task;
use crate::value::{Element, Prim, V, op};
pub(crate) use census::{Census, Description};
pub use dual::{Dual, constant_in, plain};
pub use handle::{Axes, Handle, List, Rebinder};
pub(crate) use journal::Journal;
pub(crate) use lanes::each_bit;
pub use lanes::{Lanes, OnLanes};
pub use one::One;
pub use permission::Permission;
pub(crate) use permission::Planes;
pub(crate) use reach::Reach;
pub use sparse::{Sparse, Spill};
pub use staged::Staged;
pub use survey::Survey;
pub(crate) use survey::{Access, Findings, Region, Use};
pub(crate) use symbol::Symbol;
pub use view::View;
pub(crate) use view::{Anatomy, Limits};

/// Where something is in the user's source: `file:line`.
pub type Site = &'static str;

/// Where a field or array is indexed, and what the source calls it there. It is one pointer, because a
/// struct that a cold call takes by value gets built in the hot loop.
pub type Mention = &'static (Site, &'static str);

/// One bit for each join that is open, by nesting depth. A bit is set once lanes have gone different ways
/// since that join was opened; until then, arriving there is a plain assignment.
pub type Splits = u64;

/// Words a fault. A GPU keeps it until the fault comes back.
pub trait Message<T>: Fn(T) -> String + Send + Sync + 'static {}
impl<T, F: Fn(T) -> String + Send + Sync + 'static> Message<T> for F {}

pub trait Mode: Copy {
    type Reg<S: Prim>: Copy;
    /// A cell of a field, or part of one, whose index has been checked.
    type Cell: Copy;
    /// The mode without tangents.
    type Plain: Mode;
    const LANES: usize;
    /// Whether floats have tangents.
    const DUAL: bool = false;
    /// Whether a loop runs more than once.
    const REPEATS: bool = true;
    /// Whether the mode is `Staged`, with tangents or without. Only such a mode has the next three methods.
    const STAGED: bool = false;

    fn staged(&self) -> &Staged {
        unreachable!("fieldloom bug: a mode is not staged")
    }
    fn staged_mut(&mut self) -> &mut Staged {
        unreachable!("fieldloom bug: a mode is not staged")
    }
    fn registers<S: Prim>(_leaf: &mut V<S, Self>, _visit: &mut dyn FnMut(&mut Id)) {}
    /// A value and a tangent that may differ in the next launch.
    #[inline(always)]
    fn parameter<S: Prim>(&self, parts: [S; 2]) -> V<S, Self> {
        self.splat_pair(parts)
    }
    /// Notes that a loop can reach a view.
    #[inline(always)]
    fn admit<const N: usize>(&self, _view: &View<N>) {}
    /// The origin and the extent of an axis.
    #[inline(always)]
    fn bounds<const N: usize>(&self, view: &View<N>, axis: usize, span: Span) -> [V<i32, Self>; 2] {
        let [origin, extent] = view.span(axis, span);
        [self.splat(origin), self.splat(extent)]
    }

    fn plain(&self) -> &Self::Plain;
    /// A number from its value and its tangent, which a plain mode drops.
    fn pair<S: Prim>(parts: [V<S, Self::Plain>; 2]) -> V<S, Self>;
    /// The reverse. What is not a tangent is the value again.
    fn unpair<S: Prim>(number: V<S, Self>) -> [V<S, Self::Plain>; 2];
    /// Gives every lane a value and a tangent.
    #[inline(always)]
    fn splat_pair<S: Prim>(&self, [value, _]: [S; 2]) -> V<S, Self> {
        self.splat(value)
    }
    /// The same float with no derivative.
    #[inline(always)]
    fn detach<S: Prim>(&self, value: V<S, Self>) -> V<S, Self> {
        value
    }

    /// Runs one operation with the mode's CPU features on.
    #[inline(always)]
    fn op_scope<R>(&self, f: impl FnOnce() -> R) -> R {
        f()
    }
    /// Runs the body of a `#[func]`, leaving it to LLVM whether to inline.
    #[inline]
    fn body_scope<R>(&self, f: impl FnOnce() -> R) -> R {
        f()
    }
    /// Runs code that is compiled once and never inlined, with the mode's CPU features on.
    #[inline(never)]
    fn apart<R>(&self, f: impl FnOnce() -> R) -> R {
        f()
    }
    /// Notes that this context is that of a `#[func]` which has just been called.
    #[inline(always)]
    fn enter_func(&mut self, _site: Site) {}
    fn task(&self) -> &Task<'_>;

    /// The context for an access whose cells another has asked for already.
    #[inline(always)]
    fn trailing(&self) -> Self {
        *self
    }
    /// Whether integer overflow is a fault.
    #[inline(always)]
    fn checked(&self) -> bool {
        false
    }
    /// Whether each use of a cell may have to be reported. It is wherever overflow is checked.
    #[inline(always)]
    fn watched(&self) -> bool {
        false
    }
    /// The same context, in which LLVM knows that neither is so.
    #[inline(always)]
    fn unwatched(&self) -> Self {
        *self
    }

    fn splat<S: Prim>(&self, value: S) -> V<S, Self>;
    /// The value, if it is known to be the same in all lanes.
    fn uniform<S: Prim>(&self, value: V<S, Self>) -> Option<S>;
    fn op<const OP: u8, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>, site: Site) -> V<S, Self>;
    /// `a * b + c` for floats.
    fn fuse<const EXACT: bool, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>, c: V<S, Self>) -> V<S, Self>;
    /// The product of the chain rule: zero if either float is, even where the other is infinite or NaN.
    #[inline(always)]
    fn times<S: Prim>(&self, a: V<S, Self>, b: V<S, Self>) -> V<S, Self> {
        let zero = self.splat(S::ZERO);
        let (left, right) = (self.compare::<{ op::EQ }, S>(a, zero), self.compare::<{ op::EQ }, S>(b, zero));
        self.select(self.op::<{ op::OR }, bool>(left, right, ""), zero, self.op::<{ op::MUL }, S>(a, b, ""))
    }
    fn compare<const OP: u8, S: Prim>(&self, a: V<S, Self>, b: V<S, Self>) -> V<bool, Self>;
    /// Rust's `as`, or with `BITS` the same bits as a type of the same size.
    fn convert<const BITS: bool, S: Prim, D: Prim>(&self, value: V<S, Self>) -> V<D, Self>;
    fn select<S: Prim>(&self, condition: V<bool, Self>, on: V<S, Self>, off: V<S, Self>) -> V<S, Self>;
    /// Calls `f` for each value below `count` that `index` may have, with the lanes that have it.
    fn for_each_value(&self, index: V<i32, Self>, count: usize, f: impl FnMut(usize, V<bool, Self>));
    /// The entry of a list of `count` fields that `index` names. The index has been checked.
    fn list_entry(&self, index: V<i32, Self>, count: usize, mention: Mention) -> usize;

    /// False once every lane has left.
    fn alive(&self) -> bool;
    fn splits(&mut self) -> &mut Splits;
    /// Moves the lanes where `condition` holds into the result. Without `TEST_ARM` or `TEST_REST`, that side
    /// may stay alive with no lane on, which is cheaper than a test for a few harmless operations.
    fn take<const TEST_ARM: bool, const TEST_REST: bool>(&mut self, condition: V<bool, Self>) -> Self;
    /// The same context with no lane on.
    fn emptied(&self) -> Self;
    /// Turns on the lanes of `other` too.
    fn unite(&mut self, other: &Self);
    /// Makes [`Mode::alive`] exact.
    fn recount(&mut self) {}
    /// `new` in the lanes that are on, and `old` in the others.
    fn blend<S: Prim>(&self, new: V<S, Self>, old: V<S, Self>) -> V<S, Self>;
    /// Forgets that a value is the same in all lanes.
    #[inline(always)]
    fn vary<S: Prim>(&self, value: V<S, Self>) -> V<S, Self> {
        value
    }
    /// The value of a variable that a loop assigns, as the loop starts.
    #[inline(always)]
    fn carry<S: Prim>(&self, value: V<S, Self>) -> V<S, Self> {
        value
    }
    /// Notes that a loop with this many iterations, if known, encloses what follows in this context.
    #[inline(always)]
    fn repeat(&mut self, _times: Option<u64>) {}

    /// A point in the journal, to which the fields can be taken back.
    #[inline(always)]
    fn mark(&self) -> V<u32, Self> {
        self.splat(self.task().trace().journal.mark())
    }
    /// Undoes the writes since a mark.
    #[inline(always)]
    fn rewind(&self, mark: V<u32, Self>) {
        if const { Self::REPEATS } {
            self.task()
                .trace()
                .journal
                .rewind(self.uniform(mark).expect("fieldloom bug: a mark that varies"));
        }
    }

    /// Faults if `bad` holds in a lane that is on, with a message about that lane's `subject`.
    fn fault_if<T: Element>(
        &self,
        bad: V<bool, Self>,
        subject: &V<T, Self>,
        site: Site,
        message: impl Message<T>,
    );
    /// Calls `f` with the value of each lane that is on.
    fn for_each_lane<T: Element>(&self, value: &V<T, Self>, f: impl FnMut(T));

    /// Checks an index against a field's bounds.
    fn locate<const N: usize>(
        &self,
        view: &View<N>,
        index: &[V<i32, Self>; N],
        mention: Mention,
    ) -> Self::Cell;
    /// The part of `cell` that starts `offset` bytes into it.
    fn member(&self, cell: Self::Cell, offset: usize) -> Self::Cell;
    /// Item `index` of a `cell` that holds `count` items of `size` bytes. The index has been checked.
    fn item(&self, cell: Self::Cell, index: V<i32, Self>, count: usize, size: usize) -> Self::Cell;

    /// Whether a cell of an adjoint is in a gradient. If the field has none, it must not be used.
    fn is_gradient(&self, cell: &Self::Cell) -> bool;

    /// # Safety
    /// `cell` holds a `T`. That goes for the next four methods too.
    unsafe fn load<T: Element>(&self, cell: &Self::Cell) -> V<T, Self>;
    /// Loads a cell and leaves zero there. Of lanes that share a cell, only the last finds its value.
    ///
    /// # Safety
    /// As for [`Mode::load`].
    #[inline(always)]
    unsafe fn take_cell<T: Element>(&self, cell: &Self::Cell) -> V<T, Self> {
        // SAFETY: passed on to the caller.
        unsafe {
            let value = self.load(cell);
            self.store(cell, &T::blank(self));
            value
        }
    }
    /// # Safety
    /// As for [`Mode::load`].
    unsafe fn store<T: Element>(&self, cell: &Self::Cell, value: &V<T, Self>);
    /// Combines `value` into the cell with `ADD`, `SUB`, `MIN` or `MAX`, through the cell's sink if it has one.
    ///
    /// # Safety
    /// As for [`Mode::load`].
    unsafe fn update<const OP: u8, T: Element>(&self, cell: &Self::Cell, value: &V<T, Self>);
    /// # Safety
    /// As for [`Mode::load`].
    unsafe fn fetch_add<S: Prim>(&self, cell: &Self::Cell, value: V<S, Self>) -> V<S, Self>;
}

/// Whether `MIN` or `MAX` into a cell that holds `old` keeps `new`. In a tie it does not.
#[inline(always)]
pub(crate) fn replaces<const OP: u8, S: Prim, M: Mode>(cx: &M, old: V<S, M>, new: V<S, M>) -> V<bool, M> {
    let stays = cx.compare::<{ op::EQ }, S>(cx.op::<OP, S>(old, new, ""), old);
    cx.op::<{ op::NOT }, bool>(stays, stays, "")
}

/// The items of [`Mode`] that are the same for every mode without tangents.
macro_rules! no_tangents {
    () => {
        type Plain = Self;

        #[inline(always)]
        fn plain(&self) -> &Self {
            self
        }

        #[inline(always)]
        fn pair<S: Prim>([value, _]: [V<S, Self>; 2]) -> V<S, Self> {
            value
        }

        #[inline(always)]
        fn unpair<S: Prim>(value: V<S, Self>) -> [V<S, Self>; 2] {
            [value, value]
        }
    };
}
use no_tangents;

/// Runs an expression as one operation of the mode: see [`Mode::op_scope`].
macro_rules! scoped {
    ($cx:expr, $body:expr) => {
        $cx.op_scope(
            #[inline(always)]
            move || $body,
        )
    };
}
pub(crate) use scoped;
