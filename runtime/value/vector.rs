//! The vector and matrix types: their members, indexing and printing. Their arithmetic is in `math`.

use std::fmt;
use std::ops::{Deref, DerefMut, Index, IndexMut};

use super::{Element, Outline, Part, Scalar, V, Value, Zip, filled, unrolled};
use crate::mode::{Mode, One};

/// A short vector, on the host and in kernels.
///
/// Operators and the scalar methods act on each component, with a vector or a scalar on either side.
/// Components are `.x`, `.y`, `.z` and `.w`, or `v[k]`.
///
/// ```
/// use fieldloom::prelude::*;
///
/// let v: Vec2 = vec2(3.0, -4.0);
/// assert_eq!(v.norm(), 5.0);
/// assert_eq!((2.0 * v).abs() + 1.0, vec2(7.0, 9.0));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Vector<T, const N: usize> {
    pub(crate) items: [T; N],
}

/// A small matrix of `R` rows and `C` columns, on the host and in kernels.
///
/// `*` is the matrix product, with a vector or a matrix. An entry is `m[[row, column]]`.
///
/// ```
/// use fieldloom::prelude::*;
///
/// let m = Mat2::from_rows([[0.0, -1.0], [1.0, 0.0]]);
/// assert_eq!(m * vec2(1.0, 0.0), vec2(0.0, 1.0));
/// assert_eq!(m * m.transpose(), Mat2::IDENTITY);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Matrix<T, const R: usize, const C: usize> {
    pub(crate) items: [[T; C]; R],
}

/// An index into a field of rank `N`.
pub type Coord<const N: usize> = Vector<i32, N>;

macro_rules! aliases {
    ($($t:ty: $($vector:ident $matrix:ident $n:literal),*;)*) => { $($(
        #[doc = concat!("A vector of ", $n, " `", stringify!($t), "`s.")]
        pub type $vector = Vector<$t, $n>;
        #[doc = concat!("A ", $n, "×", $n, " matrix of `", stringify!($t), "`.")]
        pub type $matrix = Matrix<$t, $n, $n>;
    )*)* };
}
aliases! {
    f32: Vec2 Mat2 2, Vec3 Mat3 3, Vec4 Mat4 4;
    f64: DVec2 DMat2 2, DVec3 DMat3 3, DVec4 DMat4 4;
    i32: IVec2 IMat2 2, IVec3 IMat3 3, IVec4 IMat4 4;
    u32: UVec2 UMat2 2, UVec3 UMat3 3, UVec4 UMat4 4;
}

// SAFETY: each component is walked once.
unsafe impl<T: Scalar, const N: usize> Value for Vector<T, N> {
    type Repr<M: Mode> = Vector<V<T, M>, N>;

    #[inline(always)]
    fn blank<M: Mode>(cx: &M) -> V<Self, M> {
        V::new(Vector { items: filled(T::blank(cx)) })
    }

    #[inline(always)]
    fn zip<A: Mode, B: Mode>(a: &mut V<Self, A>, b: &V<Self, B>, visitor: &mut impl Zip<A, B>) {
        unrolled!(N, |k| { visitor.leaf(&mut a.items[k], &b.items[k]) });
    }
}

impl<T: Scalar, const N: usize> Element for Vector<T, N> {
    const ZERO: Self = Vector { items: [T::ZERO; N] };

    #[inline(always)]
    fn lift(value: Self) -> V<Self, One> {
        V::new(Vector { items: *Element::lift(value.items) })
    }

    #[inline(always)]
    fn lower(value: V<Self, One>) -> Self {
        Vector { items: Element::lower(V::new(value.items)) }
    }

    fn outline() -> Outline {
        let name = |k: usize| if N <= 4 { [".x", ".y", ".z", ".w"][k].to_owned() } else { format!("[{k}]") };
        let parts = (0..N).map(|k| Part::of::<Self, T>(name(k), |v| &v.items[k])).collect();
        Outline::Array { shape: vec![N], item: T::outline, parts }
    }
}

// SAFETY: each component is walked once.
unsafe impl<T: Scalar, const R: usize, const C: usize> Value for Matrix<T, R, C> {
    type Repr<M: Mode> = Matrix<V<T, M>, R, C>;

    #[inline(always)]
    fn blank<M: Mode>(cx: &M) -> V<Self, M> {
        V::new(Matrix { items: filled(filled(T::blank(cx))) })
    }

    #[inline(always)]
    fn zip<A: Mode, B: Mode>(a: &mut V<Self, A>, b: &V<Self, B>, visitor: &mut impl Zip<A, B>) {
        unrolled!(R, |r| { unrolled!(C, |c| { visitor.leaf(&mut a.items[r][c], &b.items[r][c]) }) });
    }
}

impl<T: Scalar, const R: usize, const C: usize> Element for Matrix<T, R, C> {
    const ZERO: Self = Matrix { items: [[T::ZERO; C]; R] };

    #[inline(always)]
    fn lift(value: Self) -> V<Self, One> {
        V::new(Matrix { items: value.items.map(|row| *Element::lift(row)) })
    }

    #[inline(always)]
    fn lower(value: V<Self, One>) -> Self {
        Matrix { items: value.items.map(|row| Element::lower(V::new(row))) }
    }

    fn outline() -> Outline {
        let entry = |r: usize, c: usize| Part::of::<Self, T>(format!("[[{r}, {c}]]"), |m| &m.items[r][c]);
        let parts = (0..R * C).map(|k| entry(k / C, k % C)).collect();
        Outline::Array { shape: vec![R, C], item: T::outline, parts }
    }
}

macro_rules! members {
    ($($name:ident $n:literal: $($member:ident)*;)*) => { $(
        #[doc(hidden)]
        #[repr(C)]
        pub struct $name<T> {
            $(pub $member: T,)*
        }

        impl<T> Deref for Vector<T, $n> {
            type Target = $name<T>;
            #[inline(always)]
            fn deref(&self) -> &$name<T> {
                // SAFETY: a `repr(C)` struct of `$n` members of one type has the layout of an array of them.
                unsafe { &*std::ptr::from_ref(self).cast() }
            }
        }

        impl<T> DerefMut for Vector<T, $n> {
            #[inline(always)]
            fn deref_mut(&mut self) -> &mut $name<T> {
                // SAFETY: as in `deref`.
                unsafe { &mut *std::ptr::from_mut(self).cast() }
            }
        }
    )* };
}
members!(OnlyX 1: x; Xy 2: x y; Xyz 3: x y z; Xyzw 4: x y z w;);

impl<T, const N: usize> Index<usize> for Vector<T, N> {
    type Output = T;
    #[inline]
    fn index(&self, k: usize) -> &T {
        &self.items[k]
    }
}

impl<T, const N: usize> IndexMut<usize> for Vector<T, N> {
    #[inline]
    fn index_mut(&mut self, k: usize) -> &mut T {
        &mut self.items[k]
    }
}

impl<T, const R: usize, const C: usize> Index<[usize; 2]> for Matrix<T, R, C> {
    type Output = T;
    #[inline]
    fn index(&self, [row, column]: [usize; 2]) -> &T {
        &self.items[row][column]
    }
}

impl<T, const R: usize, const C: usize> IndexMut<[usize; 2]> for Matrix<T, R, C> {
    #[inline]
    fn index_mut(&mut self, [row, column]: [usize; 2]) -> &mut T {
        &mut self.items[row][column]
    }
}

impl<T, const N: usize> From<[T; N]> for Vector<T, N> {
    #[inline]
    fn from(items: [T; N]) -> Self {
        Vector { items }
    }
}

impl<T, const N: usize> From<Vector<T, N>> for [T; N] {
    #[inline]
    fn from(vector: Vector<T, N>) -> Self {
        vector.items
    }
}

/// Each inner array is a row.
impl<T, const R: usize, const C: usize> From<[[T; C]; R]> for Matrix<T, R, C> {
    #[inline]
    fn from(items: [[T; C]; R]) -> Self {
        Matrix { items }
    }
}

/// Each inner array is a row.
impl<T, const R: usize, const C: usize> From<Matrix<T, R, C>> for [[T; C]; R] {
    #[inline]
    fn from(matrix: Matrix<T, R, C>) -> Self {
        matrix.items
    }
}

impl<T: Scalar, const N: usize> Default for Vector<T, N> {
    fn default() -> Self {
        Element::ZERO
    }
}

impl<T: Scalar, const R: usize, const C: usize> Default for Matrix<T, R, C> {
    fn default() -> Self {
        Element::ZERO
    }
}

impl<T: fmt::Debug, const N: usize> fmt::Debug for Vector<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.items.fmt(f)
    }
}

impl<T: fmt::Debug, const R: usize, const C: usize> fmt::Debug for Matrix<T, R, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.items.fmt(f)
    }
}

impl<T: fmt::Display, const N: usize> fmt::Display for Vector<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[")?;
        for (k, item) in self.items.iter().enumerate() {
            f.write_str(if k == 0 { "" } else { ", " })?;
            item.fmt(f)?;
        }
        f.write_str("]")
    }
}

impl<T: fmt::Display + Copy, const R: usize, const C: usize> fmt::Display for Matrix<T, R, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Vector::from(self.items.map(Vector::from)).fmt(f)
    }
}
