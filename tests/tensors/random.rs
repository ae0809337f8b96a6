//! Seeded operands, as a field and as an array.

use fieldloom::ndarray::{ArrayD, ArrayViewD};
use fieldloom::prelude::*;

use crate::support::{Target, each_device, indices};

/// Lengths that are empty, stretch, and lie on both sides of the lane counts.
const LENGTHS: [usize; 9] = [0, 1, 1, 2, 3, 5, 16, 33, 70];

pub struct Random<'a> {
    pub on: &'a Target,
    rng: Rng,
}

pub fn each_seed(seeds: i32, check: impl Fn(&mut Random)) {
    each_device(|on| {
        // A GPU compiles a program for each layout.
        for seed in 0..if on.device.is_gpu() { seeds.min(5) } else { seeds } {
            println!("seed {seed}");
            check(&mut Random { on, rng: Rng::new(7, seed) });
        }
    });
}

impl Random<'_> {
    pub fn below(&mut self, bound: usize) -> usize {
        self.rng.below(bound as u32) as usize
    }

    pub fn order<const N: usize>(&mut self) -> [usize; N] {
        let mut order = std::array::from_fn(|k| k);
        (1..N).for_each(|k| order.swap(k, self.below(k + 1)));
        order
    }

    pub fn shape<const N: usize>(&mut self) -> [usize; N] {
        loop {
            let shape = [0; N].map(|_| LENGTHS[self.below(LENGTHS.len())]);
            if shape.iter().product::<usize>() < 3000 && (!shape.contains(&0) || self.below(N) == 0) {
                return shape;
            }
        }
    }

    /// The last axes of a shape, some of them with length one.
    pub fn within<const N: usize>(&mut self, shape: &[usize]) -> [usize; N] {
        std::array::from_fn(|k| if self.below(4) == 0 { 1 } else { shape[shape.len() + k - N] })
    }

    /// Small whole numbers, in a field with any offset and order of axes.
    pub fn operand<T: Element + From<i8>, const N: usize>(
        &mut self,
        shape: [usize; N],
    ) -> (Field<T, N>, ArrayD<T>) {
        let offset = [0; N].map(|_| self.below(7) as i32 - 3);
        let builder = Field::builder(shape).offset(offset).device(&self.on.device);
        let mut field =
            if self.below(3) == 0 { builder.axes(self.order()) } else { builder }.build().unwrap();
        indices(offset, shape).for_each(|index| field.set(index, T::from(self.below(9) as i8 - 4)));
        let array = array(&field);
        (field, array)
    }
}

pub fn array<T: Element, const N: usize>(field: &Field<T, N>) -> ArrayD<T> {
    ArrayD::from_shape_vec(&field.shape()[..], field.to_vec()).unwrap()
}

/// An expression's result, by way of a target, which takes operands of any offsets.
#[track_caller]
pub fn stored<T: Element, const N: usize>(
    on: &Target,
    expression: fieldloom::tensor::Expr<impl fieldloom::tensor::Term<Item = T>, fieldloom::tensor::Rank<N>>,
) -> ArrayD<T> {
    let mut out = on.zeros::<T, N>(expression.shape());
    out.assign(expression);
    array(&out)
}

#[track_caller]
pub fn assert_same<T: Element + PartialEq + std::fmt::Debug, const N: usize>(
    field: &Field<T, N>,
    expected: ArrayViewD<T>,
) {
    assert_eq!(array(field), expected);
}
