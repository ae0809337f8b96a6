//! The CPU's choice of how many iterations to take at once: one, or a register's worth.

use super::task::Task;
use crate::device::Engine;
use crate::mode::sparse::{inner, outer};
use crate::mode::{Dual, Lanes, Mode, One, Sparse, Spill};
use crate::simd::Isa;
#[cfg(target_arch = "x86_64")]
use crate::simd::{Avx2, Avx512};
use crate::value::{Integer, Prim, V};

/// How many iterations the CPU takes at once.
pub trait Width: Copy + Sync {
    type Mode: Mode;
    /// The mode of the stages between parallel loops.
    type Serial: Mode<Plain = One>;
    /// Whether its loops can use sparse fields.
    const SPARSE: bool = false;
    /// Runs `work` with all lanes on and the CPU features enabled.
    fn enter(self, task: &Task, checked: bool, work: impl FnOnce(&Self::Mode));
    fn with_lanes(cx: &Self::Mode, lanes: u32) -> Self::Mode;
    /// The same context, in which strides and origins fold away.
    ///
    /// # Safety
    /// No view that is used with the result is strided, or has an origin other than zero.
    #[inline(always)]
    unsafe fn contiguous(cx: &Self::Mode) -> Self::Mode {
        *cx
    }
    /// The same context, which with `streams` may store past the caches.
    ///
    /// # Safety
    /// This thread then drops a `StreamFence` once it has used the result.
    #[inline(always)]
    unsafe fn streaming(cx: &Self::Mode, _streams: bool) -> Self::Mode {
        *cx
    }
    /// The context of a whole step that starts at `first`, having `moved` that many lanes into its neighbour.
    ///
    /// # Safety
    /// No view that is used with the result is strided, and the step lies within the row that each view's reach was granted for.
    #[inline(always)]
    unsafe fn central(cx: &Self::Mode, _first: isize, _moved: i32) -> Self::Mode {
        *cx
    }
    fn set_iteration(_cx: &mut Self::Mode, _number: u64) {}
    /// `first`, `first + 1` and so on, across the lanes.
    fn count_from<S: Integer>(cx: &Self::Mode, first: S) -> V<S, Self::Mode>;
    /// Reduces the lanes to one value and one tangent. Without a tangent, it gives the value twice.
    fn combine<const OP: u8, S: Prim>(cx: &Self::Mode, value: V<S, Self::Mode>) -> [S; 2];
}

/// One iteration at a time, on any CPU. It also runs `checked`.
#[derive(Clone, Copy)]
pub struct Portable;

impl Width for Portable {
    type Mode = One;
    type Serial = One;

    #[inline(always)]
    fn enter(self, task: &Task, checked: bool, work: impl FnOnce(&One)) {
        // SAFETY: `task` outlives the call, and nothing comes out of it.
        work(&unsafe { One::new(task, checked) });
    }

    #[inline(always)]
    fn with_lanes(cx: &One, _: u32) -> One {
        *cx
    }

    #[inline(always)]
    unsafe fn contiguous(cx: &One) -> One {
        // SAFETY: passed on to the caller.
        unsafe { cx.contiguous() }
    }

    #[inline(always)]
    fn set_iteration(cx: &mut One, number: u64) {
        cx.iteration = number;
    }

    #[inline(always)]
    fn count_from<S: Integer>(_: &One, first: S) -> V<S, One> {
        S::lift(first)
    }

    #[inline(always)]
    fn combine<const OP: u8, S: Prim>(_: &One, value: V<S, One>) -> [S; 2] {
        [S::lower(value); 2]
    }
}

impl<I: Isa> Width for I {
    type Mode = Lanes<I>;
    type Serial = One;

    #[inline(always)]
    fn enter(self, task: &Task, _: bool, work: impl FnOnce(&Lanes<I>)) {
        self.whole_loop(
            #[inline(always)]
            // SAFETY: `task` outlives the call. `Binder` picks no lanes for a launch with a dense field that is too long,
            // and `Sparse` gives them only one block of a sparse one.
            || work(&unsafe { Lanes::new(self, task) }),
        );
    }

    #[inline(always)]
    fn with_lanes(cx: &Lanes<I>, lanes: u32) -> Lanes<I> {
        cx.with_lanes(lanes)
    }

    #[inline(always)]
    unsafe fn streaming(cx: &Lanes<I>, streams: bool) -> Lanes<I> {
        // SAFETY: passed on to the caller.
        unsafe { cx.streaming(streams) }
    }

    #[inline(always)]
    unsafe fn central(cx: &Lanes<I>, first: isize, moved: i32) -> Lanes<I> {
        // SAFETY: passed on to the caller.
        unsafe { cx.central(first, moved) }
    }

    #[inline(always)]
    fn count_from<S: Integer>(cx: &Lanes<I>, first: S) -> V<S, Lanes<I>> {
        cx.linear(first)
    }

    #[inline(always)]
    fn combine<const OP: u8, S: Prim>(cx: &Lanes<I>, value: V<S, Lanes<I>>) -> [S; 2] {
        [cx.combine::<OP, S>(value); 2]
    }
}

impl<W: Width> Width for Dual<W> {
    type Mode = Dual<W::Mode>;
    type Serial = Dual<One>;
    const SPARSE: bool = W::SPARSE;

    #[inline(always)]
    fn enter(self, task: &Task, checked: bool, work: impl FnOnce(&Self::Mode)) {
        self.0.enter(
            task,
            checked,
            #[inline(always)]
            |cx| work(&Dual(*cx)),
        );
    }

    #[inline(always)]
    fn with_lanes(cx: &Self::Mode, lanes: u32) -> Self::Mode {
        Dual(W::with_lanes(&cx.0, lanes))
    }

    #[inline(always)]
    fn set_iteration(cx: &mut Self::Mode, number: u64) {
        W::set_iteration(&mut cx.0, number);
    }

    #[inline(always)]
    fn count_from<S: Integer>(cx: &Self::Mode, first: S) -> V<S, Self::Mode> {
        cx.level(W::count_from(&cx.0, first))
    }

    #[inline(always)]
    fn combine<const OP: u8, S: Prim>(cx: &Self::Mode, dual: V<S, Self::Mode>) -> [S; 2] {
        let [value, tangent] = Self::Mode::unpair(dual);
        [W::combine::<OP, S>(&cx.0, value)[0], W::combine::<OP, S>(&cx.0, tangent)[0]]
    }
}

impl<W: Width<Mode: Spill, Serial = One>> Width for Sparse<W> {
    type Mode = Sparse<W::Mode>;
    /// It asks for each cell, and so finds the sparse ones.
    type Serial = One;
    const SPARSE: bool = true;

    #[inline(always)]
    fn enter(self, task: &Task, checked: bool, work: impl FnOnce(&Self::Mode)) {
        self.0.enter(
            task,
            checked,
            #[inline(always)]
            |cx| work(&Sparse(*cx)),
        );
    }

    #[inline(always)]
    fn with_lanes(cx: &Self::Mode, lanes: u32) -> Self::Mode {
        Sparse(W::with_lanes(&cx.0, lanes))
    }

    #[inline(always)]
    fn set_iteration(cx: &mut Self::Mode, number: u64) {
        W::set_iteration(&mut cx.0, number);
    }

    #[inline(always)]
    fn count_from<S: Integer>(cx: &Self::Mode, first: S) -> V<S, Self::Mode> {
        outer(W::count_from(&cx.0, first))
    }

    #[inline(always)]
    fn combine<const OP: u8, S: Prim>(cx: &Self::Mode, value: V<S, Self::Mode>) -> [S; 2] {
        W::combine::<OP, S>(&cx.0, inner(value))
    }
}

/// The executor that a launch's device picked.
pub enum Backend {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    Gpu,
}

impl Backend {
    #[inline]
    pub(super) fn of(engine: Engine) -> Self {
        match engine {
            #[cfg(target_arch = "x86_64")]
            Engine::Avx2 => Avx2::detect().map_or(Backend::Portable, Backend::Avx2),
            #[cfg(target_arch = "x86_64")]
            Engine::Avx512 => Avx512::detect().map_or(Backend::Portable, Backend::Avx512),
            Engine::Gpu(_) => Backend::Gpu,
            _ => Backend::Portable,
        }
    }
}
