//! NumPy's `.npy` files. Nothing is allocated for a header's claims until the file is known to hold as much.
//!
//! The header is parsed here because `ndarray-npy` has no structured types, and `npyz` allocates whatever length
//! a header claims and cannot read Latin-1 names.

pub(crate) mod boxes;
mod header;
mod literal;
mod plan;

use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use super::file::{self, failed, invalid};
use super::records::{self, CHUNK_BYTES, places};
use super::schema::Schema;
use crate::error::Error;
use crate::field::Field;
use crate::value::Element;
use header::Header;
use plan::Plan;

impl<T: Element, const N: usize> Field<T, N> {
    /// Saves the cells as a NumPy `.npy` file, which is replaced whole or not at all.
    ///
    /// Vectors, matrices and arrays become trailing axes, and structs become structured types. The offset, name and
    /// layout are not saved.
    ///
    /// ```
    /// use fieldloom::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # std::env::set_current_dir(&folder).unwrap();
    ///
    /// Field::filled([5], vec3(1.0f32, 2.0, 3.0)).save_npy("wind.npy")?;
    /// assert_eq!(Field::<Vec3, 1>::load_npy("wind.npy")?.get([4]).z, 3.0);
    /// assert_eq!(Field::<f32, 2>::load_npy("wind.npy")?.shape(), [5, 3]);
    /// # Ok::<(), fieldloom::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the path cannot be written, or the field is of a [domain](crate::distributed::Domain::save_npy).
    #[track_caller]
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.check_entire("save_npy")?;
        self.may_densify("save_npy")?;
        let mut values = self.values("save_npy");
        file::save(path.as_ref(), &mut |out| write(&self.shape(), &mut values, out))
    }

    /// Loads a NumPy `.npy` file, of any byte order and order of axes, onto the default device.
    ///
    /// The file's type must be the element's, except that `f16` loads as `f32`, and complex numbers as `Vec2` or
    /// `DVec2`. A struct's members are matched by name.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is damaged, or has another type or rank.
    pub fn load_npy(path: impl AsRef<Path>) -> Result<Self, Error> {
        file::open(path.as_ref())
            .and_then(|(file, length)| read(&mut BufReader::new(file), length))
            .map_err(|error| failed(path.as_ref(), "load", error))
    }
}

pub(super) fn write<T: Element>(
    shape: &[usize],
    values: impl Iterator<Item = T>,
    out: &mut dyn Write,
) -> io::Result<()> {
    out.write_all(&header::encode(&Schema::of(T::outline()), shape))?;
    records::write(values, out)
}

/// Reads from a file that holds at most `length` bytes.
pub(super) fn read<T: Element, const N: usize>(
    reader: &mut dyn Read,
    length: u64,
) -> io::Result<Field<T, N>> {
    let header = Header::read(reader, length)?;
    read_data(reader, &header, length)
}

fn read_data<T: Element, const N: usize>(
    reader: &mut dyn Read,
    header: &Header,
    length: u64,
) -> io::Result<Field<T, N>> {
    let plan = Plan::new(header, length, &Schema::of(T::outline()), N)?;
    let (shape, sources) =
        (std::array::from_fn(|axis| plan.axes[axis].0), records::in_walk_order::<T, _>(&plan.sources));
    if plan.bytes == 0 {
        return Field::builder(shape).build().map_err(io::Error::other);
    }
    let mut cells = Cells::new(reader, &plan, header.fortran_order);
    let values = std::iter::from_fn(|| cells.next().map(|bytes| records::read(&sources, bytes)));
    let field = Field::from_values(shape, values).map_err(io::Error::other)?;
    cells.failure.map_or(Ok(field), Err)
}

/// The bytes of each cell in row-major order, until something fails.
struct Cells<'a> {
    reader: &'a mut dyn Read,
    plan: &'a Plan,
    /// The data that has not been read.
    left: usize,
    chunk: Vec<u8>,
    /// The bytes in a cell, and where in the chunk the next starts.
    step: usize,
    next: usize,
    /// In Fortran order, the chunk is all the data, and cells start at these places.
    scattered: Option<Box<dyn Iterator<Item = usize> + 'a>>,
    failure: Option<io::Error>,
}

impl<'a> Cells<'a> {
    fn new(reader: &'a mut dyn Read, plan: &'a Plan, fortran_order: bool) -> Self {
        let step = plan.bytes / plan.axes.iter().map(|&(len, _)| len).product::<usize>();
        let scattered = fortran_order.then(|| Box::new(places(&plan.axes)) as _);
        Self { reader, plan, left: plan.bytes, chunk: Vec::new(), step, next: 0, scattered, failure: None }
    }

    #[inline]
    fn next(&mut self) -> Option<&[u8]> {
        if self.next == self.chunk.len()
            && let Err(error) = self.refill()
        {
            self.failure = Some(error);
            return None;
        }
        let start = self.scattered.as_mut().map_or(Some(self.next), Iterator::next)?;
        self.next += self.step;
        let cell = &self.chunk[start..];
        for &(source, bytes, variants) in &self.plan.tags {
            let tag = source.bits(cell, bytes);
            if tag >= variants.into() {
                self.failure = Some(invalid(format!(
                    "it holds variant {tag} of an enum whose variants are 0..{variants}"
                )));
                return None;
            }
        }
        Some(cell)
    }

    fn refill(&mut self) -> io::Result<()> {
        let wanted = if self.scattered.is_some() {
            self.left
        } else {
            self.left.min(CHUNK_BYTES.next_multiple_of(self.step))
        };
        self.chunk.clear();
        let found = self.reader.take(wanted as u64).read_to_end(&mut self.chunk)?;
        if found < wanted {
            let (needed, found) = (self.plan.bytes, self.plan.bytes - self.left + found);
            return Err(invalid(format!(
                "it is truncated: the data needs {needed} bytes, and there are {found}"
            )));
        }
        (self.left, self.next) = (self.left - found, 0);
        Ok(())
    }
}
