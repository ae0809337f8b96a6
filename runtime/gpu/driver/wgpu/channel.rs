//! Gathers commands into submissions, and keeps only a few of those in flight.

use std::collections::VecDeque;
use std::sync::{Arc, mpsc};

use wgpu::{Buffer, BufferUsages};

use super::super::{Block, Channel, Command, Failure, Outcome, Part, Recording, own};
use super::Gpu;
use super::adapter::WORD_BYTES;
use super::step::{Step, Words, encode};

const BATCH: usize = 32;
const IN_FLIGHT: usize = 4;
/// Transfers go in pieces of this size, which bounds the staging memory.
const PIECE: usize = 16 << 20;

pub(super) struct Batches {
    gpu: Arc<Gpu>,
    steps: Vec<Step>,
    words: Words,
    /// Bytes uploaded since the last submission, which wgpu holds until the next.
    staged: usize,
    in_flight: VecDeque<wgpu::SubmissionIndex>,
    readback: Option<Buffer>,
}

impl Batches {
    pub fn new(gpu: Arc<Gpu>) -> Outcome<Self> {
        let words = Words::new(&gpu, WORD_BYTES)?;
        Ok(Self { gpu, steps: Vec::new(), words, staged: 0, in_flight: VecDeque::new(), readback: None })
    }

    fn push(&mut self, step: Step) -> Outcome<()> {
        self.steps.push(step);
        if self.steps.len() < BATCH { Ok(()) } else { self.submit() }
    }

    fn submit(&mut self) -> Outcome<()> {
        if self.steps.is_empty() && self.staged == 0 {
            return Ok(());
        }
        let gpu = &*self.gpu;
        let submitted = gpu.checked(|| {
            self.words.send(gpu);
            gpu.queue.submit([encode(gpu, &self.steps)])
        });
        self.steps.clear();
        self.staged = 0;
        self.in_flight.extend(submitted?);
        if self.in_flight.len() > IN_FLIGHT
            && let Some(oldest) = self.in_flight.pop_front()
        {
            gpu.wait(oldest)?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Outcome<()> {
        self.submit()?;
        self.in_flight.drain(..).next_back().map_or(Ok(()), |last| self.gpu.wait(last))
    }

    /// Downloads parts that together take `bytes`, each rounded up to a multiple of four.
    ///
    /// # Safety
    /// As for [`Channel::download`].
    unsafe fn fetch(&mut self, parts: &[Part], bytes: usize) -> Outcome<()> {
        // Taken, so that a buffer which a failure leaves mapped is not used again.
        let readback = match self.readback.take() {
            Some(buffer) if buffer.size() >= bytes as u64 => buffer,
            _ => {
                let size = bytes.next_power_of_two().max(4096) as u64;
                self.gpu.buffer(size, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?
            }
        };
        let mut at = 0;
        for part in parts {
            let len = part.len.next_multiple_of(4) as u64;
            let from = (own::<Buffer>(&**part.block).clone(), part.offset);
            self.steps.push(Step::Copy { from, to: (readback.clone(), at), len });
            at += len;
        }
        self.submit()?;
        let (sender, mapped) = mpsc::channel();
        self.gpu.checked(|| {
            readback.map_async(wgpu::MapMode::Read, ..at, move |result| drop(sender.send(result)))
        })?;
        self.finish()?;
        // Another thread's wait may have taken the callback, and be about to call it.
        mapped.recv().map_err(unreadable)?.map_err(unreadable)?;
        let view = readback.get_mapped_range(..at).map_err(unreadable)?;
        let mut rest = &view[..];
        for part in parts {
            let (from, after) = rest.split_at(part.len.next_multiple_of(4));
            // SAFETY: `from` has at least `len` bytes, and the caller gave room for them that nothing else uses.
            unsafe { part.to.copy_from_nonoverlapping(from.as_ptr(), part.len) };
            rest = after;
        }
        drop(view);
        self.gpu.checked(|| readback.unmap())?;
        self.readback = Some(readback);
        Ok(())
    }
}

fn unreadable(error: impl std::fmt::Display) -> Failure {
    Failure::Other(format!("wgpu could not read from the GPU: {error}"))
}

impl Channel for Batches {
    unsafe fn issue(&mut self, command: &Command) -> Outcome<()> {
        if Words::needed(&self.gpu, command) > self.words.room() {
            self.submit()?;
        }
        let step = Step::new(&self.gpu, command, &mut self.words)?;
        self.push(step)
    }

    fn upload(&mut self, block: &Block, offset: u64, from: &[u8]) -> Outcome<()> {
        let buffer = own::<Buffer>(&**block);
        for (piece, offset) in from.chunks(PIECE).zip((offset..).step_by(PIECE)) {
            // A write goes ahead of whatever has not been submitted.
            if !self.steps.is_empty() || self.staged >= PIECE {
                self.submit()?;
            }
            let (body, tail) = piece.split_at(piece.len() / 4 * 4);
            self.gpu.checked(|| {
                if !body.is_empty() {
                    self.gpu.queue.write_buffer(buffer, offset, body);
                }
                if !tail.is_empty() {
                    let mut last = [0; 4];
                    last[..tail.len()].copy_from_slice(tail);
                    self.gpu.queue.write_buffer(buffer, offset + body.len() as u64, &last);
                }
            })?;
            // Each write has a staging buffer of its own, so small ones must add up too.
            self.staged += piece.len().max(PIECE / 256);
        }
        Ok(())
    }

    unsafe fn download(&mut self, parts: &[Part]) -> Outcome<()> {
        let (mut pieces, mut bytes) = (Vec::new(), 0);
        for part in parts {
            for start in (0..part.len).step_by(PIECE) {
                let len = PIECE.min(part.len - start);
                if bytes + len > PIECE {
                    // SAFETY: the pieces are disjoint stretches of the caller's parts.
                    unsafe { self.fetch(&pieces, bytes)? };
                    pieces.clear();
                    bytes = 0;
                }
                let (offset, to) = (part.offset + start as u64, part.to.wrapping_add(start));
                pieces.push(Part { block: part.block, offset, len, to });
                bytes += len.next_multiple_of(4);
            }
        }
        if pieces.is_empty() {
            return self.finish();
        }
        // SAFETY: the pieces are disjoint stretches of the caller's parts.
        unsafe { self.fetch(&pieces, bytes) }
    }

    /// wgpu cannot submit a command buffer twice, so a recording saves only the bindings and the words.
    unsafe fn record(&mut self, commands: &[Command]) -> Outcome<Recording> {
        let gpu = &*self.gpu;
        let bytes: u64 = commands.iter().map(|command| Words::needed(gpu, command)).sum();
        let mut words = Words::new(gpu, bytes.max(16))?;
        let steps =
            commands.iter().map(|command| Step::new(gpu, command, &mut words)).collect::<Outcome<_>>()?;
        gpu.checked(|| words.send(gpu))?;
        Ok(Box::new(Recorded { steps, _commands: commands.to_vec() }))
    }

    fn replay(&mut self, recording: &Recording) -> Outcome<()> {
        own::<Recorded>(&**recording).steps.iter().try_for_each(|step| self.push(step.clone()))
    }
}

struct Recorded {
    steps: Vec<Step>,
    /// Holds the handles themselves, as a CUDA recording does.
    _commands: Vec<Command>,
}

impl Drop for Batches {
    fn drop(&mut self) {
        // What was issued still runs, though nobody is left to hear of a failure.
        let _ = self.submit();
    }
}
