//! The types that have arithmetic, and how two of them meet in an operator.

use crate::mode::Mode;
use crate::value::{Element, Matrix, Prim, Scalar, V, Vector, filled};

/// A primitive, or a vector or matrix of them: something that operators act on component by component.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no arithmetic",
    note = "operators work on numbers, vectors and matrices"
)]
pub trait Num: Element {
    type S: Prim;
    /// The same shape with other components.
    type With<D: Scalar>: Num<S = D>;
    const LEN: usize;
    fn components<M: Mode>(value: &V<Self, M>) -> &[V<Self::S, M>];
    fn components_mut<M: Mode>(value: &mut V<Self, M>) -> &mut [V<Self::S, M>];
    fn splat<M: Mode>(component: V<Self::S, M>) -> V<Self, M>;
}

impl<T: Prim> Num for T {
    type S = T;
    type With<D: Scalar> = D;
    const LEN: usize = 1;

    #[inline(always)]
    fn components<M: Mode>(value: &V<T, M>) -> &[V<T, M>] {
        std::slice::from_ref(value)
    }

    #[inline(always)]
    fn components_mut<M: Mode>(value: &mut V<T, M>) -> &mut [V<T, M>] {
        std::slice::from_mut(value)
    }

    #[inline(always)]
    fn splat<M: Mode>(component: V<T, M>) -> V<T, M> {
        component
    }
}

impl<T: Scalar, const N: usize> Num for Vector<T, N> {
    type S = T;
    type With<D: Scalar> = Vector<D, N>;
    const LEN: usize = N;

    #[inline(always)]
    fn components<M: Mode>(value: &V<Self, M>) -> &[V<T, M>] {
        &value.items
    }

    #[inline(always)]
    fn components_mut<M: Mode>(value: &mut V<Self, M>) -> &mut [V<T, M>] {
        &mut value.items
    }

    #[inline(always)]
    fn splat<M: Mode>(component: V<T, M>) -> V<Self, M> {
        V::new(Vector { items: filled(component) })
    }
}

impl<T: Scalar, const R: usize, const C: usize> Num for Matrix<T, R, C> {
    type S = T;
    type With<D: Scalar> = Matrix<D, R, C>;
    const LEN: usize = R * C;

    #[inline(always)]
    fn components<M: Mode>(value: &V<Self, M>) -> &[V<T, M>] {
        value.items.as_flattened()
    }

    #[inline(always)]
    fn components_mut<M: Mode>(value: &mut V<Self, M>) -> &mut [V<T, M>] {
        value.items.as_flattened_mut()
    }

    #[inline(always)]
    fn splat<M: Mode>(component: V<T, M>) -> V<Self, M> {
        V::new(Matrix { items: filled(filled(component)) })
    }
}

/// Builds a value with component `k` given by an expression.
macro_rules! componentwise {
    ($cx:ident, $t:ty, |$k:ident| $component:expr) => {
        $crate::mode::scoped!($cx, {
            let mut out = <$t as $crate::value::Value>::blank($cx);
            $crate::value::unrolled!(<$t as $crate::lang::num::Num>::LEN, |$k| {
                <$t as $crate::lang::num::Num>::components_mut(&mut out)[$k] = $component
            });
            out
        })
    };
}
pub(crate) use componentwise;

/// Component `k` of a value.
#[inline(always)]
pub(crate) fn part<T: Num, M: Mode>(value: &V<T, M>, k: usize) -> V<T::S, M> {
    T::components(value)[k]
}

/// How the operands of an operator meet: a scalar stands for each component of the other side.
#[diagnostic::on_unimplemented(
    message = "cannot combine `{Self}` with `{B}`",
    label = "nothing converts by itself",
    note = "write `as` on a number or `.cast::<T>()` on a vector; shapes must match, or one side be a scalar",
    note = "a struct has no operators in a kernel; give it a named method in a `#[func] impl`"
)]
pub trait Meet<B: Element>: Element {
    type Out: Num;
    /// Both sides are matrices, which `/` and `%` refuse: they would not mean what they seem to.
    const MATRICES: bool = false;
    fn left<M: Mode>(a: &V<Self, M>, k: usize) -> V<<Self::Out as Num>::S, M>;
    fn right<M: Mode>(b: &V<B, M>, k: usize) -> V<<Self::Out as Num>::S, M>;
}

/// The same for `*`, which is the matrix product where a matrix meets a vector or a matrix.
#[diagnostic::on_unimplemented(
    message = "cannot multiply `{Self}` by `{B}`",
    label = "nothing converts by itself",
    note = "write `as` on a number or `.cast::<T>()` on a vector; shapes must fit, or one side be a scalar"
)]
pub trait Times<B: Element>: Element {
    type Out: Num<S: Scalar>;
    /// Each component of the result is the sum of this many products.
    const TERMS: usize = 1;
    /// The factors of one term of component `k`.
    fn factors<M: Mode>(
        a: &V<Self, M>,
        b: &V<B, M>,
        k: usize,
        term: usize,
    ) -> [V<<Self::Out as Num>::S, M>; 2];
}

/// Component `k` of a vector or matrix, or the scalar itself.
#[inline(always)]
fn stretched<T: Num, M: Mode>(value: &V<T, M>, k: usize) -> V<T::S, M> {
    part(value, if T::LEN == 1 { 0 } else { k })
}

macro_rules! meet {
    ($([$($generics:tt)*] $a:ty, $b:ty => $out:ty $(, $matrices:literal)?;)*) => { $(
        impl<$($generics)*> Meet<$b> for $a {
            type Out = $out;
            $(const MATRICES: bool = $matrices;)?

            #[inline(always)]
            fn left<M: Mode>(a: &V<$a, M>, k: usize) -> V<T, M> {
                stretched(a, k)
            }

            #[inline(always)]
            fn right<M: Mode>(b: &V<$b, M>, k: usize) -> V<T, M> {
                stretched(b, k)
            }
        }
    )* };
}

macro_rules! meet_and_times {
    ($([$($generics:tt)*] $a:ty, $b:ty => $out:ty;)*) => { $(
        meet!([T: Scalar, $($generics)*] $a, $b => $out;);
        times!([$($generics)*] $a, $b => $out, 1, |a, b, k, _term| [stretched(a, k), stretched(b, k)];);
    )* };
}

macro_rules! times {
    ($([$($generics:tt)*] $a:ty, $b:ty => $out:ty, $terms:expr, |$x:ident, $y:ident, $k:ident, $term:ident| $factors:expr;)*) => { $(
        impl<T: Scalar, $($generics)*> Times<$b> for $a {
            type Out = $out;
            const TERMS: usize = $terms;

            #[inline(always)]
            fn factors<M: Mode>($x: &V<$a, M>, $y: &V<$b, M>, $k: usize, $term: usize) -> [V<T, M>; 2] {
                $factors
            }
        }
    )* };
}

meet! {
    [T: Prim] T, T => T;
    [T: Scalar, const R: usize, const C: usize] Matrix<T, R, C>, Matrix<T, R, C> => Matrix<T, R, C>, true;
}

meet_and_times! {
    [const N: usize] Vector<T, N>, Vector<T, N> => Vector<T, N>;
    [const N: usize] Vector<T, N>, T => Vector<T, N>;
    [const N: usize] T, Vector<T, N> => Vector<T, N>;
    [const R: usize, const C: usize] Matrix<T, R, C>, T => Matrix<T, R, C>;
    [const R: usize, const C: usize] T, Matrix<T, R, C> => Matrix<T, R, C>;
}

times! {
    [] T, T => T, 1, |a, b, _k, _term| [*a, *b];
    [const R: usize, const C: usize] Matrix<T, R, C>, Vector<T, C> => Vector<T, R>, C,
        |m, v, k, term| [m.items[k][term], v.items[term]];
    [const R: usize, const K: usize, const C: usize] Matrix<T, R, K>, Matrix<T, K, C> => Matrix<T, R, C>, K,
        |a, b, k, term| [a.items[k / C][term], b.items[term][k % C]];
}

/// Whether `test` holds for every component.
macro_rules! for_all {
    ($cx:ident, $count:expr, |$k:ident| $test:expr) => {{
        let mut all = $cx.splat(true);
        $crate::value::unrolled!($count, |$k| {
            all = $cx.op::<{ $crate::value::op::AND }, bool>(all, $test, "")
        });
        all
    }};
}
pub(crate) use for_all;
