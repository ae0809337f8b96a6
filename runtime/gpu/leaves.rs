//! Filling and adding leaves on a device, for fields and gradients of any element.

use std::any::TypeId;
use std::ops::Range;

use super::executor::Loop;
use super::ir::{Kind, Ty};
use super::launch::Launch;
use super::lower::Sharing;
use super::{Gpu, Queue};
use crate::error::Error;
use crate::launch::{Axis, Space, Task};
use crate::mode::Permission;
use crate::value::op;
use crate::value::planes::Addresses;

/// What happens to one leaf of each cell.
#[derive(Clone, Copy)]
pub(crate) enum Change {
    /// It gets these bits.
    Fill(u64),
    /// The leaf at this offset of the same cell of other storage is added to it.
    Add(Addresses, usize),
}

/// Changes the leaves at some offsets of some cells.
///
/// # Safety
/// All the storage is alive and has those cells and leaves, the bits are valid, and nothing else uses `to`.
pub(crate) unsafe fn change_leaves(
    gpu: &'static Gpu,
    to: Addresses,
    cells: Range<usize>,
    leaves: &[(usize, Ty, Change)],
) -> Result<(), Error> {
    if cells.is_empty() {
        return Ok(());
    }
    let index = if cells.end < 1 << 31 { Ty::U32 } else { Ty::U64 };
    let space = Space::new([Axis { first: cells.start as i64, step: 1, count: cells.len() as u64 }]);
    let the_loop =
        Loop { site: "", id: TypeId::of::<Change>(), space, visit: None, is_dense: true, leaves: 0 };
    let staged = the_loop.stage(&Task::new(None), &gpu.cache, &|cx, attempt| {
        let mut recorder = cx.recorder();
        let seat = |recorder: &mut super::Recorder, at, permission, slot| {
            recorder.seat(at, permission, (slot, None), [&[], &[]], &[]).expect("storage has a home")
        };
        let (target, mut sources) = (seat(&mut recorder, to, Permission::Write, 0), Vec::new());
        for &(offset, ty, change) in leaves {
            let (source, from) = match change {
                Change::Fill(bits) => (Ok(recorder.parameter(ty, bits)), usize::MAX),
                Change::Add(at, from) => (Err((seat(&mut recorder, at, Permission::Read, 1), from)), from),
            };
            recorder
                .key
                .extend([offset, ty.class as usize, ty.size, from, index.size].map(|fact| fact as u64));
            sources.push(source);
        }
        drop(recorder);
        let Some(cell) = attempt.begin(&cx, index).map(|(_, index)| index[0]) else { return };
        let program = &mut cx.recorder().program;
        for (&(offset, ty, _), source) in leaves.iter().zip(sources) {
            let (kind, value) = source.map_or_else(
                |(seat, from)| {
                    let from = program.constant(Ty::U32, from as u64);
                    (Kind::Update(target, op::ADD), program.effect(Kind::Read(seat), ty, &[cell, from]))
                },
                |value| (Kind::Write(target), value),
            );
            let offset = program.constant(Ty::U32, offset as u64);
            program.effect(kind, ty, &[cell, offset, value]);
        }
    });
    let (staging, recorder) = staged.map_err(|reason| gpu.error(reason))?;
    let launch = Launch { queue: &Queue::current(gpu)?, staging: &staging, recorder: &recorder };
    launch.run(vec![Sharing::No; recorder.seats.len()]).map(drop)
}
