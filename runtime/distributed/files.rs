//! The whole grid in one place: on rank 0, or in a file.
//!
//! Rank 0 asks for one part at a time, so a save never has more than one other rank's cells in its memory.

use std::ops::Range;
use std::path::Path;

use super::{Domain, element};
use crate::error::{Error, or_panic};
use crate::field::Field;
use crate::io::file::failed;
use crate::io::npy::boxes::{self, BoxWriter};
use crate::value::Element;
use crate::world::{Call, WORLD, together};

/// On rank 0, gives `take` the bytes of each rank in turn. All ranks have agreed on the call.
fn collect(call: &mut Call, own: impl FnOnce() -> Vec<u8>, mut take: impl FnMut(usize, Vec<u8>)) {
    if WORLD.rank != 0 {
        call.receive(0);
        return call.send(0, own());
    }
    take(0, own());
    for rank in 1..WORLD.ranks {
        call.send(rank, Vec::new());
        take(rank, call.receive(rank));
    }
}

impl<const N: usize> Domain<N> {
    fn positions(&self, rank: usize) -> [Range<usize>; N] {
        self.split.own(rank).map(|own| own.start as usize..own.end as usize)
    }

    /// Returns the whole grid on rank 0, as an ordinary field with the same device and layout, and `None` on the others. It is
    /// collective. It has no derivative, and to a tape it is a read by the host.
    ///
    /// # Panics
    ///
    /// If the field is not of this domain, the ranks disagree, or rank 0 has no memory for the grid.
    #[track_caller]
    pub fn gather<T: Element>(&self, field: &Field<T, N>) -> Option<Field<T, N>> {
        let what = self.describe("gather", field);
        field.note_read("gather");
        let whole =
            Field::builder(self.shape()).axes(field.axes()).layout(field.layout()).device(field.device());
        let whole = (WORLD.rank == 0).then(|| whole.build()).transpose();
        or_panic(together(&what, |call| {
            let mut whole = call.agree(whole)?;
            let own = || {
                let mut bytes = Vec::new();
                field.pack(&field.runs(&self.own()), &mut bytes);
                bytes
            };
            collect(call, own, |rank, bytes| {
                whole.iter_mut().for_each(|whole| whole.unpack(&whole.runs(&self.split.own(rank)), &bytes));
            });
            Ok(whole)
        }))
    }

    /// Saves the whole grid without halos as one NumPy `.npy` file, the same that [`Field::save_npy`] would write in a single
    /// process. It is collective. Rank 0 writes the file, one rank's part at a time, and replaces it whole or not at all.
    ///
    /// # Errors
    ///
    /// On every rank, if rank 0 cannot write the path.
    ///
    /// # Panics
    ///
    /// If the field is not of this domain, or the ranks disagree.
    #[track_caller]
    pub fn save_npy<T: Element>(&self, field: &Field<T, N>, path: impl AsRef<Path>) -> Result<(), Error> {
        let (what, path) = (self.describe("save_npy", field), path.as_ref());
        let fail = |error| failed(path, "write", error);
        field.note_read("save_npy");
        together(&what, |call| {
            let writer = (WORLD.rank == 0).then(|| BoxWriter::create::<T>(path, &self.shape())).transpose();
            let (mut writer, mut outcome) = (call.agree(writer.map_err(fail))?, Ok(()));
            let own = || boxes::records(field.own_values());
            collect(call, own, |rank, bytes| {
                if let Some(writer) = writer.as_mut().filter(|_| outcome.is_ok()) {
                    outcome = writer.write(&self.positions(rank), &bytes);
                }
            });
            call.agree(outcome.and_then(|()| writer.map_or(Ok(()), BoxWriter::commit)).map_err(fail))
        })
    }

    /// Loads this rank's part of a `.npy` file of the whole grid, however many ranks saved it. It is collective. Each rank
    /// reads only its own cells, so each must see the file. The halo is zero until it is exchanged.
    ///
    /// # Errors
    ///
    /// On every rank, if the file's shape is not the domain's, or [`Field::load_npy`] would fail on any.
    ///
    /// # Panics
    ///
    /// If the ranks disagree.
    #[track_caller]
    pub fn load_npy<T: Element>(&self, path: impl AsRef<Path>) -> Result<Field<T, N>, Error> {
        let (path, what) = (path.as_ref(), format!("`load_npy` of {} in {}", element::<T>(), self.name));
        let load = || {
            let own = boxes::read::<T, N>(path, self.shape(), &self.positions(WORLD.rank));
            let (own, mut field, mut bytes) =
                (own.map_err(|error| failed(path, "load", error))?, self.field().build()?, Vec::new());
            own.pack(&[Range { start: 0, end: own.len() }], &mut bytes);
            drop(own);
            field.unpack(&field.runs(&self.own()), &bytes);
            Ok(field)
        };
        together(&what, |call| call.agree(load()))
    }
}
