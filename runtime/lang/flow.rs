//! Branches and loops under a mask.
//!
//! Assignments are never masked. Each branch works on its own copies of the variables, and paths meet at a
//! [`Join`]: the end of an `if`, of a loop, of one iteration or of a function. Lanes that arrive there blend
//! their variables into the join's copies, and leave the context. So a variable in a loop runs on without a
//! blend in its dependency chain, and only the copy that is read after the loop pays for the mask.

use super::pass::{Adjoint, Pass, slots};
use super::pullback::chosen;
use crate::gpu::ir::Label;
use crate::mode::staged::{self, each_register, registers};
use crate::mode::{Mode, Site, Splits, plain, scoped};
use crate::value::{Element, Prim, V, Value, Zip, op};

/// A point where lanes that went different ways meet again.
pub struct Join<M> {
    before: M,
    arrived: M,
    /// This join's bit among the [`Splits`].
    bit: Splits,
    /// In a staged program, the scope that ends here.
    scope: Label,
}

impl<M: Mode> Join<M> {
    /// Opens a join that lies inside `depth` others of the same function.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn open(cx: &mut M, depth: u32) -> Self {
        let before = *cx;
        // Joins that are too deep share the last bit and never clear it, which only costs blends.
        let last = Splits::BITS - 1;
        let bit = 1 << if depth < last { depth } else { last };
        if depth < last {
            *cx.splits() &= !bit;
        }
        let arrived = cx.emptied();
        Join {
            before,
            arrived,
            bit,
            scope: if const { M::STAGED } { cx.staged_mut().open_scope() } else { 0 },
        }
    }

    /// [`Join::merge`] for the first lanes to arrive, which have nothing to keep.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn first<T: Value + ?Sized>(&self, cx: &M, kept: &mut V<T, M>, value: &V<T, M>) {
        if const { M::STAGED } { merge_staged(cx, self.scope, kept, value) } else { *kept = *value }
    }

    /// Records `value` as what a variable holds here, for the lanes of `cx`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn merge<T: Value + ?Sized>(&self, cx: &M, kept: &mut V<T, M>, value: &V<T, M>) {
        if const { M::STAGED } {
            merge_staged(cx, self.scope, kept, value);
        } else if *{ *cx }.splits() & self.bit == 0 {
            *kept = *value;
        } else {
            blend(cx, kept, value);
        }
    }

    /// Notes that the lanes of `cx` have arrived.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn arrive(&mut self, cx: &M) {
        if const { M::STAGED } {
            cx.staged().leave(self.scope);
        }
        self.arrived.unite(cx);
        *self.arrived.splits() |= *{ *cx }.splits();
    }

    /// Goes on after the join. If lanes can have `ESCAPED` to an outer one, only those that arrived go on.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn close<const ESCAPED: bool>(&mut self, cx: &mut M) {
        // The last context knows of a split whether or not any lane took it, which keeps the bit a constant.
        *self.arrived.splits() |= *cx.splits() & if ESCAPED { !0 } else { self.bit };
        *cx = if ESCAPED { self.arrived } else { self.before };
        if ESCAPED {
            let split = *cx.splits() & self.bit != 0;
            *cx.splits() |= *self.before.splits();
            if split {
                cx.recount();
            }
        }
    }

    /// A variable's value after the join. If lanes could have split, it counts as varying whether or not
    /// they did, so that its shape is known at compile time.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn settle<T: Value + ?Sized>(&self, kept: &V<T, M>) -> V<T, M> {
        struct Vary<'a, M>(&'a M);
        impl<M: Mode> Zip<M, M> for Vary<'_, M> {
            #[inline(always)]
            fn leaf<S: Prim>(&mut self, a: &mut V<S, M>, b: &V<S, M>) {
                *a = self.0.vary(*b);
            }
        }
        if const { M::STAGED } {
            return settle_staged(&self.before, kept);
        }
        let mut value = *kept;
        if const { M::LANES > 1 } && *{ self.arrived }.splits() & self.bit != 0 {
            T::zip(&mut value, kept, &mut Vary(&self.before));
        }
        value
    }
}

#[inline(never)]
fn merge_staged<T: Value + ?Sized, M: Mode>(cx: &M, scope: Label, kept: &mut V<T, M>, value: &V<T, M>) {
    let (mut recorder, mut values) = (cx.staged().recorder(), registers(value).into_iter());
    each_register(kept, &mut |kept| recorder.merge(scope, kept, values.next().unwrap_or_default()));
}

#[inline(never)]
fn settle_staged<T: Value + ?Sized, M: Mode>(cx: &M, kept: &V<T, M>) -> V<T, M> {
    let (mut recorder, mut value) = (cx.staged().recorder(), *kept);
    each_register(&mut value, &mut |id| *id = recorder.settle(*id));
    value
}

#[inline(never)]
fn carry_staged<const ON: bool, T: Value + ?Sized, M: Mode>(cx: &M, variable: &mut V<T, M>) {
    if cx.staged().is_in_real_loop() {
        let mut recorder = cx.staged().recorder();
        each_register(variable, &mut |id| {
            if ON { recorder.carry_on(*id) } else { *id = recorder.carry(*id) }
        });
    }
}

/// Sets `kept` to `value` in the lanes that are on.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn blend<T: Value + ?Sized, M: Mode>(cx: &M, kept: &mut V<T, M>, value: &V<T, M>) {
    struct Blend<'a, M>(&'a M);
    impl<M: Mode> Zip<M, M> for Blend<'_, M> {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, kept: &mut V<S, M>, value: &V<S, M>) {
            *kept = self.0.blend(*value, *kept);
        }
    }
    scoped!(cx, T::zip(kept, value, &mut Blend(cx)));
}

/// `on` where `condition` holds and `off` elsewhere.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn select<T: Value + ?Sized, M: Mode>(
    cx: &M,
    condition: V<bool, M>,
    on: &V<T, M>,
    off: &V<T, M>,
) -> V<T, M> {
    struct Select<'a, M: Mode>(&'a M, V<bool, M>);
    impl<M: Mode> Zip<M, M> for Select<'_, M> {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, off: &mut V<S, M>, on: &V<S, M>) {
            *off = self.0.select(self.1, *on, *off);
        }
    }
    scoped!(cx, {
        let mut out = *off;
        T::zip(&mut out, on, &mut Select(cx, condition));
        out
    })
}

/// [`select`], as the macro calls it.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn choose<T: Element, M: Mode, P: Pass>(
    cx: &M,
    pass: P,
    condition: &V<bool, M>,
    on: &V<T, M>,
    off: &V<T, M>,
) -> V<T, M> {
    if P::BACK {
        slots!(pass => seed, _condition, first, second);
        let [on, off] = chosen::<T, M>(cx, *condition, &seed.seed(cx));
        first.give(cx, &on);
        second.give(cx, &off);
        return T::blank(cx);
    }
    select(cx, *condition, on, off)
}

/// Marks a variable that the loop about to start assigns.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn carry<T: Value + ?Sized, M: Mode>(cx: &M, variable: &mut V<T, M>) {
    struct Carry<'a, M>(&'a M);
    impl<M: Mode> Zip<M, M> for Carry<'_, M> {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, a: &mut V<S, M>, b: &V<S, M>) {
            *a = self.0.carry(*b);
        }
    }
    if const { M::STAGED } {
        carry_staged::<false, T, M>(cx, variable);
    } else if const { !M::REPEATS } {
        T::zip(variable, &{ *variable }, &mut Carry(cx));
    }
}

/// Marks the same variables again, in the same order, at the end of a pass.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn carry_on<T: Value + ?Sized, M: Mode>(cx: &M, variable: &mut V<T, M>) {
    if const { M::STAGED } {
        carry_staged::<true, T, M>(cx, variable);
    }
}

/// Whether a loop goes round again.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn repeats<M: Mode>(cx: &mut M) -> bool {
    if const { M::STAGED } { cx.staged_mut().repeats() } else { M::REPEATS }
}

/// Whether it pays to compile the passes of an `#[unroll]` loop apart.
#[inline(always)]
pub fn unrolls<M: Mode>(_: &M) -> bool {
    M::REPEATS && !M::STAGED
}

#[diagnostic::on_unimplemented(
    message = "a condition must be a `bool`, but this is `{Self}`",
    note = "compare it, as in `x != 0`"
)]
pub trait Condition: Value {
    fn truth<M: Mode>(value: V<Self, M>) -> V<bool, M>;
}

impl Condition for bool {
    #[inline(always)]
    fn truth<M: Mode>(value: V<bool, M>) -> V<bool, M> {
        value
    }
}

/// Whether a condition is `WHEN`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn condition<const WHEN: bool, C: Condition, M: Mode>(cx: &M, condition: &V<C, M>) -> V<bool, M> {
    let condition = C::truth(*condition);
    if WHEN { condition } else { cx.op::<{ op::NOT }, bool>(condition, condition, "") }
}

/// Moves the lanes where `condition` holds out of `cx`: see [`Mode::take`].
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn take<const TEST_ARM: bool, const TEST_REST: bool, M: Mode>(cx: &mut M, condition: &V<bool, M>) -> M {
    cx.take::<TEST_ARM, TEST_REST>(*condition)
}

/// Faults if any lane is on.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn fail<T: Element, M: Mode>(
    cx: &M,
    site: Site,
    subject: &V<T, M>,
    message: impl Fn(T) -> String + Send + Sync + 'static,
) {
    cx.fault_if(cx.splat(true), subject, site, message);
}

/// Calls `print` for each lane that is on.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn print<T: Element, M: Mode>(
    cx: &M,
    _: Site,
    subject: &V<T, M>,
    print: impl Fn(T) + Send + Sync + 'static,
) {
    match cx.task().is_quiet() {
        true => {}
        false if const { M::STAGED } => staged::print(cx.plain(), &plain(cx, subject), print),
        false => cx.for_each_lane(subject, print),
    }
}

/// Has rustc check the patterns of a `match` against the type of `subject`. Nothing runs.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn check_patterns<T: Value + ?Sized, M: Mode>(_subject: &V<T, M>, _patterns: fn(&T)) {}

/// Runs the passes of an `#[unroll]` loop that has at most `$count` iterations. A pass says whether there is
/// another. The count may be generic, so it is taken bit by bit, and rustc compiles only the bits that are set.
#[doc(hidden)]
#[macro_export]
macro_rules! __unroll {
    ($count:expr, $pass:ident, $unrolls:ident) => {
        let mut more = true;
        if $unrolls {
            $crate::__unroll!($count, $pass, more; 0 once, 1 x2, 2 x4, 3 x8, 4 x16, 5 x32, 6 x64, 7 x128);
        }
        while more && $pass() {}
    };
    ($count:expr, $pass:ident, $more:ident; $($bit:literal $times:ident),*) => { $(
        if const { $crate::__private::passes::has_bit($count, $bit) } {
            $more = $more && $crate::__private::passes::$times(&mut $pass);
        }
    )* };
}

pub mod passes {
    pub const fn has_bit(count: i128, bit: u32) -> bool {
        0 < count && count < 256 && count >> bit & 1 == 1
    }

    /// Lets the closure carry an attribute, which only an argument can.
    #[inline(always)]
    pub fn pass<F: FnMut() -> bool>(pass: F) -> F {
        pass
    }

    #[inline(always)]
    pub fn once(pass: &mut impl FnMut() -> bool) -> bool {
        pass()
    }

    macro_rules! doubled {
        ($($name:ident $half:ident),*) => { $(
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub fn $name(pass: &mut impl FnMut() -> bool) -> bool {
                let first = $half(pass);
                first && $half(pass)
            }
        )* };
    }
    doubled!(x2 once, x4 x2, x8 x4, x16 x8, x32 x16, x64 x32, x128 x64);
}
