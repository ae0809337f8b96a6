//! Conversions to and from `mint`'s types, through which glam, nalgebra and others convert to ours.

use super::Quaternion;
use crate::value::{Matrix, Vector};

/// Converts both ways through an array that both sides already convert to.
macro_rules! through {
    ($array:ty: $ours:ty, $theirs:ident $(, $reorder:ident)?) => {
        impl<T: Copy> From<mint::$theirs<T>> for $ours {
            #[inline]
            fn from(theirs: mint::$theirs<T>) -> Self {
                let items = theirs.into();
                $(let items = $reorder(items);)?
                <Self as From<$array>>::from(items)
            }
        }

        impl<T: Copy> From<$ours> for mint::$theirs<T> {
            #[inline]
            fn from(ours: $ours) -> Self {
                let items: $array = ours.into();
                $(let items = $reorder(items);)?
                items.into()
            }
        }
    };
}

/// The same, and makes that type the one that `IntoMint` names.
macro_rules! preferred {
    ($array:ty: $ours:ty, $theirs:ident $(, $reorder:ident)?) => {
        through!($array: $ours, $theirs $(, $reorder)?);

        impl<T: Copy> mint::IntoMint for $ours {
            type MintType = mint::$theirs<T>;
        }
    };
}

preferred!([T; 2]: Vector<T, 2>, Vector2);
preferred!([T; 3]: Vector<T, 3>, Vector3);
preferred!([T; 4]: Vector<T, 4>, Vector4);
through!([T; 2]: Vector<T, 2>, Point2);
through!([T; 3]: Vector<T, 3>, Point3);
preferred!([T; 4]: Quaternion<T>, Quaternion);

#[inline]
fn transposed<T: Copy, const R: usize, const C: usize>(items: [[T; C]; R]) -> [[T; R]; C] {
    std::array::from_fn(|c| items.map(|row| row[c]))
}

/// Both of mint's families name the rows first. The column one is preferred, as in glam and nalgebra.
macro_rules! matrices {
    ($($r:literal $c:literal $by_rows:ident $by_columns:ident,)*) => { $(
        through!([[T; $c]; $r]: Matrix<T, $r, $c>, $by_rows);
        preferred!([[T; $c]; $r]: Matrix<T, $r, $c>, $by_columns, transposed);
    )* };
}
matrices! {
    2 2 RowMatrix2 ColumnMatrix2,
    2 3 RowMatrix2x3 ColumnMatrix2x3,
    2 4 RowMatrix2x4 ColumnMatrix2x4,
    3 2 RowMatrix3x2 ColumnMatrix3x2,
    3 3 RowMatrix3 ColumnMatrix3,
    3 4 RowMatrix3x4 ColumnMatrix3x4,
    4 2 RowMatrix4x2 ColumnMatrix4x2,
    4 3 RowMatrix4x3 ColumnMatrix4x3,
    4 4 RowMatrix4 ColumnMatrix4,
}
