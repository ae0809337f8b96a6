//! Writes and reads a `.npy` file one box of its cells at a time.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use super::header::{self, Header};
use super::plan::Plan;
use crate::field::{Field, runs_of_box};
use crate::io::file::{self, Draft, invalid};
use crate::io::schema::Schema;
use crate::value::Element;

/// The bytes of some cells, as a file holds them.
pub(crate) fn records<T: Element>(values: impl Iterator<Item = T>) -> Vec<u8> {
    let mut bytes = Vec::new();
    crate::io::records::write(values, &mut bytes).expect("a vector takes all bytes");
    bytes
}

pub(crate) struct BoxWriter {
    draft: Draft,
    shape: Vec<usize>,
    /// The bytes before the data, and those in a cell.
    header: u64,
    record: usize,
}

impl BoxWriter {
    pub fn create<T: Element>(path: &Path, shape: &[usize]) -> io::Result<Self> {
        let (mut draft, schema) = (Draft::create(path)?, Schema::of(T::outline()));
        let header = header::encode(&schema, shape);
        draft.write_all(&header)?;
        Ok(BoxWriter { draft, shape: shape.into(), header: header.len() as u64, record: schema.bytes() })
    }

    /// Takes the [`records`] of the box in row-major order.
    pub fn write(&mut self, positions: &[Range<usize>], mut bytes: &[u8]) -> io::Result<()> {
        let axes: Vec<_> = self.shape.iter().copied().zip(positions.iter().cloned()).collect();
        for run in runs_of_box(&axes) {
            self.draft.seek(SeekFrom::Start(self.header + run.start as u64 * self.record as u64))?;
            self.draft
                .write_all(bytes.split_off(..run.len() * self.record).expect("each cell has a record"))?;
        }
        Ok(())
    }

    /// The boxes have covered the shape.
    pub fn commit(self) -> io::Result<()> {
        self.draft.commit()
    }
}

/// Reads a box of a file that must have this shape.
pub(crate) fn read<T: Element, const N: usize>(
    path: &Path,
    shape: [usize; N],
    positions: &[Range<usize>; N],
) -> io::Result<Field<T, N>> {
    let (mut file, length) = file::open(path)?;
    let mut header = Header::read(&mut file, length)?;
    Plan::new(&header, length, &Schema::of(T::outline()), N)?;
    if header.shape[..N] != shape {
        let found = &header.shape[..N];
        return Err(invalid(format!(
            "it holds a grid of shape {found:?}, but the domain has shape {shape:?}"
        )));
    }
    let along =
        |(axis, &length): (usize, &usize)| (length, positions.get(axis).cloned().unwrap_or(0..length));
    let mut axes: Vec<_> = header.shape.iter().enumerate().map(along).collect();
    header.shape = axes.iter().map(|axis| axis.1.len()).collect();
    if header.fortran_order {
        axes.reverse();
    }
    let byte = |item: usize| header.bytes + (item * header.item.bytes()) as u64;
    let runs = runs_of_box(&axes).into_iter().rev().map(|run| byte(run.start)..byte(run.end)).collect();
    super::read_data(&mut BufReader::new(Stretches { file, runs }), &header, length)
}

/// Some stretches of a file, one after another.
struct Stretches {
    file: File,
    /// The next is the last.
    runs: Vec<Range<u64>>,
}

impl Read for Stretches {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.runs.pop_if(|run| run.is_empty()).is_some() {}
        let Some(run) = self.runs.last_mut() else { return Ok(0) };
        self.file.seek(SeekFrom::Start(run.start))?;
        let count = (&mut self.file).take(run.end - run.start).read(buffer)?;
        run.start += count as u64;
        Ok(count)
    }
}
