//! The types that have arithmetic, and how two of them meet in an operator.

use crate::mode::Mode;
use crate::value::{Element, Matrix, Prim, Quaternion, Scalar, V, Vector};

/// A primitive, or a vector, matrix or quaternion of them: something that operators act on component by component.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no arithmetic",
    note = "operators work on numbers, vectors, matrices and quaternions"
)]
pub trait Num: Element {
    type S: Prim;
    /// The same shape with other components.
    type With<D: Scalar>: Num<S = D>;
    const LEN: usize;
    fn component<M: Mode>(value: &V<Self, M>, k: usize) -> V<Self::S, M>;
    fn component_mut<M: Mode>(value: &mut V<Self, M>, k: usize) -> &mut V<Self::S, M>;
}

impl<T: Prim> Num for T {
    type S = T;
    type With<D: Scalar> = D;
    const LEN: usize = 1;

    #[inline(always)]
    fn component<M: Mode>(value: &V<T, M>, _: usize) -> V<T, M> {
        *value
    }

    #[inline(always)]
    fn component_mut<M: Mode>(value: &mut V<T, M>, _: usize) -> &mut V<T, M> {
        value
    }
}

impl<T: Scalar, const N: usize> Num for Vector<T, N> {
    type S = T;
    type With<D: Scalar> = Vector<D, N>;
    const LEN: usize = N;

    #[inline(always)]
    fn component<M: Mode>(value: &V<Self, M>, k: usize) -> V<T, M> {
        value.items[k]
    }

    #[inline(always)]
    fn component_mut<M: Mode>(value: &mut V<Self, M>, k: usize) -> &mut V<T, M> {
        &mut value.items[k]
    }
}

impl<T: Scalar, const R: usize, const C: usize> Num for Matrix<T, R, C> {
    type S = T;
    type With<D: Scalar> = Matrix<D, R, C>;
    const LEN: usize = R * C;

    #[inline(always)]
    fn component<M: Mode>(value: &V<Self, M>, k: usize) -> V<T, M> {
        value.items.as_flattened()[k]
    }

    #[inline(always)]
    fn component_mut<M: Mode>(value: &mut V<Self, M>, k: usize) -> &mut V<T, M> {
        &mut value.items.as_flattened_mut()[k]
    }
}

impl<T: Scalar> Num for Quaternion<T> {
    type S = T;
    type With<D: Scalar> = Quaternion<D>;
    const LEN: usize = 4;

    #[inline(always)]
    fn component<M: Mode>(value: &V<Self, M>, k: usize) -> V<T, M> {
        *[&value.x, &value.y, &value.z, &value.w][k]
    }

    #[inline(always)]
    fn component_mut<M: Mode>(value: &mut V<Self, M>, k: usize) -> &mut V<T, M> {
        match k {
            0 => &mut value.x,
            1 => &mut value.y,
            2 => &mut value.z,
            _ => &mut value.w,
        }
    }
}

/// Builds a value with component `k` given by an expression.
macro_rules! componentwise {
    ($cx:ident, $t:ty, |$k:ident| $component:expr) => {
        $crate::lang::num::componentwise!($cx, $t, long: false, |$k| $component)
    };
    // LLVM may leave a long operation out of line. It then gets a copy of the context, because the caller's own would
    // have to stay in memory, where none of its constants fold.
    ($cx:ident, $t:ty, long: $long:expr, |$k:ident| $component:expr) => {{
        let copy;
        let $cx = if const { $long || <$t as $crate::lang::num::Num>::LEN > 3 } {
            copy = *$cx;
            &copy
        } else {
            $cx
        };
        $crate::mode::scoped!($cx, $crate::lang::num::componentwise!(inline $cx, $t, |$k| $component))
    }};
    // For what is short only once its operands' shapes are known.
    (inline $cx:ident, $t:ty, |$k:ident| $component:expr) => {{
        let mut out = <$t as $crate::value::Value>::blank($cx);
        $crate::value::unrolled!(<$t as $crate::lang::num::Num>::LEN, |$k| {
            *<$t as $crate::lang::num::Num>::component_mut(&mut out, $k) = $component
        });
        out
    }};
}
pub(crate) use componentwise;

/// Component `k` of a value.
#[inline(always)]
pub(crate) fn part<T: Num, M: Mode>(value: &V<T, M>, k: usize) -> V<T::S, M> {
    T::component(value, k)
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
    /// Both sides are matrices or quaternions, which `/` and `%` refuse: they would not mean what they seem to.
    const MATRICES: bool = false;
    fn left<M: Mode>(a: &V<Self, M>, k: usize) -> V<<Self::Out as Num>::S, M>;
    fn right<M: Mode>(b: &V<B, M>, k: usize) -> V<<Self::Out as Num>::S, M>;
    fn left_mut<M: Mode>(a: &mut V<Self, M>, k: usize) -> &mut V<<Self::Out as Num>::S, M>;
    fn right_mut<M: Mode>(b: &mut V<B, M>, k: usize) -> &mut V<<Self::Out as Num>::S, M>;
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
    /// Whether any term is [negated](Times::negated). Where none is, the test is never compiled.
    const SUBTRACTS: bool = false;
    /// The factors of one term of component `k`.
    fn factors<M: Mode>(
        a: &V<Self, M>,
        b: &V<B, M>,
        k: usize,
        term: usize,
    ) -> [V<<Self::Out as Num>::S, M>; 2];
    fn factors_mut<'a, M: Mode>(
        a: &'a mut V<Self, M>,
        b: &'a mut V<B, M>,
        k: usize,
        term: usize,
    ) -> [&'a mut V<<Self::Out as Num>::S, M>; 2];
    /// Whether that term is subtracted.
    #[inline(always)]
    fn negated(_k: usize, _term: usize) -> bool {
        false
    }
}

/// Where component `k` of a vector or matrix is, or the scalar itself.
#[inline(always)]
pub(super) fn stretched<T: Num>(k: usize) -> usize {
    if T::LEN == 1 { 0 } else { k }
}

macro_rules! meet {
    ($([$($generics:tt)*] $a:ty, $b:ty => $out:ty $(, $matrices:literal)?;)*) => { $(
        impl<$($generics)*> Meet<$b> for $a {
            type Out = $out;
            $(const MATRICES: bool = $matrices;)?

            #[inline(always)]
            fn left<M: Mode>(a: &V<$a, M>, k: usize) -> V<T, M> {
                part(a, stretched::<$a>(k))
            }

            #[inline(always)]
            fn right<M: Mode>(b: &V<$b, M>, k: usize) -> V<T, M> {
                part(b, stretched::<$b>(k))
            }

            #[inline(always)]
            fn left_mut<M: Mode>(a: &mut V<$a, M>, k: usize) -> &mut V<T, M> {
                Num::component_mut(a, stretched::<$a>(k))
            }

            #[inline(always)]
            fn right_mut<M: Mode>(b: &mut V<$b, M>, k: usize) -> &mut V<T, M> {
                Num::component_mut(b, stretched::<$b>(k))
            }
        }
    )* };
}

macro_rules! meet_and_times {
    ($([$($generics:tt)*] $a:ty, $b:ty => $out:ty;)*) => { $(
        meet!([T: Scalar, $($generics)*] $a, $b => $out;);
        times!([$($generics)*] $a, $b => $out, 1, |k, _term| [stretched::<$a>(k), stretched::<$b>(k)];);
    )* };
}

/// Gives a product its factors, from the components of each side that they are.
macro_rules! factors {
    ($b:ty, |$k:ident, $term:ident| $components:expr) => {
        #[inline(always)]
        fn factors<M: Mode>(a: &V<Self, M>, b: &V<$b, M>, $k: usize, $term: usize) -> [V<T, M>; 2] {
            let [left, right] = $components;
            [part(a, left), part(b, right)]
        }

        #[inline(always)]
        fn factors_mut<'a, M: Mode>(
            a: &'a mut V<Self, M>,
            b: &'a mut V<$b, M>,
            $k: usize,
            $term: usize,
        ) -> [&'a mut V<T, M>; 2] {
            let [left, right] = $components;
            [Num::component_mut(a, left), Num::component_mut(b, right)]
        }
    };
}

macro_rules! times {
    ($([$($generics:tt)*] $a:ty, $b:ty => $out:ty, $terms:expr, |$k:ident, $term:ident| $components:expr;)*) => { $(
        impl<T: Scalar, $($generics)*> Times<$b> for $a {
            type Out = $out;
            const TERMS: usize = $terms;

            factors!($b, |$k, $term| $components);
        }
    )* };
}

meet! {
    [T: Prim] T, T => T;
    [T: Scalar, const R: usize, const C: usize] Matrix<T, R, C>, Matrix<T, R, C> => Matrix<T, R, C>, true;
    [T: Scalar] Quaternion<T>, Quaternion<T> => Quaternion<T>, true;
}

meet_and_times! {
    [const N: usize] Vector<T, N>, Vector<T, N> => Vector<T, N>;
    [const N: usize] Vector<T, N>, T => Vector<T, N>;
    [const N: usize] T, Vector<T, N> => Vector<T, N>;
    [const R: usize, const C: usize] Matrix<T, R, C>, T => Matrix<T, R, C>;
    [const R: usize, const C: usize] T, Matrix<T, R, C> => Matrix<T, R, C>;
    [] Quaternion<T>, T => Quaternion<T>;
    [] T, Quaternion<T> => Quaternion<T>;
}

times! {
    [] T, T => T, 1, |_k, _term| [0, 0];
    [const R: usize, const C: usize] Matrix<T, R, C>, Vector<T, C> => Vector<T, R>, C,
        |k, term| [k * C + term, term];
    [const R: usize, const K: usize, const C: usize] Matrix<T, R, K>, Matrix<T, K, C> => Matrix<T, R, C>, K,
        |k, term| [k / C * K + term, term * C + k % C];
}

/// The Hamilton product. Term `term` takes that component of the left side.
impl<T: Scalar> Times<Self> for Quaternion<T> {
    type Out = Self;
    const TERMS: usize = 4;
    const SUBTRACTS: bool = true;

    // With i, j, k and 1 numbered from 0, the product of units `m` and `n` is plus or minus unit `m ^ n ^ 3`.
    factors!(Self, |k, term| [term, k ^ term ^ 3]);

    #[inline(always)]
    fn negated(k: usize, term: usize) -> bool {
        // kj = -i, ik = -j, ji = -k, and each of the three squares to -1.
        matches!((k, term), (0, 2) | (1, 0) | (2, 1) | (3, 0..=2))
    }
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
