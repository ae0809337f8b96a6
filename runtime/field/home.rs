//! Where the cells of one claim are up to date: on the host, on a GPU, or both.
//!
//! 1. Whoever uses cells on the host asks for them first, with [`Addresses::on_host`], and a launch on a GPU with
//!    [`Home::on_device`]. Either copies only what is missing.
//! 2. Cells become missing on the host only through a writer, which has passed the gate. So bringing them back, which
//!    a reader may do, touches no byte that anyone is using.
//! 3. On the device a claim has a block to itself. Planes lie as on the host, and records lie side by side.
//! 4. Sparse cells are always away, and are refused to both. Only code that asks for [`Addresses::blocks`] reaches them.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::geometry::Geometry;
use super::intervals::Intervals;
use super::sparse::Blocks;
use crate::error::Error;
use crate::gpu::{Allocation, Capture, Gpu, Queue, lock};
use crate::value::planes::Addresses;

/// Cells move in multiples of this many, which keeps every copy aligned.
const PAGE: usize = 256;

/// What the host is about to do to some cells.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    Read,
    Change,
    /// Write them, and read none. That spares a download if they are all the cells, and each is one number.
    Replace,
}

pub(crate) struct Home {
    base: NonNull<u8>,
    geometry: Geometry,
    /// False while the host has all cells and no device has any, which spares the lock.
    is_away: AtomicBool,
    abroad: Mutex<Abroad>,
    blocks: Option<Box<Blocks>>,
}

// SAFETY: `base` is only followed under the lock, for cells that by invariant 2 nobody else is writing.
unsafe impl Send for Home {}
// SAFETY: as for `Send`.
unsafe impl Sync for Home {}

#[derive(Default)]
enum Abroad {
    #[default]
    Nothing,
    /// The cells are zeros that have not been written anywhere yet.
    Blank,
    Mirror(Box<Mirror>),
}

struct Mirror {
    allocation: Arc<Allocation>,
    missing_on_host: Intervals,
    missing_on_device: Intervals,
    /// The least cells that the next download takes. It doubles, so that a loop of small reads makes few.
    ahead: usize,
}

/// What the host has of a new home's cells.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    Values,
    Zeros,
}

impl Addresses {
    #[inline(always)]
    pub fn home<'a>(self) -> Option<&'a Home> {
        // SAFETY: the home is part of the claim that keeps these addresses alive.
        unsafe { self.home.as_ref() }
    }

    #[inline(always)]
    pub fn is_away(self) -> bool {
        self.home().is_some_and(|home| home.is_away.load(Ordering::Acquire))
    }

    /// The blocks, if the cells are sparse.
    #[inline(always)]
    pub fn blocks<'a>(self) -> Option<&'a Blocks> {
        self.home()?.blocks.as_deref()
    }

    /// # Safety
    /// The cells are sparse.
    #[inline(always)]
    pub unsafe fn blocks_unchecked<'a>(self) -> &'a Blocks {
        // SAFETY: passed on to the caller.
        unsafe { self.blocks().unwrap_unchecked() }
    }

    /// The GPU that has a copy of dense cells.
    pub fn gpu(self) -> Option<&'static Gpu> {
        match &*lock(&self.home().filter(|_| self.is_away())?.abroad) {
            Abroad::Mirror(mirror) => Some(mirror.allocation.gpu()),
            _ => None,
        }
    }

    /// Makes these cells usable on the host.
    ///
    /// # Panics
    /// If a launch has faulted or the device fails.
    #[inline(always)]
    #[track_caller]
    pub fn on_host(self, cells: Range<usize>, need: Need) -> Self {
        if self.is_away() {
            self.bring(cells, need);
        }
        self
    }

    #[inline(always)]
    #[track_caller]
    pub fn all_on_host(self, need: Need) -> Self {
        self.on_host(0..usize::MAX, need)
    }

    #[cold]
    #[track_caller]
    fn bring(self, cells: Range<usize>, need: Need) {
        match self.home().map(|home| home.on_host(cells, need)) {
            // A second panic would end the process.
            Some(Err(Error::Fault { .. })) if std::thread::panicking() => {}
            Some(Err(error)) => panic!("{error}"),
            _ => {}
        }
    }
}

impl Home {
    pub(super) fn new(base: NonNull<u8>, geometry: Geometry) -> Self {
        Home { base, geometry, is_away: AtomicBool::new(false), abroad: Mutex::default(), blocks: None }
    }

    pub(super) fn sparse(blocks: Blocks, geometry: Geometry) -> Self {
        let home = Home::new(blocks.zeros(), geometry);
        Home { is_away: AtomicBool::new(true), blocks: Some(Box::new(blocks)), ..home }
    }

    /// Upholds invariant 4.
    fn check_dense(&self) -> Result<(), Error> {
        let reason = "this needs a field whose cells are all in memory, and is given a sparse one; use a \
                      `#[kernel(sparse)]` or `active_cells`, or make a dense copy with `to_layout(Layout::Soa)`";
        if self.blocks.is_none() { Ok(()) } else { Err(Error::InvalidInput { reason: reason.into() }) }
    }

    /// Says that the cells are zeros, whatever the host's bytes are.
    pub(super) fn blank(&self) {
        *lock(&self.abroad) = Abroad::Blank;
        self.is_away.store(true, Ordering::Release);
    }

    /// Whether a part of the claim is all of it.
    pub(super) fn is_all(&self, part: &Geometry) -> bool {
        part.record.bytes == self.geometry.record.bytes
    }

    pub fn cell_bytes(&self) -> usize {
        self.geometry.record.bytes
    }

    pub fn device_bytes(&self) -> u64 {
        let Geometry { record, len, plane, step, .. } = self.geometry;
        (record.bytes * if step == 0 { plane } else { len }) as u64
    }

    /// Where a part of this claim starts in its block, and its step there.
    pub fn on_device_at(&self, at: Addresses) -> (usize, usize) {
        (at.base.addr() - self.base.addr().get(), if at.step == 0 { 0 } else { self.cell_bytes() })
    }

    /// Gives the cells a block on a GPU now, so that a lack of memory is an error.
    pub(super) fn attach(&self, gpu: &'static Gpu, start: Start) -> Result<(), Error> {
        if let Some(blocks) = &self.blocks {
            return blocks.on_device(gpu, false).map(drop);
        }
        let (queue, mut abroad) = (Queue::current(gpu)?, lock(&self.abroad));
        if start == Start::Zeros {
            *abroad = Abroad::Blank;
        }
        let mirror = self.mirror(&mut abroad, &queue)?;
        if start == Start::Zeros {
            mirror.missing_on_host = Intervals::default();
        }
        Ok(())
    }

    /// The mirror on a queue's device.
    fn mirror<'a>(&self, abroad: &'a mut Abroad, queue: &Arc<Queue>) -> Result<&'a mut Mirror, Error> {
        if let Abroad::Mirror(mirror) = abroad
            && mirror.allocation.gpu() != queue.gpu
        {
            self.download(mirror, 0..self.geometry.len)?;
            *abroad = Abroad::Nothing;
        }
        if !matches!(abroad, Abroad::Mirror(_)) {
            let (is_blank, mut mirror) = (matches!(abroad, Abroad::Blank), self.unfilled(queue)?);
            if is_blank {
                queue.zero(&mirror.allocation, 0..self.device_bytes().max(1).next_multiple_of(4))?;
            } else {
                std::mem::swap(&mut mirror.missing_on_host, &mut mirror.missing_on_device);
            }
            *abroad = Abroad::Mirror(mirror);
            self.is_away.store(true, Ordering::Release);
        }
        let Abroad::Mirror(mirror) = abroad else { unreachable!("one was just made") };
        Ok(mirror)
    }

    /// A mirror whose block is about to get all the cells.
    fn unfilled(&self, queue: &Queue) -> Result<Box<Mirror>, Error> {
        let (allocation, missing_on_host) =
            (queue.allocate(self.device_bytes())?, Intervals::of(0..self.geometry.len));
        Ok(Box::new(Mirror {
            allocation,
            missing_on_host,
            missing_on_device: Intervals::default(),
            ahead: PAGE,
        }))
    }

    /// Makes all cells usable by what is next issued to `queue`. Only a caller that has passed the gate `writes`.
    pub fn on_device(&self, queue: &Arc<Queue>, writes: bool) -> Result<Arc<Allocation>, Error> {
        self.check_dense()?;
        let mut abroad = lock(&self.abroad);
        let mirror = self.mirror(&mut abroad, queue)?;
        while let Some(cells) = mirror.missing_on_device.first() {
            self.upload(queue, &mirror.allocation, cells.clone())?;
            mirror.missing_on_device.remove(cells);
        }
        if writes {
            mirror.missing_on_host.insert(0..self.geometry.len);
            mirror.ahead = PAGE;
        }
        Ok(mirror.allocation.clone())
    }

    /// Gives another home, of the same record and length and with no other user, the cells of this one.
    pub(super) fn copy_to(&self, to: &Home, gpu: &'static Gpu) -> Result<(), Error> {
        let queue = Queue::current(gpu)?;
        let (from, mirror) = (self.on_device(&queue, false)?, to.unfilled(&queue)?);
        let bytes = self.device_bytes().min(to.device_bytes()).max(1).next_multiple_of(4);
        queue.copy(&from, &mirror.allocation, 0..bytes, false)?;
        *lock(&to.abroad) = Abroad::Mirror(mirror);
        to.is_away.store(true, Ordering::Release);
        Ok(())
    }

    fn on_host(&self, cells: Range<usize>, need: Need) -> Result<(), Error> {
        self.check_dense()?;
        Capture::interrupt();
        let (len, mut abroad) = (self.geometry.len, lock(&self.abroad));
        let mirror = match &mut *abroad {
            Abroad::Nothing => return Ok(()),
            Abroad::Blank => {
                // SAFETY: a blank home has its allocation to itself, and nobody has used its bytes.
                unsafe { self.base.write_bytes(0, self.device_bytes() as usize) };
                *abroad = Abroad::Nothing;
                self.is_away.store(false, Ordering::Release);
                return Ok(());
            }
            Abroad::Mirror(mirror) => mirror,
        };
        let pages = cells.start / PAGE * PAGE..cells.end.min(len).next_multiple_of(PAGE).min(len);
        // Bytes between the leaves are copied too, so they must have been written once.
        let is_replaced =
            need == Need::Replace && cells.start == 0 && cells.end >= len && self.geometry.record.is_leaf;
        let mut outcome = Ok(());
        if is_replaced {
            mirror.missing_on_host = Intervals::default();
        } else if mirror.missing_on_host.meets(&pages) {
            let ahead = pages.start.saturating_sub(mirror.ahead - PAGE)
                ..pages.end.max(pages.start + mirror.ahead).min(len);
            mirror.ahead = (2 * mirror.ahead).min(len.next_power_of_two().max(PAGE));
            outcome = self.download(mirror, ahead);
        }
        if need != Need::Read && !mirror.missing_on_host.meets(&pages) {
            mirror.missing_on_device.insert(pages);
        }
        outcome
    }

    /// For each run of bytes that holds some of these cells on the device, its start and its length.
    fn runs(&self, cells: &Range<usize>, mut visit: impl FnMut(usize, usize)) {
        let Geometry { record, plane, step, .. } = self.geometry;
        if step != 0 {
            return visit(cells.start * record.bytes, cells.len() * record.bytes);
        }
        (record.leaves)(&mut |leaf| {
            visit(leaf.offset * plane + cells.start * leaf.bytes, cells.len() * leaf.bytes)
        });
    }

    /// Whether other fields lie between the cells on the host.
    fn is_interleaved(&self) -> bool {
        self.geometry.step > self.cell_bytes()
    }

    fn upload(&self, queue: &Arc<Queue>, to: &Arc<Allocation>, cells: Range<usize>) -> Result<(), Error> {
        // SAFETY: the host has these cells, and nobody writes them while a launch that uses them is issued.
        let bytes = |start: usize, len: usize| unsafe {
            std::slice::from_raw_parts(self.base.as_ptr().add(start), len)
        };
        if self.is_interleaved() {
            let records = cells.clone().flat_map(|cell| bytes(cell * self.geometry.step, self.cell_bytes()));
            return queue.upload(
                to,
                (cells.start * self.cell_bytes()) as u64,
                &records.copied().collect::<Vec<_>>(),
            );
        }
        let mut outcome = Ok(());
        self.runs(&cells, |start, len| {
            outcome = outcome.clone().and_then(|()| queue.upload(to, start as u64, bytes(start, len)))
        });
        outcome
    }

    /// After a fault, the cells have come all the same.
    fn download(&self, mirror: &mut Mirror, cells: Range<usize>) -> Result<(), Error> {
        let (queue, size) = (Queue::current(mirror.allocation.gpu())?, self.cell_bytes());
        let (missing, mut parts) = (mirror.missing_on_host.within(cells.clone()), Vec::new());
        let mut records = vec![0u8; if self.is_interleaved() { cells.len() * size } else { 0 }];
        let host = if self.is_interleaved() {
            records.as_mut_ptr().wrapping_sub(cells.start * size)
        } else {
            self.base.as_ptr()
        };
        for cells in &missing {
            self.runs(cells, |start, len| {
                parts.extend((len > 0).then(|| (start as u64, len, host.wrapping_add(start))))
            });
        }
        // SAFETY: the runs are within the host's bytes or the vector, and by invariant 2 nobody is using them.
        let download = || unsafe { queue.download(&mirror.allocation, &parts) };
        let outcome = download();
        if let Err(error) = &outcome {
            // A fault of another queue comes before the copy.
            if matches!(error, Error::Fault { .. }) { download()? } else { return outcome }
        }
        for cell in missing.into_iter().filter(|_| self.is_interleaved()).flatten() {
            // SAFETY: likewise.
            unsafe {
                self.base
                    .as_ptr()
                    .add(cell * self.geometry.step)
                    .copy_from(host.wrapping_add(cell * size), size)
            }
        }
        mirror.missing_on_host.remove(cells);
        outcome
    }
}
