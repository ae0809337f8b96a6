//! One grid over several processes and machines, with MPI. See [the guide](crate::guide::scaling).
//!
//! A [`Domain`] gives each rank an ordinary field for its part of the grid. Without the feature `mpi`, or without `mpirun`,
//! the same program runs as one rank.

mod builder;
mod exchange;
mod files;
mod reduce;
mod split;

use std::any::{TypeId, type_name};
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Mutex;

use crate::error::or_panic;
use crate::field::{Field, FieldBuilder, Subgrid};
use crate::kernel;
use crate::value::Element;
use crate::world::WORLD;
pub use builder::DomainBuilder;
use split::Split;

/// A grid of rank `N` that is split over all the ranks of a job, one box for each.
///
/// Its fields have global indices, and a halo: copies of the neighbours' nearest cells, which
/// [`exchange`](Self::exchange) brings up to date. Kernels loop over the rank's own cells.
///
/// ```
/// use fieldloom::distributed::Domain;
/// use fieldloom::prelude::*;
///
/// #[kernel]
/// fn steepest(u: &Field<f32, 1>) -> f32 {
///     let mut most = 0.0f32;
///     for i in u.interior(1) {
///         most = most.max(u[i + 1] - u[i - 1]);
///     }
///     most
/// }
///
/// let domain = Domain::builder([100]).halo(1).build()?;
/// let mut u = domain.from_fn(|[i]| (i * i) as f32);
/// domain.exchange(&mut u);
/// assert_eq!(domain.max(steepest(&u)), 392.0);
/// # Ok::<(), fieldloom::Error>(())
/// ```
///
/// A method that is *collective* must be called by every rank, in the same order and with the same types. Ranks that do not
/// agree panic, which ends the job. So does a field that is not of this domain.
pub struct Domain<const N: usize> {
    split: Split<N>,
    subgrid: &'static Subgrid,
    /// How messages and errors refer to it.
    name: String,
    patterns: Mutex<exchange::Patterns<N>>,
}

impl<const N: usize> Domain<N> {
    /// Returns the number of this process, from zero.
    pub fn rank(&self) -> usize {
        WORLD.rank
    }

    /// Returns the number of processes.
    pub fn ranks(&self) -> usize {
        WORLD.ranks
    }

    /// Returns the cells of the whole grid along each axis.
    pub fn shape(&self) -> [usize; N] {
        self.split.shape
    }

    /// Returns the number of ranks along each axis.
    pub fn split(&self) -> [usize; N] {
        self.split.parts
    }

    /// Returns whether the cell at `index`, an array or a `Coord`, is one of this rank's own.
    pub fn owns(&self, index: impl Into<[i32; N]>) -> bool {
        self.own().iter().zip(index.into()).all(|(own, at)| own.contains(&at))
    }

    /// Starts a field for this rank's part and its halo. It takes any option but an offset.
    pub fn field<T: Element>(&self) -> FieldBuilder<T, N> {
        let (shape, offset) = self.stored();
        Field::builder(shape).offset(offset).subgrid(self.subgrid)
    }

    /// Returns a field of zeros for this rank's part and its halo.
    ///
    /// # Panics
    ///
    /// Where [`FieldBuilder::build`] returns an error.
    #[track_caller]
    pub fn zeros<T: Element>(&self) -> Field<T, N> {
        or_panic(self.field().build())
    }

    /// Returns a field with `f(index)` in each of this rank's own cells, and zeros in its halo.
    ///
    /// # Panics
    ///
    /// Where [`FieldBuilder::build`] returns an error.
    #[track_caller]
    #[allow(clippy::wrong_self_convention)]
    pub fn from_fn<T: Element>(&self, mut f: impl FnMut([i32; N]) -> T) -> Field<T, N> {
        let (own, (shape, offset)) = (self.own(), self.stored());
        let value = |position: [i32; N]| {
            let index = std::array::from_fn(|axis| position[axis] + offset[axis]);
            if (0..N).all(|axis| own[axis].contains(&index[axis])) { f(index) } else { T::ZERO }
        };
        or_panic(Field::from_fn(shape, value).rearranged(shape, offset)).in_subgrid(Some(self.subgrid))
    }

    fn own(&self) -> [Range<i32>; N] {
        self.split.own(WORLD.rank)
    }

    /// The shape and the offset of its fields.
    fn stored(&self) -> ([usize; N], [i32; N]) {
        let (own, halo) = (self.own(), self.split.halo);
        (
            std::array::from_fn(|k| own[k].len() + 2 * halo[k]),
            std::array::from_fn(|k| own[k].start - halo[k] as i32),
        )
    }

    /// Checks that the field is of this domain, and says what the ranks must agree on to call `method` with it.
    #[track_caller]
    fn describe<T: Element>(&self, method: &str, field: &Field<T, N>) -> String {
        assert!(
            field.subgrid() == Some(self.subgrid) && (field.shape(), field.offset()) == self.stored(),
            "`{method}` is given {} of shape {:?}, which does not belong to {}; make it with the domain's `zeros`, `from_fn` \
             or `field`",
            field.name().map_or("a field".into(), |name| format!("field `{name}`")),
            field.shape(),
            self.name
        );
        format!("`{method}` of {} in {}", contents(field), self.name)
    }
}

/// Names a type. Two types can have one name, but not one number.
fn element<T: Element>() -> String {
    let mut hasher = DefaultHasher::new();
    TypeId::of::<T>().hash(&mut hasher);
    let name = type_name::<T>();
    if name.contains("::") { format!("`{name}` (type {:x})", hasher.finish()) } else { format!("`{name}`") }
}

/// All that decides the bytes of a field's cells in a message, besides which cells they are.
fn contents<T: Element, const N: usize>(field: &Field<T, N>) -> String {
    if field.axes().is_sorted() {
        element::<T>()
    } else {
        format!("{} with axes {:?}", element::<T>(), field.axes())
    }
}

impl<const N: usize> fmt::Debug for Domain<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, of which rank {} owns {:?}", self.name, self.rank(), self.own())
    }
}

#[kernel(grad, dual, __derivatives_if = T::MAY_HOLD_FLOAT)]
fn owned<T: Element, const N: usize>(part: &Field<T, N>, own: &mut Field<T, N>) {
    for p in own.indices() {
        own[p] = part[p];
    }
}

impl<T: Element, const N: usize> Field<T, N> {
    /// Returns a copy of a [`Domain`]'s field without its halo: an ordinary field of this rank's cells, whose offset keeps
    /// their indices. Any other field is all its own. A tape follows the copy.
    ///
    /// # Panics
    ///
    /// If there is no memory for it.
    #[track_caller]
    pub fn owned(&self) -> Self {
        if self.subgrid().is_none() {
            return self.clone();
        }
        let own: [_; N] = std::array::from_fn(|axis| self.range(axis));
        let builder = Field::builder(own.clone().map(|own| own.len())).offset(own.map(|own| own.start));
        let mut own = or_panic(builder.axes(self.axes()).layout(self.layout()).device(self.device()).build());
        owned(self, &mut own);
        own
    }
}
