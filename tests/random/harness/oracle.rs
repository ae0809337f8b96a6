//! What the plain Rust twin of a kernel is written with. Nothing here comes from fieldloom.

use std::cell::{Cell, RefCell, RefMut};
use std::ops::{Index, IndexMut, Range};

pub use super::real::Real;

pub type F32 = Real<false>;
pub type F64 = Real<true>;

/// Something in a run that changes what the devices must do.
#[derive(Clone, Copy)]
pub enum Event {
    /// A correct device could take another branch.
    Doubt,
    Overflow,
    /// A sum across iterations overflows in some order, for all we know.
    PossibleOverflow,
    OutOfRange,
}

thread_local! {
    static EVENTS: Cell<[bool; 4]> = const { Cell::new([false; 4]) };
}

pub fn note(event: Event) {
    let mut events = EVENTS.get();
    events[event as usize] = true;
    EVENTS.set(events);
}

/// What has happened since the last call, in the order of [`Event`].
pub fn take_events() -> [bool; 4] {
    EVENTS.take()
}

pub trait Arithmetic: Copy {
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn negated(self) -> Self;
    fn abs(self) -> Self;
    fn lesser(self, other: Self) -> Self;
    fn greater(self, other: Self) -> Self;

    fn add_up(&mut self, other: Self) {
        *self = self.plus(other);
    }

    fn take_off(&mut self, other: Self) {
        *self = self.minus(other);
    }

    fn scale(&mut self, other: Self) {
        *self = self.times(other);
    }

    /// `+=` or `-=` from iterations that have no order.
    fn accumulate(&mut self, subtracts: bool, other: Self) {
        *self = if subtracts { self.minus(other) } else { self.plus(other) };
    }

    fn atomic_min(&mut self, other: Self) {
        *self = self.lesser(other);
    }

    fn atomic_max(&mut self, other: Self) {
        *self = self.greater(other);
    }

    fn fetch_add(&mut self, other: Self) -> Self {
        let old = *self;
        self.accumulate(false, other);
        old
    }
}

pub trait Division {
    fn over(self, other: Self) -> Self;
    fn modulo(self, other: Self) -> Self;
}

fn wrapped<T>((value, overflows): (T, bool)) -> T {
    if overflows {
        note(Event::Overflow);
    }
    value
}

macro_rules! integers {
    ($($int:ident)*) => { $(
        integers!(Arithmetic for $int: plus overflowing_add, minus overflowing_sub, times overflowing_mul; {
            fn negated(self) -> Self {
                wrapped(self.overflowing_neg())
            }

            fn abs(self) -> Self {
                if self > 0 { self } else { self.negated() }
            }

            fn lesser(self, other: Self) -> Self {
                self.min(other)
            }

            fn greater(self, other: Self) -> Self {
                self.max(other)
            }

            fn accumulate(&mut self, subtracts: bool, other: Self) {
                let is_large = |x: Self| (x as f64).abs() > Self::MAX as f64 / 65536.0;
                if is_large(*self) || is_large(other) || subtracts && Self::MIN == 0 {
                    note(Event::PossibleOverflow);
                }
                *self = if subtracts { self.wrapping_sub(other) } else { self.wrapping_add(other) };
            }
        });
        integers!(Division for $int: over overflowing_div, modulo overflowing_rem; {});
    )* };
    ($name:ident for $int:ident: $($method:ident $overflowing:ident),*; { $($rest:tt)* }) => {
        impl $name for $int {
            $(fn $method(self, other: Self) -> Self {
                wrapped(self.$overflowing(other))
            })*
            $($rest)*
        }
    };
}
integers!(i8 i16 i32 i64 u8 u16 u32 u64 usize);

/// A matrix is a vector of its rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Vector<T, const N: usize>(pub [T; N]);

impl<T: Arithmetic, const N: usize> Vector<T, N> {
    fn zip(self, other: Self, f: fn(T, T) -> T) -> Self {
        Self(std::array::from_fn(|k| f(self[k], other[k])))
    }

    pub fn map<U>(self, f: fn(T) -> U) -> Vector<U, N> {
        Vector(self.0.map(f))
    }

    pub fn scaled(self, factor: T) -> Self {
        self.times(Self([factor; N]))
    }

    pub fn sum(self) -> T {
        self.0[1..].iter().fold(self[0], |sum, &x| sum.plus(x))
    }

    pub fn dot(self, other: Self) -> T {
        self.times(other).sum()
    }

    pub fn norm_squared(self) -> T {
        self.dot(self)
    }
}

impl<T: Arithmetic, const N: usize> Vector<Vector<T, N>, N> {
    pub fn transpose(self) -> Self {
        Self(std::array::from_fn(|row| Vector(self.0.map(|other| other[row]))))
    }

    pub fn magnified(self, factor: T) -> Self {
        Self(self.0.map(|row| row.scaled(factor)))
    }

    pub fn apply(self, vector: Vector<T, N>) -> Vector<T, N> {
        Vector(self.0.map(|row| row.dot(vector)))
    }

    pub fn compose(self, other: Self) -> Self {
        Self(self.0.map(|row| other.transpose().apply(row)))
    }
}

macro_rules! componentwise {
    ($($binary:ident)*; $($unary:ident)*; $($update:ident)*) => {
        $(fn $binary(self, other: Self) -> Self {
            self.zip(other, T::$binary)
        })*
        $(fn $unary(self) -> Self {
            self.map(T::$unary)
        })*
        $(fn $update(&mut self, other: Self) {
            (0..N).for_each(|k| self[k].$update(other[k]));
        })*
    };
}

impl<T: Arithmetic, const N: usize> Arithmetic for Vector<T, N> {
    componentwise!(plus minus times lesser greater; negated abs; atomic_min atomic_max);

    fn accumulate(&mut self, subtracts: bool, other: Self) {
        (0..N).for_each(|k| self[k].accumulate(subtracts, other[k]));
    }
}

impl<T, const N: usize> Index<usize> for Vector<T, N> {
    type Output = T;

    fn index(&self, k: usize) -> &T {
        &self.0[k]
    }
}

impl<T, const N: usize> IndexMut<usize> for Vector<T, N> {
    fn index_mut(&mut self, k: usize) -> &mut T {
        &mut self.0[k]
    }
}

/// The indices of a field.
#[derive(Clone, Debug)]
pub struct Bounds(pub Vec<Range<i32>>);

impl Bounds {
    pub fn range(&self, axis: usize) -> Range<i32> {
        self.0[axis].clone()
    }

    pub fn extent(&self, axis: usize) -> i32 {
        self.0[axis].len() as i32
    }

    pub fn contains<const N: usize>(&self, index: [i32; N]) -> bool {
        self.position(&index).is_some()
    }

    pub fn cells(&self) -> usize {
        self.0.iter().map(|range| range.len()).product()
    }

    pub fn interior<const N: usize>(&self, width: i32) -> Vec<[i32; N]> {
        ndrange(std::array::from_fn(|axis| self.0[axis].start + width..self.0[axis].end - width))
    }

    fn position(&self, index: &[i32]) -> Option<usize> {
        self.0.iter().zip(index).try_fold(0, |position, (range, i)| {
            range.contains(i).then(|| position * range.len() + (i - range.start) as usize)
        })
    }
}

/// Every combination, in row-major order.
pub fn ndrange<const N: usize>(axes: [Range<i32>; N]) -> Vec<[i32; N]> {
    let mut indices = vec![[0; N]];
    for (axis, range) in axes.into_iter().enumerate() {
        let mut longer = Vec::new();
        for mut index in indices {
            for i in range.clone() {
                index[axis] = i;
                longer.push(index);
            }
        }
        indices = longer;
    }
    indices
}

/// A field's cells in row-major order. An index out of range is noted, and goes to `spare`.
pub struct Grid<T> {
    pub bounds: Bounds,
    pub cells: Vec<RefCell<T>>,
    pub spare: RefCell<T>,
}

impl<T: Copy> Grid<T> {
    pub fn get(&self, index: &[i32]) -> T {
        *self.at(index)
    }

    pub fn at(&self, index: &[i32]) -> RefMut<'_, T> {
        match self.bounds.position(index) {
            Some(position) => self.cells[position].borrow_mut(),
            None => {
                note(Event::OutOfRange);
                self.spare.borrow_mut()
            }
        }
    }
}

impl<T> std::ops::Deref for Grid<T> {
    type Target = Bounds;

    fn deref(&self) -> &Bounds {
        &self.bounds
    }
}
