//! Ranks as types. Stable Rust cannot compute with const parameters, so equal ranks have a blanket impl, which serves a
//! generic `N`, and the others a table.

/// The number of axes of an expression.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Rank<const N: usize>;

/// The rank of a single element, which fits any other.
#[derive(Clone, Copy)]
pub struct Unranked;

#[diagnostic::on_unimplemented(
    message = "cannot broadcast `{Self}` with `{R}`",
    note = "ranks go up to 6; under a generic rank `N`, operands must have rank `N` or be single elements"
)]
pub trait Broadcast<R> {
    type Out;
}

#[diagnostic::on_unimplemented(
    message = "an expression of `{Self}` does not fit a target of `{R}`",
    label = "too many axes",
    note = "broadcasting only adds axes; drop one with `index_axis`, `sum_axis` or `reshape`"
)]
pub trait Fits<R> {}

#[diagnostic::on_unimplemented(
    message = "cannot drop an axis from `{Self}`",
    note = "this needs a rank from 1 to 6 that is not a generic parameter"
)]
pub trait Fewer<const K: usize> {}

#[diagnostic::on_unimplemented(
    message = "`matmul` cannot multiply `{Self}` by `Rank<{B}>`",
    note = "each side needs a rank from 1 to 6 that is not a generic parameter; scale by a single number with `*`"
)]
pub trait Multiplies<const B: usize, const K: usize> {}

#[diagnostic::do_not_recommend]
impl<R> Broadcast<R> for Unranked {
    type Out = R;
}

#[diagnostic::do_not_recommend]
impl<const N: usize> Broadcast<Unranked> for Rank<N> {
    type Out = Self;
}

#[diagnostic::do_not_recommend]
impl<const N: usize> Broadcast<Self> for Rank<N> {
    type Out = Self;
}

#[diagnostic::do_not_recommend]
impl<R> Fits<R> for Unranked {}
#[diagnostic::do_not_recommend]
impl<const N: usize> Fits<Self> for Rank<N> {}

macro_rules! table {
    ($high:literal) => {};
    ($high:literal $next:literal $($low:literal)*) => {
        #[diagnostic::do_not_recommend]
        impl Fewer<$next> for Rank<$high> {}
        table!(@pairs $high, $next $($low)*);
        table!($next $($low)*);
    };
    (@pairs $high:literal, $($low:literal)*) => { $(
        #[diagnostic::do_not_recommend]
        impl Broadcast<Rank<$low>> for Rank<$high> {
            type Out = Self;
        }

        #[diagnostic::do_not_recommend]
        impl Broadcast<Rank<$high>> for Rank<$low> {
            type Out = Rank<$high>;
        }

        #[diagnostic::do_not_recommend]
        impl Fits<Rank<$high>> for Rank<$low> {}
    )* };
}
table!(6 5 4 3 2 1 0);

/// A vector has no axis in the result, and batches broadcast.
const fn product_rank(a: usize, b: usize) -> usize {
    if a == 1 || b == 1 {
        a + b - 2
    } else if a > b {
        a
    } else {
        b
    }
}

macro_rules! products {
    ($($a:literal)*) => { $(products!($a: 1 2 3 4 5 6);)* };
    ($a:literal: $($b:literal)*) => { $(
        #[diagnostic::do_not_recommend]
        impl Multiplies<$b, { product_rank($a, $b) }> for Rank<$a> {}
    )* };
}
products!(1 2 3 4 5 6);
