//! The arguments of a kernel and of its oracle, with their types erased so that the comparison is compiled once.

use std::any::Any;
use std::array::from_fn;
use std::cell::RefCell;

use fieldloom::prelude::*;

use super::dice::Dice;
use super::draw::{Draw, Leaf, Source};
use super::oracle::{Bounds, Grid, ndrange};

pub trait Argument: Any + Send + Sync {
    /// The numbers in a field, in row-major order.
    fn numbers(&self) -> Vec<Leaf> {
        Vec::new()
    }

    fn copy(&self) -> Box<dyn Argument>;
}

pub trait Differentiable {
    fn mark(&mut self);
    fn set_tangents(&mut self, direction: &dyn Any);
    fn tangents(&self) -> Result<Vec<Leaf>, fieldloom::Error>;
    fn backward(&self, tape: &Tape, weights: &dyn Any) -> Result<(), fieldloom::Error>;
    fn gradient(&self, tape: &Tape) -> Result<Vec<Leaf>, fieldloom::Error>;
}

pub fn cast<T: Any>(argument: &mut dyn Any) -> &mut T {
    argument.downcast_mut().expect("a parameter has its declared type")
}

fn leaves<T: Draw>(cells: &[T]) -> Vec<Leaf> {
    let mut leaves = Vec::new();
    for cell in cells {
        cell.leaves(&mut leaves);
    }
    leaves
}

impl<T: Draw + Element, const N: usize> Argument for Field<T, N> {
    fn numbers(&self) -> Vec<Leaf> {
        leaves(&self.to_vec())
    }

    fn copy(&self) -> Box<dyn Argument> {
        Box::new(self.clone())
    }
}

impl<T: Draw + Element, const N: usize> Differentiable for Field<T, N> {
    fn mark(&mut self) {
        *self = self.clone().with_grad();
    }

    fn set_tangents(&mut self, direction: &dyn Any) {
        self.set_dual(direction.downcast_ref().unwrap());
    }

    fn tangents(&self) -> Result<Vec<Leaf>, fieldloom::Error> {
        Ok(self.try_dual()?.numbers())
    }

    fn backward(&self, tape: &Tape, weights: &dyn Any) -> Result<(), fieldloom::Error> {
        tape.backward_with(self, weights.downcast_ref().unwrap())
    }

    fn gradient(&self, tape: &Tape) -> Result<Vec<Leaf>, fieldloom::Error> {
        Ok(tape.try_grad(self)?.numbers())
    }
}

/// An argument that is passed by value.
impl<T: Copy + Send + Sync + 'static> Argument for (T,) {
    fn copy(&self) -> Box<dyn Argument> {
        Box::new(*self)
    }
}

/// Where a parameter's indices come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// The box that the loops run over.
    Domain,
    /// A box of its own, which starts at the same index on each axis.
    Table,
    Value,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: &'static str,
    pub place: Place,
    pub rank: usize,
    pub written: bool,
    /// For a field that derivatives start from and, if it is written, end at.
    pub active: Option<fn(&mut dyn Any) -> &mut dyn Differentiable>,
    /// The dice pick the layout.
    pub make: fn(&Bounds, &Device, Source, Dice) -> Box<dyn Argument>,
    pub make_plain: fn(&Bounds, Source) -> Box<dyn Any>,
    pub read_plain: fn(&mut dyn Any) -> Vec<Leaf>,
}

impl Parameter {
    /// `T` is the kernel's element, and `P` the oracle's.
    pub fn field<T: Draw + Element, P: Draw, const N: usize>(
        name: &'static str,
        place: Place,
        written: bool,
    ) -> Self {
        let (make, make_plain) = (make_field::<T, N>, make_grid::<P>);
        Self { name, place, rank: N, written, active: None, make, make_plain, read_plain: read_grid::<P> }
    }

    pub fn active<T: Draw + Element, const N: usize>(self) -> Self {
        Self { active: Some(|field| cast::<Field<T, N>>(field)), ..self }
    }

    pub fn value<T: Draw + Element, P: Draw>(name: &'static str) -> Self {
        Self {
            name,
            place: Place::Value,
            rank: 0,
            written: false,
            active: None,
            make: |_, _, mut source, _| Box::new((T::draw(&mut source),)),
            make_plain: |_, mut source| Box::new((P::draw(&mut source),)),
            read_plain: |_| Vec::new(),
        }
    }
}

fn make_field<T: Draw + Element, const N: usize>(
    bounds: &Bounds,
    device: &Device,
    mut source: Source,
    mut dice: Dice,
) -> Box<dyn Argument> {
    let (shape, offset) = (from_fn(|k| bounds.0[k].len()), from_fn::<_, N, _>(|k| bounds.0[k].start));
    let (layout, axes) = arrangement(&mut dice, N);
    let builder = Field::<T, N>::builder(shape).offset(offset).layout(layout).axes(from_fn(|k| axes[k]));
    let mut field = builder.device(device).build().unwrap();
    for index in ndrange::<N>(from_fn(|k| bounds.range(k))) {
        field.set(index, T::draw(&mut source));
    }
    Box::new(field)
}

/// Half of all cases keep the default throughout, since one strided field turns a loop's fast path off.
fn arrangement(dice: &mut Dice, rank: usize) -> (Layout, Vec<usize>) {
    let mut axes: Vec<_> = (0..rank).collect();
    if dice.0.is_multiple_of(2) {
        return (Layout::Soa, axes);
    }
    for k in 1..rank {
        axes.swap(k, if dice.percent(50) { k } else { dice.below(k) });
    }
    (dice.pick(&[Layout::Soa, Layout::Aos]), axes)
}

fn make_grid<P: Draw>(bounds: &Bounds, mut source: Source) -> Box<dyn Any> {
    let mut cells = Vec::new();
    for _ in 0..bounds.cells() {
        cells.push(RefCell::new(P::draw(&mut source)));
    }
    Box::new(Grid { bounds: bounds.clone(), cells, spare: RefCell::new(P::draw(&mut source)) })
}

fn read_grid<P: Draw>(grid: &mut dyn Any) -> Vec<Leaf> {
    let mut leaves = Vec::new();
    for cell in &cast::<Grid<P>>(grid).cells {
        cell.borrow().leaves(&mut leaves);
    }
    leaves
}
