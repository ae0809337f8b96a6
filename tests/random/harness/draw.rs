//! Makes the same inputs for a kernel and its oracle, and takes their results apart into numbers.

use std::array::from_fn;

use fieldloom::prelude::{Element, Matrix, Scalar, Vector};

use super::dice::Dice;
use super::oracle;
use super::real::{Ball, Real};

#[derive(Clone, Copy, Debug)]
pub enum Leaf {
    Whole(i128),
    /// A device's float. The bits are those of an `f64`.
    Float(u64),
    /// The oracle's.
    Ball(Ball),
}

impl Leaf {
    fn float(value: impl Into<f64>) -> Self {
        Self::Float(value.into().to_bits())
    }
}

#[derive(Clone)]
pub struct Source {
    pub dice: Dice,
    /// Whether some integers are at the ends of their type, or anywhere between.
    pub harsh: bool,
    /// Floats are multiples of one over this. Coarse ones meet in ties.
    pub steps: i32,
    /// Whether a device gets each float's tangent in place of its value.
    pub tangents: bool,
    /// Whether floats have tangents at all.
    pub active: bool,
}

impl Source {
    pub fn below(&mut self, bound: usize) -> usize {
        self.dice.below(bound)
    }

    fn float(&mut self) -> [f64; 2] {
        let value = f64::from(self.dice.between(-3 * self.steps, 3 * self.steps)) / f64::from(self.steps);
        let tangent = self.dice.pick(&[-1.0, 1.0]) * f64::from(self.dice.between(8, 24)) / 16.0;
        [value, if self.active { tangent } else { 0.0 }]
    }
}

pub trait Draw: Copy + 'static {
    fn draw(source: &mut Source) -> Self;
    fn leaves(&self, leaves: &mut Vec<Leaf>);
}

macro_rules! primitives {
    ($($ty:ident)*: |$source:ident| $draw:expr, |$x:ident| $leaf:expr) => {
        $(impl Draw for $ty {
            fn draw($source: &mut Source) -> Self {
                $draw
            }

            fn leaves(&self, leaves: &mut Vec<Leaf>) {
                let $x = *self;
                leaves.push($leaf);
            }
        })*
    };
}

primitives!(bool: |source| source.dice.percent(50), |x| Leaf::Whole(x.into()));
primitives!(f32 f64: |source| source.float()[usize::from(source.tangents)] as Self, |x| Leaf::float(x));
primitives!(i8 i16 i32 i64 u8 u16 u32 u64 usize: |source| match source.below(10) {
    0 if source.harsh => source.dice.pick(&[Self::MIN, Self::MIN + 1, Self::MAX - 1, Self::MAX, !0]),
    1 | 2 if source.harsh => source.dice.bits() as Self,
    _ => source.dice.between(if Self::MIN == 0 { 0 } else { -9 }, 11) as Self,
}, |x| Leaf::Whole(x as i128));

impl<const WIDE: bool> Draw for Real<WIDE> {
    fn draw(source: &mut Source) -> Self {
        let [value, tangent] = source.float();
        Self::input(value, tangent)
    }

    fn leaves(&self, leaves: &mut Vec<Leaf>) {
        leaves.push(Leaf::Ball(self.ball()));
    }
}

impl<T: Draw, const N: usize> Draw for [T; N] {
    fn draw(source: &mut Source) -> Self {
        from_fn(|_| T::draw(source))
    }

    fn leaves(&self, leaves: &mut Vec<Leaf>) {
        self.iter().for_each(|part| part.leaves(leaves));
    }
}

impl<A: Draw, B: Draw> Draw for (A, B) {
    fn draw(source: &mut Source) -> Self {
        (A::draw(source), B::draw(source))
    }

    fn leaves(&self, leaves: &mut Vec<Leaf>) {
        self.0.leaves(leaves);
        self.1.leaves(leaves);
    }
}

impl<T: Draw> Draw for Option<T> {
    fn draw(source: &mut Source) -> Self {
        source.dice.percent(60).then(|| T::draw(source))
    }

    fn leaves(&self, leaves: &mut Vec<Leaf>) {
        self.is_some().leaves(leaves);
        self.iter().for_each(|inner| inner.leaves(leaves));
    }
}

macro_rules! through_arrays {
    ($([$($generics:tt)*] $ty:ty: $from:expr, $to:expr;)*) => { $(
        impl<$($generics)*, const N: usize> Draw for $ty {
            fn draw(source: &mut Source) -> Self {
                $from(Draw::draw(source))
            }

            fn leaves(&self, leaves: &mut Vec<Leaf>) {
                $to(*self).leaves(leaves);
            }
        }
    )* };
}

through_arrays! {
    [T: Draw] oracle::Vector<T, N>: oracle::Vector, |vector: Self| vector.0;
    [T: Draw + Scalar + Element] Vector<T, N>: <Self as From<[T; N]>>::from, <[T; N]>::from;
    [T: Draw + Scalar + Element] Matrix<T, N, N>: <Self as From<[[T; N]; N]>>::from, <[[T; N]; N]>::from;
}
