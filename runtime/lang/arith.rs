//! Operators and `as`.

use super::adjoint::gather;
use super::num::{Meet, Num, Times, componentwise, part, stretched};
use super::pass::Pass;
use super::pullback::{self, pullback, signed, to_factors};
use crate::mode::{Mode, Site, scoped};
use crate::value::partials::nothing;
use crate::value::{Bits, Element, Integer, Prim, Real, Scalar, V, Zip, op, unrolled};

/// Applies `OP` to each component.
#[inline(always)]
pub(crate) fn unary<const OP: u8, T: Num, M: Mode, P: Pass>(cx: &M, pass: P, a: &V<T, M>) -> V<T, M> {
    if P::BACK {
        return pullback::unary::<OP, T, M>(cx, pass, a);
    }
    let site = pass.site();
    componentwise!(cx, T, long: !op::is_exact(OP), |k| cx.op::<OP, _>(part(a, k), part(a, k), site))
}

/// Applies `OP` to each pair of components.
#[inline(always)]
pub(crate) fn binary<const OP: u8, A: Meet<B>, B: Element, M: Mode, P: Pass>(
    cx: &M,
    pass: P,
    a: &V<A, M>,
    b: &V<B, M>,
) -> V<A::Out, M> {
    if P::BACK {
        return pullback::binary::<OP, A, B, M>(cx, pass, a, b);
    }
    let site = pass.site();
    componentwise!(cx, A::Out, long: !op::is_exact(OP), |k| cx.op::<OP, _>(A::left(a, k), A::right(b, k), site))
}

/// `/` or `%`. An integer divisor of zero is a fault on every device.
#[inline(always)]
fn divide<const OP: u8, A: Meet<B>, B: Element, M: Mode, P: Pass>(
    cx: &M,
    pass: P,
    a: &V<A, M>,
    b: &V<B, M>,
) -> V<A::Out, M> {
    const { assert!(!A::MATRICES, "cannot divide by a matrix or a quaternion; multiply by its `inverse()`") };
    if P::BACK {
        return pullback::binary::<OP, A, B, M>(cx, pass, a, b);
    }
    let site = pass.site();
    if const { <A::Out as Num>::S::IS_FLOAT } {
        return componentwise!(cx, A::Out, |k| cx.op::<OP, _>(A::left(a, k), A::right(b, k), site));
    }
    componentwise!(inline cx, A::Out, |k| {
        let divisor = A::right(b, k);
        let zero = cx.compare::<{ op::EQ }, _>(divisor, cx.splat(Element::ZERO));
        cx.fault_if::<()>(zero, &V::new(()), site, |()| match OP {
            op::DIV => "attempt to divide by zero".into(),
            _ => "attempt to calculate the remainder with a divisor of zero".into(),
        });
        cx.op::<OP, _>(A::left(a, k), divisor, site)
    })
}

macro_rules! operators {
    ($($name:ident: $bound:ident => $how:ident $op:ident;)*) => { $(
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $name<A: Meet<B, Out = R>, B: Element, R: Num<S: $bound>, M: Mode, P: Pass>(
            cx: &M,
            pass: P,
            a: &V<A, M>,
            b: &V<B, M>,
        ) -> V<R, M> {
            $how::<{ op::$op }, A, B, M, P>(cx, pass, a, b)
        }
    )* };
}
operators! {
    add: Scalar => binary ADD;
    sub: Scalar => binary SUB;
    div: Scalar => divide DIV;
    rem: Scalar => divide REM;
    bitand: Bits => binary AND;
    bitor: Bits => binary OR;
    bitxor: Bits => binary XOR;
}

/// `a * b + c`, with the product or `c` negated. Floats may fuse.
#[inline(always)]
fn add_term<const PRODUCT: u8, const REST: u8, S: Prim, M: Mode>(
    cx: &M,
    site: Site,
    [a, b]: [V<S, M>; 2],
    c: V<S, M>,
) -> V<S, M> {
    if const { S::IS_FLOAT } {
        let a = if PRODUCT == op::SUB { cx.op::<{ op::NEG }, S>(a, a, site) } else { a };
        let c = if REST == op::SUB { cx.op::<{ op::NEG }, S>(c, c, site) } else { c };
        return cx.fuse::<false, S>(a, b, c);
    }
    let product = cx.op::<{ op::MUL }, S>(a, b, site);
    if REST == op::SUB { cx.op::<REST, S>(product, c, site) } else { cx.op::<PRODUCT, S>(c, product, site) }
}

/// The factors of one term of component `k` of a product, the first with the term's sign.
#[inline(always)]
fn factors<A: Times<B>, B: Element, M: Mode>(
    cx: &M,
    site: Site,
    a: &V<A, M>,
    b: &V<B, M>,
    k: usize,
    term: usize,
) -> [V<<A::Out as Num>::S, M>; 2] {
    let [x, y] = A::factors(a, b, k, term);
    if const { A::SUBTRACTS } && A::negated(k, term) {
        [cx.op::<{ op::NEG }, _>(x, x, site), y]
    } else {
        [x, y]
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn mul<A: Times<B, Out = R>, B: Element, R: Num, M: Mode, P: Pass>(
    cx: &M,
    pass: P,
    a: &V<A, M>,
    b: &V<B, M>,
) -> V<R, M> {
    if P::BACK {
        return pullback::product(cx, pass, a, b);
    }
    let site = pass.site();
    componentwise!(cx, R, long: A::TERMS > 2, |k| {
        let mut sum = cx.splat(Element::ZERO);
        unrolled!(A::TERMS, |term| {
            let [x, y] = factors(cx, site, a, b, k, term);
            sum = match term {
                0 => cx.op::<{ op::MUL }, _>(x, y, site),
                _ => add_term::<{ op::ADD }, { op::ADD }, _, M>(cx, site, [x, y], sum),
            }
        });
        sum
    })
}

macro_rules! fused {
    ($($(#[$doc:meta])* $name:ident: $left:ident: Meet<$right:ident>, $side:ident $side_mut:ident, $product:ident, $rest:ident;)*) => { $(
        $(#[$doc])*
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $name<A, B, C, P, R, M: Mode, Q: Pass>(cx: &M, pass: Q, a: &V<A, M>, b: &V<B, M>, c: &V<C, M>) -> V<R, M>
        where
            A: Times<B, Out = P>,
            B: Element,
            C: Element,
            P: Num,
            $left: Meet<$right, Out = R>,
            R: Num<S = P::S>,
        {
            if Q::BACK {
                return pullback!(cx, pass, R::S, |d: R, da of a in first, db of b in second, dc of c in third| {
                    unrolled!(R::LEN, |k| {
                        gather(cx, $left::$side_mut(&mut dc, k), signed::<{ op::$rest }, _, M>(cx, part(&d, k)));
                        let d = signed::<{ op::$product }, _, M>(cx, part(&d, k));
                        to_factors(cx, (a, b), (&mut da, &mut db), stretched::<P>(k), d);
                    });
                });
            }
            let site = pass.site();
            componentwise!(cx, R, long: A::TERMS > 2, |k| {
                let mut sum = $left::$side(c, k);
                unrolled!(A::TERMS, |term| {
                    let factors = factors(cx, site, a, b, stretched::<P>(k), term);
                    sum = match term {
                        0 => add_term::<{ op::$product }, { op::$rest }, _, M>(cx, site, factors, sum),
                        _ => add_term::<{ op::$product }, { op::ADD }, _, M>(cx, site, factors, sum),
                    }
                });
                sum
            })
        }
    )* };
}
fused! {
    /// `a * b + c`
    product_add: P: Meet<C>, right right_mut, ADD, ADD;
    /// `a * b - c`
    product_sub: P: Meet<C>, right right_mut, ADD, SUB;
    /// `c + a * b`
    add_product: C: Meet<P>, left left_mut, ADD, ADD;
    /// `c - a * b`
    sub_product: C: Meet<P>, left left_mut, SUB, ADD;
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn neg<T: Num<S: Scalar>, M: Mode, P: Pass>(cx: &M, pass: P, a: &V<T, M>) -> V<T, M> {
    const { assert!(T::S::IS_FLOAT || T::S::IS_SIGNED, "an unsigned integer cannot be negated") };
    unary::<{ op::NEG }, T, M, P>(cx, pass, a)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn not<T: Num<S: Bits>, M: Mode>(cx: &M, site: Site, a: &V<T, M>) -> V<T, M> {
    unary::<{ op::NOT }, T, M, _>(cx, site, a)
}

macro_rules! shifts {
    ($($name:ident $op:ident $message:literal;)*) => { $(
        /// As in Rust, the amount may have any integer type, and wraps where overflow is not checked.
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $name<T: Num<S: Integer>, B: Integer, M: Mode>(
            cx: &M,
            site: Site,
            a: &V<T, M>,
            by: &V<B, M>,
        ) -> V<T, M> {
            if cx.checked() {
                let bits = cx.splat(8 * size_of::<T::S>() as u64);
                let too_far = cx.compare::<{ op::LE }, u64>(bits, cx.convert::<false, B, u64>(*by));
                cx.fault_if::<()>(too_far, &V::new(()), site, |()| $message.into());
            }
            componentwise!(cx, T, |k| cx.op::<{ op::$op }, _>(part(a, k), cx.convert::<false, _, _>(*by), site))
        }
    )* };
}
shifts! {
    shl SHL "attempt to shift left with overflow";
    shr SHR "attempt to shift right with overflow";
}

macro_rules! comparisons {
    ($($name:ident $op:ident $swap:literal;)*) => { $(
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $name<T: Prim, M: Mode>(cx: &M, _: Site, a: &V<T, M>, b: &V<T, M>) -> V<bool, M> {
            if $swap { cx.compare::<{ op::$op }, T>(*b, *a) } else { cx.compare::<{ op::$op }, T>(*a, *b) }
        }
    )* };
}
comparisons! {
    lt LT false;
    le LE false;
    gt LT true;
    ge LE true;
}

/// Whether all leaves are equal, as a constant in a pattern asks.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn same<T: Element, M: Mode>(cx: &M, _: Site, a: &V<T, M>, b: &V<T, M>) -> V<bool, M> {
    struct Equal<'a, M: Mode>(&'a M, V<bool, M>);
    impl<M: Mode> Zip<M, M> for Equal<'_, M> {
        #[inline(always)]
        fn leaf<S: Prim>(&mut self, a: &mut V<S, M>, b: &V<S, M>) {
            self.1 = self.0.op::<{ op::AND }, bool>(self.1, self.0.compare::<{ op::EQ }, S>(*a, *b), "");
        }
    }
    scoped!(cx, {
        let mut equal = Equal(cx, cx.splat(true));
        T::zip(&mut { *a }, b, &mut equal);
        equal.1
    })
}

/// `==` compares leaves, as a derived `PartialEq` does. `checked` finds out if the type's own disagrees.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn eq<T: Element + PartialEq, M: Mode>(cx: &M, site: Site, a: &V<T, M>, b: &V<T, M>) -> V<bool, M> {
    let equal = same(cx, site, a, b);
    if const { T::MAY_HOLD_RECORD && M::LANES == 1 } && cx.checked() {
        cx.for_each_lane::<(T, T, bool)>(&V::new((*a, *b, equal)), |(a, b, equal)| {
            if (a == b) != equal {
                let cause = format!(
                    "`==` compares member by member in a kernel, but `{}` has a `PartialEq` that disagrees; \
                     write the comparison as a `#[func]`",
                    std::any::type_name::<T>()
                );
                cx.task().fault(site, &cause);
            }
        });
    }
    equal
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn ne<T: Element + PartialEq, M: Mode>(cx: &M, site: Site, a: &V<T, M>, b: &V<T, M>) -> V<bool, M> {
    not(cx, site, &eq(cx, site, a, b))
}

/// What `as` can convert.
#[diagnostic::on_unimplemented(
    message = "`as` cannot convert `{Self}`",
    note = "`as` converts numbers, `bool` and enums without data; for a vector or matrix, write `.cast::<T>()`"
)]
pub trait Castable: Element {
    fn number<D: Scalar, M: Mode>(cx: &M, value: &V<Self, M>) -> V<D, M>;
    /// The pullback of [`Castable::number`].
    #[inline(always)]
    fn back<D: Scalar, M: Mode>(cx: &M, _: &V<D, M>) -> V<Self, M> {
        Self::blank(cx)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Prim> Castable for T {
    #[inline(always)]
    fn number<D: Scalar, M: Mode>(cx: &M, value: &V<T, M>) -> V<D, M> {
        cx.convert::<false, T, D>(*value)
    }

    #[inline(always)]
    fn back<D: Scalar, M: Mode>(cx: &M, d: &V<D, M>) -> V<T, M> {
        if const { T::IS_FLOAT && D::IS_FLOAT } { cx.convert::<false, D, T>(*d) } else { nothing(cx) }
    }
}

/// `a as D`
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn cast<D: Scalar, S: Castable, M: Mode, P: Pass>(cx: &M, pass: P, a: &V<S, M>) -> V<D, M> {
    if P::BACK {
        return pullback::rearranged(
            cx,
            pass,
            #[inline(always)]
            |d| S::back::<D, M>(cx, &d),
        );
    }
    S::number(cx, a)
}

/// `D::from(a)`
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn from<D: Scalar + From<S>, S: Prim, M: Mode, P: Pass>(cx: &M, pass: P, a: &V<S, M>) -> V<D, M> {
    cast(cx, pass, a)
}

/// `D::from_bits(a)`
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn from_bits<D: Real<Raw = S>, S: Prim, M: Mode>(cx: &M, _: Site, a: &V<S, M>) -> V<D, M> {
    cx.convert::<true, S, D>(*a)
}
