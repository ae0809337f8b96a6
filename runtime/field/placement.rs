//! Several fields in one allocation.

use std::sync::Arc;

use super::Field;
use super::geometry::Record;
use super::home::Start;
use super::memory::Memory;
use super::shape::{Shape, column_major, row_major};
use super::storage::Storage;
use crate::autodiff::Lineage;
use crate::device::Device;
use crate::error::Error;
use crate::value::Element;

/// Interleaves several fields of one shape in one allocation, as the members of an array of C structs.
///
/// The fields are owned apart: each can be moved, dropped or written on its own thread. A clone of one is
/// copied at once into an allocation of its own, so that the original keeps its place.
///
/// ```
/// use fieldloom::prelude::*;
///
/// let (kind, mass) = Placement::dense([16]).names(["kind", "mass"]).place::<(u8, f32)>()?;
/// assert_eq!(mass.as_ptr().addr() - kind.as_ptr().addr(), 4);
/// assert_eq!((kind.byte_strides(), mass.byte_strides()), ([8], [8]));
/// # Ok::<(), fieldloom::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a placement makes no fields until `place` is called"]
pub struct Placement<const N: usize> {
    shape: [usize; N],
    offset: [i32; N],
    axes: [usize; N],
    names: Option<Vec<String>>,
    device: Option<Device>,
}

impl<const N: usize> Placement<N> {
    /// Starts a placement in which every cell of `shape` exists.
    pub fn dense(shape: [usize; N]) -> Self {
        Placement { shape, offset: [0; N], axes: row_major(), names: None, device: None }
    }

    /// Sets the names by which errors refer to the fields, one for each.
    pub fn names(self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self { names: Some(names.into_iter().map(|name| name.as_ref().to_owned()).collect()), ..self }
    }

    /// Sets the first index along each axis, from an array or a `Coord`. Unset, indices start at zero.
    ///
    /// An offset of another rank than the shape's does not compile:
    ///
    /// ```compile_fail,E0277
    /// fieldloom::Placement::dense([4]).offset([-1, -1]);
    /// ```
    pub fn offset(self, offset: impl super::builder::Offset<N>) -> Self {
        Self { offset: offset.into(), ..self }
    }

    /// Orders the axes in memory, as [`FieldBuilder::axes`](super::FieldBuilder::axes) does.
    pub fn axes(self, axes: [usize; N]) -> Self {
        Self { axes, ..self }
    }

    /// Makes the first axis vary fastest in memory, and the last slowest.
    pub fn column_major(self) -> Self {
        self.axes(column_major())
    }

    /// Sets where the fields live. Unset, that is [`Device::default`].
    pub fn device(self, device: &Device) -> Self {
        Self { device: Some(device.clone()), ..self }
    }

    /// Makes a field of zeros for each type in the tuple `E`, and returns them as a tuple.
    ///
    /// # Errors
    ///
    /// If names were given but not one for each field, and where
    /// [`FieldBuilder::build`](super::FieldBuilder::build) fails.
    pub fn place<E: Elements>(self) -> Result<E::Fields<N>, Error> {
        E::place(self)
    }

    fn allocate(self, records: &[Record]) -> Result<Seats<N>, Error> {
        let shape = Shape::new(self.shape, self.offset, self.axes)?;
        if let Some(names) = self.names.as_ref().filter(|names| names.len() != records.len()) {
            return Err(Error::NameCountMismatch { names: names.clone(), fields: records.len() });
        }
        let device = self.device.map_or_else(Device::try_default, Ok)?;
        let parts = Memory::interleaved(records, shape.len()).map_err(|no| no.for_shape(&self.shape))?;
        parts.iter().try_for_each(|part| part.attach(&device, Start::Zeros))?;
        Ok(Seats {
            shape,
            device,
            parts: parts.into_iter(),
            names: self.names.unwrap_or_default().into_iter(),
        })
    }
}

/// The fields of a placement, before they have types.
struct Seats<const N: usize> {
    shape: Shape<N>,
    device: Device,
    parts: std::vec::IntoIter<Memory>,
    names: std::vec::IntoIter<String>,
}

impl<const N: usize> Seats<N> {
    /// # Safety
    /// The next part was made for the record of `T`.
    unsafe fn next<T: Element>(&mut self) -> Field<T, N> {
        // SAFETY: the part is zeros, of the right record.
        let storage = unsafe { Storage::new(self.parts.next().expect("each record has a part")) };
        Field {
            storage,
            shape: self.shape,
            device: self.device.clone(),
            name: self.names.next().map(Arc::from),
            lineage: Lineage::NONE,
        }
    }
}

/// A tuple of 1 to 12 element types.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tuple of element types",
    note = "write `place::<(A, B)>()` with 1 to 12 types; a tuple of one is `(A,)`"
)]
pub trait Elements {
    /// A field for each type.
    type Fields<const N: usize>;
    #[doc(hidden)]
    fn place<const N: usize>(placement: Placement<N>) -> Result<Self::Fields<N>, Error>;
}

macro_rules! tuples {
    () => {};
    ($($t:ident)+) => {
        impl<$($t: Element),+> Elements for ($($t,)+) {
            type Fields<const N: usize> = ($(Field<$t, N>,)+);

            fn place<const N: usize>(placement: Placement<N>) -> Result<Self::Fields<N>, Error> {
                let mut seats = placement.allocate(&[$(Record::of::<$t>()),+])?;
                // SAFETY: the types come in the order of the records.
                Ok(unsafe { ($(seats.next::<$t>(),)+) })
            }
        }
        tuples!(@rest $($t)+);
    };
    (@rest $first:ident $($t:ident)*) => { tuples!($($t)*); };
}
tuples!(A B C D E F G H I J K L);
