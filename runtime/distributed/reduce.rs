//! Combines numbers from all ranks, so that each gets the same bits.
//!
//! Of a value that all ranks hold, each has a share of the gradient (`autodiff::ranks`). So every adjoint here adds up shares.

use std::ops::Range;
use std::sync::Arc;

use super::{Domain, contents, element};
use crate::autodiff::{Collective, Role};
use crate::field::{Cells, Field, Runs};
use crate::gpu::ir::{Ty, apply};
use crate::math::Linear;
use crate::mode::One;
use crate::value::planes::{self, Leaves};
use crate::value::{Element, Prim, Scalar, V, op};
use crate::world::{Call, together};

/// Packed numbers: as many of the first type as there are cells, then of the next.
struct Numbers {
    types: Vec<Ty>,
    cells: usize,
}

fn read(ty: Ty, bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[if cfg!(target_endian = "big") { 8 - ty.size..8 } else { 0..ty.size }]
        .copy_from_slice(&bytes[..ty.size]);
    ty.encode(u64::from_ne_bytes(word))
}

fn write(ty: Ty, bits: u64, bytes: &mut [u8]) {
    let word = bits.to_ne_bytes();
    bytes[..ty.size]
        .copy_from_slice(&word[if cfg!(target_endian = "big") { 8 - ty.size..8 } else { 0..ty.size }]);
}

impl Numbers {
    /// The type of each number, and where it starts.
    fn places(&self) -> impl Iterator<Item = (Ty, usize)> {
        let types = self.types.iter().flat_map(|&ty| std::iter::repeat_n(ty, self.cells));
        types.scan(0, |next, ty| Some((ty, std::mem::replace(next, *next + ty.size))))
    }

    /// `code` is `ADD`, `MIN` or `MAX`.
    fn reduce(&self, call: &mut Call, code: u8, own: Vec<u8>) -> Vec<u8> {
        call.combine(own, |mut left, right| {
            for (ty, at) in self.places() {
                let (a, b) = (read(ty, &left[at..]), read(ty, &right[at..]));
                let is_nan = |bits| apply(op::EQ, ty, bits, bits) == 0;
                let beats = |low, high| apply(op::LT, ty, low, high) != 0 || is_nan(b) && !is_nan(a);
                let result = match code {
                    op::ADD if ty != Ty::BOOL => apply(op::ADD, ty, a, b),
                    op::MIN if beats(b, a) => b,
                    op::MAX if beats(a, b) => b,
                    _ => a,
                };
                write(ty, result, &mut left[at..]);
            }
            left
        })
    }

    /// Zeroes each derivative unless this is the first rank whose own value is the extreme.
    fn mask(&self, call: &mut Call, own: &[u8], extremes: &[u8], derivatives: &mut [u8]) {
        let rank = call.rank() as u32;
        let claim =
            |(ty, at)| if read(ty, &own[at..]) == read(ty, &extremes[at..]) { rank } else { u32::MAX };
        let claims = self.places().map(claim).flat_map(u32::to_ne_bytes).collect();
        let winners =
            Numbers { types: vec![Ty::U32; self.types.len()], ..*self }.reduce(call, op::MIN, claims);
        for ((ty, at), &winner) in self.places().zip(winners.as_chunks().0) {
            if u32::from_ne_bytes(winner) != rank {
                write(ty, 0, &mut derivatives[at..]);
            }
        }
    }
}

/// A reduction of a whole field, or with `Role::Share` only its adjoint.
struct Reduction {
    code: u8,
    role: Role,
    all: [Range<usize>; 1],
}

impl Reduction {
    fn new(code: u8, role: Role, cells: usize) -> Arc<Self> {
        Arc::new(Reduction { code, role, all: [Range { start: 0, end: cells }] })
    }

    fn numbers(&self, cells: &Cells) -> Numbers {
        Numbers { types: cells.leaves().into_iter().map(|leaf| leaf.1).collect(), cells: self.all[0].len() }
    }

    fn packed(&self, cells: &Cells) -> Vec<u8> {
        let mut bytes = Vec::new();
        cells.pack(&self.all, &mut bytes);
        bytes
    }

    fn forward(&self, call: &mut Call, values: &mut Cells, tangents: Option<&mut Cells>) {
        let (numbers, own) = (self.numbers(values), self.packed(values));
        let results = numbers.reduce(call, self.code, own.clone());
        values.unpack(&self.all, &results);
        if let Some(tangents) = tangents {
            let mut terms = self.packed(tangents);
            if self.code != op::ADD {
                numbers.mask(call, &own, &results, &mut terms);
            }
            tangents.unpack(&self.all, &numbers.reduce(call, op::ADD, terms));
        }
    }
}

impl Collective for Reduction {
    fn role(&self) -> Role {
        self.role
    }

    fn written(&self) -> &Runs {
        if self.role == Role::Share { &[] } else { &self.all }
    }

    fn needs_values(&self) -> bool {
        self.code != op::ADD
    }

    fn backward(&self, what: &str, values: &Cells, gradient: &mut Cells) {
        let numbers = self.numbers(gradient);
        let total = together(what, |call| {
            let mut total = numbers.reduce(call, op::ADD, self.packed(gradient));
            if self.code != op::ADD {
                let own = self.packed(values);
                let extremes = numbers.reduce(call, self.code, own.clone());
                numbers.mask(call, &own, &extremes, &mut total);
            }
            total
        });
        gradient.unpack(&self.all, &total);
    }
}

#[track_caller]
fn reduce_value<T: Element>(method: &str, code: u8, value: T) -> T {
    struct Each<F>(F);
    impl<F: FnMut(Ty, u64) -> u64> Leaves<One> for Each<F> {
        fn leaf<S: Prim>(&mut self, leaf: &mut V<S, One>, _: usize) {
            *leaf = S::lift(S::decode(self.0(Ty::of::<S>(), S::encode(S::lower(*leaf)))));
        }
    }
    let (mut value, mut numbers, mut own) =
        (T::lift(value), Numbers { types: Vec::new(), cells: 1 }, Vec::new());
    let pack = |ty: Ty, bits| {
        let at = own.len();
        own.resize(at + ty.size, 0);
        write(ty, bits, &mut own[at..]);
        numbers.types.push(ty);
        bits
    };
    planes::walk(&mut value, Each(pack));
    let results =
        together(&format!("`{method}` of {}", element::<T>()), |call| numbers.reduce(call, code, own));
    let mut places = numbers.places();
    planes::walk(&mut value, Each(|ty, bits| places.next().map_or(bits, |(_, at)| read(ty, &results[at..]))));
    T::lower(value)
}

/// Checks that each rank holds the whole field, and says what the ranks must agree on to call `method` with it.
#[track_caller]
fn describe<T: Element, const K: usize>(method: &str, field: &Field<T, K>) -> String {
    assert!(
        field.subgrid().is_none(),
        "`{method}` takes a field that every rank holds whole, such as one of rank 0, and not a field of a domain; reduce \
         this rank's cells into one first, in a kernel or from `owned()`"
    );
    assert!(
        !field.is_sparse(),
        "`{method}` does not take a sparse field; make a dense copy with `to_layout(Layout::Soa)`"
    );
    format!("`{method}` of {} with shape {:?}", contents(field), field.shape())
}

#[track_caller]
fn reduce_field<T: Element, const K: usize>(method: &str, code: u8, field: &mut Field<T, K>) {
    let (what, reduction) = (describe(method, field), Reduction::new(code, Role::Reduce, field.len()));
    field.collective(&what, reduction.clone(), &mut |values, tangents| {
        together(&what, |call| reduction.forward(call, values, tangents));
    });
}

macro_rules! reductions {
    ($($name:ident $of_field:ident $code:ident $what:literal $note:literal $slope:literal;)*) => { $(
        #[doc = concat!("Returns ", $what, " of one number, vector or matrix from each rank, component by component. ", $note)]
        ///
        /// It is collective, and every rank gets the same bits.
        #[doc = concat!("On a tape, use [`", stringify!($of_field), "`](Self::", stringify!($of_field), ").")]
        ///
        /// # Panics
        ///
        /// If the ranks disagree.
        #[track_caller]
        pub fn $name<S: Scalar, T: Linear<S>>(&self, value: T) -> T {
            reduce_value(stringify!($name), op::$code, value)
        }

        #[doc = concat!("Replaces each cell of an ordinary field, such as a loss or a histogram, by ", $what, " of that cell on all ranks.")]
        #[doc = $note]
        ///
        /// It is collective, and every rank gets the same bits. It has both derivatives.
        #[doc = $slope]
        ///
        /// # Panics
        ///
        /// If the field is sparse or of a domain, or the ranks disagree.
        #[track_caller]
        pub fn $of_field<S: Scalar, T: Linear<S>, const K: usize>(&self, field: &mut Field<T, K>) {
            reduce_field(stringify!($of_field), op::$code, field);
        }
    )* };
}

impl<const N: usize> Domain<N> {
    reductions! {
        sum sum_field ADD "the sum" "Integers wrap." "";
        min min_field MIN "the least" "A NaN wins." "In a tie, they are those of the lowest rank.";
        max max_field MAX "the greatest" "A NaN wins." "In a tie, they are those of the lowest rank.";
    }

    /// Returns a clone of a parameter that all ranks hold, whose gradient is added up over the ranks. It is collective.
    ///
    /// Call it inside the recording, and give the clone to kernels. `backward` then leaves the whole gradient of `parameter`
    /// on every rank, with the same bits, so optimisers stay in step.
    ///
    /// # Panics
    ///
    /// If the field is sparse or of a domain, its values differ between ranks, or the ranks disagree.
    #[track_caller]
    #[must_use = "only what is computed from the returned field has its gradient added up"]
    pub fn share<T: Element, const K: usize>(&self, parameter: &Field<T, K>) -> Field<T, K> {
        let (what, mut shared) = (describe("share", parameter), parameter.clone());
        let own = format!("values with the hash {:x}", parameter.fingerprint());
        if let Some(difference) = together(&what, |call| call.difference(&own)) {
            panic!(
                "{what} needs the same values on every rank, and {difference}; compute them from the same seed or file"
            );
        }
        shared.collective(&what, Reduction::new(op::ADD, Role::Share, parameter.len()), &mut |_, _| {});
        shared
    }
}
