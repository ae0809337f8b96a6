//! Tells tapes and forward mode what the host does to a field.
//!
//! While none is open, an access costs one relaxed load at most.

use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

use super::memory::Old;
use super::storage::{Storage, Writer};
use super::{Buffer, Field, Form};
use crate::autodiff::{self, Lineage, Subject, host};
use crate::error::{Error, or_panic};
use crate::value::Element;

/// Gives the lineage for a part of a field.
pub(super) type Derive = fn(&Lineage, &Subject, usize, Form, &'static Location<'static>) -> Lineage;

impl<T: Element, const N: usize> Field<T, N> {
    pub(crate) fn lineage(&self) -> &Lineage {
        &self.lineage
    }

    pub(crate) fn lineage_mut(&mut self) -> &mut Lineage {
        &mut self.lineage
    }

    pub(crate) fn form(&self) -> Form {
        self.storage.form()
    }

    pub(crate) fn subject(&self) -> Subject {
        Subject { form: self.form(), name: self.name.clone() }
    }

    /// Shares the cells.
    pub(crate) fn buffer(&self) -> Buffer {
        self.storage.to_buffer()
    }

    /// Passes the write gate for a caller that looks after the lineage.
    #[track_caller]
    pub(crate) fn unshare(&mut self) {
        self.storage.gate(Old::Keep);
    }

    /// A field like this one around derivatives of it, whose name ends in `suffix`.
    pub(crate) fn around(&self, cells: &Buffer, suffix: &str, lineage: Lineage) -> Self {
        assert!(cells.form().len == self.len());
        let cells = &mut cells.clone();
        self.lend_variants(cells);
        let name = self.name().map(|name| format!("{name}{suffix}").into());
        Field {
            storage: Storage::from_buffer(cells),
            shape: self.shape,
            device: self.device.clone(),
            name,
            lineage,
        }
    }

    /// The floats of `other`, in this field's layout and order of axes. The other leaves are zero.
    pub(crate) fn floats_of(&self, other: &Self) -> Result<Buffer, Error> {
        if self.shape() != other.shape() {
            return Err(Error::ShapeMismatch {
                expected: self.shape().to_vec(),
                found: other.shape().to_vec(),
            });
        }
        if self.axes() == other.axes() {
            return Ok(other.buffer().floats_at(0, self.form()));
        }
        let mut ordered = or_panic(
            Storage::<T>::zeroed(self.len(), self.layout()).map_err(|no| no.for_shape(&self.shape())),
        );
        ordered
            .gate(Old::Discard)
            .write_all(self.shape, other.shape.cells().map(|cell| other.storage.read(cell)));
        Ok(ordered.to_buffer().floats_at(0, self.form()))
    }

    /// A field of the same shape, whose `storage` holds the part of each element that starts at `offset`.
    #[inline]
    #[track_caller]
    pub(super) fn derived<U: Element>(
        &self,
        storage: Storage<U>,
        offset: usize,
        name: Option<Arc<str>>,
        derive: Derive,
    ) -> Field<U, N> {
        let lineage = match self.lineage.is_none() {
            true => Lineage::NONE,
            false => derive(&self.lineage, &self.subject(), offset, storage.form(), Location::caller()),
        };
        Field { storage, shape: self.shape, device: self.device.clone(), name, lineage }
    }

    /// The values are about to go to the host, through `method`.
    #[inline]
    #[track_caller]
    pub(crate) fn note_read(&self, method: &'static str) {
        if !self.lineage.is_none() && autodiff::is_open() {
            host::read(&self.lineage, self.name(), method, Location::caller());
        }
    }

    /// Passes the gate, for `work` to overwrite exactly these cells.
    #[inline]
    #[track_caller]
    pub(super) fn write(&mut self, cells: Range<usize>, old: Old, work: impl FnOnce(Writer<'_, T>)) {
        if autodiff::is_open() {
            return self.write_in_the_open(cells, old, work);
        }
        self.lineage.forget_values();
        work(self.storage.gate(old));
    }

    #[cold]
    #[track_caller]
    fn write_in_the_open(&mut self, cells: Range<usize>, old: Old, work: impl FnOnce(Writer<'_, T>)) {
        let (subject, before, mut work) = (self.subject(), self.buffer(), Some(work));
        let Field { storage, lineage, .. } = self;
        host::write(lineage, &subject, before, cells, Location::caller(), &mut || {
            work.take().expect("the gate is passed once")(storage.gate(old));
            storage.to_buffer()
        });
    }

    /// Passes the gate for a view that may read and write any cell, and may outlive a recording. So a tape
    /// keeps its share of the cells, and the field moves.
    #[inline]
    #[track_caller]
    pub(crate) fn expose(&mut self, method: &'static str) {
        if !self.lineage.is_none() {
            let subject = self.subject();
            host::expose(&mut self.lineage, &subject, method, Location::caller());
        }
        self.storage.gate(Old::Keep);
    }

    /// The part of each element that starts at `offset` has taken the values of `member`.
    pub(super) fn note_return<U: Element>(
        &mut self,
        member: &Field<U, N>,
        offset: usize,
        site: &'static Location<'static>,
    ) {
        if !autodiff::is_open() {
            return self.lineage.forget_values();
        }
        let (whole, lines_up) =
            (self.subject(), (self.shape(), self.axes()) == (member.shape(), member.axes()));
        host::insert(
            (&mut self.lineage, &whole),
            (&member.lineage, &member.subject()),
            offset,
            lines_up,
            site,
        );
    }
}
