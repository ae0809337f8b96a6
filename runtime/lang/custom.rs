//! Derivatives that the user decides: `detach`, and `#[func(adjoint = ..)]`.

use super::pass::Pass;
use crate::mode::{Mode, plain};
use crate::value::partials::nothing;
use crate::value::{Element, Prim, V, Value, Zip, op};

/// Returns `value`, as a constant: no derivative flows back through it.
///
/// ```
/// use fieldloom::prelude::*;
///
/// #[func]
/// fn rounded(x: f32) -> f32 {
///     // The value of `x.round()`, with a slope of one.
///     x + detach(x.round() - x)
/// }
///
/// assert_eq!(rounded(2.25), 2.0);
/// ```
#[inline(always)]
pub fn detach<T: Element>(value: T) -> T {
    value
}

#[doc(hidden)]
#[allow(non_camel_case_types)]
pub struct detach<T> {
    types: std::marker::PhantomData<T>,
}

impl<T: Element> detach<T> {
    #[doc(hidden)]
    #[inline(always)]
    pub fn run<M: Mode, P: Pass>(cx: &M, _: P, value: &V<T, M>) -> V<T, M> {
        each_float(value, Detach(cx))
    }
}

/// Something done to each float of a value.
trait OnFloats<M: Mode> {
    fn float<S: Prim>(&mut self, leaf: V<S, M>) -> V<S, M>;
}

#[inline(always)]
fn each_float<T: Value, M: Mode>(value: &V<T, M>, action: impl OnFloats<M>) -> V<T, M> {
    struct Floats<F>(F);
    impl<M: Mode, F: OnFloats<M>> Zip<M, M> for Floats<F> {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, new: &mut V<S, M>, old: &V<S, M>) {
            if const { S::IS_FLOAT } {
                *new = self.0.float(*old);
            }
        }
    }
    let mut new = *value;
    T::zip(&mut new, value, &mut Floats(action));
    new
}

struct Detach<'a, M>(&'a M);
impl<M: Mode> OnFloats<M> for Detach<'_, M> {
    #[inline(always)]
    fn float<S: Prim>(&mut self, leaf: V<S, M>) -> V<S, M> {
        self.0.detach(leaf)
    }
}

/// Clears a flag unless every float is zero.
struct AllZero<'a, M: Mode>(&'a M, &'a mut V<bool, M>);
impl<M: Mode> OnFloats<M> for AllZero<'_, M> {
    #[inline(always)]
    fn float<S: Prim>(&mut self, leaf: V<S, M>) -> V<S, M> {
        let zero = self.0.compare::<{ op::EQ }, S>(leaf, self.0.splat(S::ZERO));
        *self.1 = self.0.op::<{ op::AND }, bool>(*self.1, zero, "");
        leaf
    }
}

/// Tells a survey that a rule, which it does not see, may use the values of these arguments.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn used_by_rule<T: Value, M: Mode>(cx: &M, arguments: &V<T, M>) {
    if const { !M::REPEATS } {
        each_float(arguments, AllZero(cx, &mut cx.splat(true)));
    }
}

/// What a rule returns: an adjoint for each argument.
#[diagnostic::on_unimplemented(
    message = "this adjoint rule must return `{Arguments}`, but it returns `{Self}`",
    note = "for `fn f(a: A, b: B) -> R`, write `#[func] fn g(a: A, b: B, d: R) -> (A, B)`"
)]
pub trait Shares<Arguments: Value>: Value {
    fn shares<M: Mode>(returned: V<Self, M>) -> V<Arguments, M>;
}

#[diagnostic::do_not_recommend]
impl<T: Value> Shares<T> for T {
    #[inline(always)]
    fn shares<M: Mode>(returned: V<T, M>) -> V<T, M> {
        returned
    }
}

#[diagnostic::do_not_recommend]
impl<T: Value> Shares<(T,)> for T {
    #[inline(always)]
    fn shares<M: Mode>(returned: V<T, M>) -> V<(T,), M> {
        V::new((returned,))
    }
}

/// What a rule gave for the adjoint `seed`. As with any pullback, a seed of zero gives no NaN.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn ruled<A: Value, G: Shares<A>, R: Value, M: Mode>(
    cx: &M,
    _arguments: &V<A, M>,
    seed: &V<R, M>,
    returned: V<G, M>,
) -> V<A, M> {
    struct Guard<'a, M: Mode>(&'a M, V<bool, M>);
    impl<M: Mode> OnFloats<M> for Guard<'_, M> {
        #[inline(always)]
        fn float<S: Prim>(&mut self, share: V<S, M>) -> V<S, M> {
            let Guard(cx, unused) = *self;
            cx.select(cx.compare::<{ op::EQ }, S>(share, share), share, cx.select(unused, nothing(cx), share))
        }
    }
    let mut unused = cx.splat(true);
    each_float(seed, AllZero(cx, &mut unused));
    each_float(&G::shares(returned), Guard(cx, unused))
}

/// Calls `function`, with the tangent that agrees with its rule, which is asked for one row of the Jacobian at a time.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn tangent_by_rule<A: Value, R: Value, M: Mode>(
    cx: &M,
    arguments: &V<A, M>,
    function: impl Fn(&M::Plain, &V<A, M::Plain>) -> V<R, M::Plain>,
    rule: impl Fn(&M::Plain, &V<A, M::Plain>, &V<R, M::Plain>) -> V<A, M::Plain>,
) -> V<R, M> {
    /// Makes float number `.1` one and the others zero, and counts them in `.2`.
    struct Unit<'a, M>(&'a M, usize, &'a mut usize);
    impl<M: Mode> OnFloats<M> for Unit<'_, M> {
        #[inline(always)]
        fn float<S: Prim>(&mut self, _: V<S, M>) -> V<S, M> {
            *self.2 += 1;
            self.0.splat(S::of_u64(u64::from(*self.2 == self.1 + 1)))
        }
    }
    struct Dot<'a, M: Mode>(&'a M::Plain, V<f64, M::Plain>);
    impl<M: Mode> Zip<M::Plain, M> for Dot<'_, M> {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, slope: &mut V<S, M::Plain>, argument: &V<S, M>) {
            if const { S::IS_FLOAT } {
                let term = self.0.convert::<false, S, f64>(self.0.times(*slope, M::unpair(*argument)[1]));
                self.1 = self.0.op::<{ op::ADD }, f64>(self.1, term, "");
            }
        }
    }
    /// Sets the tangent of float number `.1`.
    struct Set<'a, M: Mode>(&'a M, usize, V<f64, M::Plain>);
    impl<M: Mode> OnFloats<M> for Set<'_, M> {
        #[inline(always)]
        fn float<S: Prim>(&mut self, leaf: V<S, M>) -> V<S, M> {
            self.1 = self.1.wrapping_sub(1);
            match self.1 {
                usize::MAX => M::pair([M::unpair(leaf)[0], self.0.plain().convert::<false, f64, S>(self.2)]),
                _ => leaf,
            }
        }
    }
    struct Pair;
    impl<M: Mode> Zip<M, M::Plain> for Pair {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, pair: &mut V<S, M>, value: &V<S, M::Plain>) {
            *pair = M::pair([*value; 2]);
        }
    }
    let (inner, values, mut result, mut row) = (cx.plain(), plain(cx, arguments), R::blank(cx), 0);
    R::zip(&mut result, &function(inner, &values), &mut Pair);
    loop {
        let mut rows = 0;
        let seed = each_float(&R::blank(inner), Unit(inner, row, &mut rows));
        if row == rows {
            return result;
        }
        let mut dot = Dot::<M>(inner, inner.splat(0.0));
        A::zip(&mut rule(inner, &values, &seed), arguments, &mut dot);
        result = each_float(&result, Set(cx, row, dot.1));
        row += 1;
    }
}
