//! Saves what a parallel loop is about to destroy: through the tape, or for an adjoint in its journal.

use std::ops::Range;

use super::program::Way;
use super::space::Space;
use super::task::Task;
use super::trace::Trace;
use crate::error::or_panic;
use crate::mode::{Access, Findings, Region, Symbol, Use};

/// The cells that a region can reach, as far as the axes that vary slowest in memory tell. Without a `space`,
/// only fixed indices count.
pub(super) fn window(region: &Region, space: Option<&Space>) -> Range<usize> {
    let Region { index, extents, strides, origin, .. } = region;
    let (mut start, mut len) = (0, region.cells());
    let slowest =
        |len| (0..extents.len()).find(|&k| extents[k] > 1 && strides[k] * extents[k] as usize == len);
    while let Some(axis) = slowest(len) {
        let (first, last) = match (index[axis], space) {
            (Symbol::Fixed(at), _) => (at, at),
            (Symbol::Axis(k, shift), Some(space)) => match space.axes[k].bounds(shift) {
                Some((first, last)) => (first - i64::from(origin[axis]), last - i64::from(origin[axis])),
                None => break,
            },
            _ => break,
        };
        let (first, last) = (first.max(0), last.min(i64::from(extents[axis]) - 1));
        if first > last {
            break;
        }
        (start, len) = (start + first as usize * strides[axis], (last - first + 1) as usize * strides[axis]);
        if first < last {
            break;
        }
    }
    start..start + len
}

/// Calls `f` for runs of cells that cover the windows, each cell once.
fn merged<K: Ord + Copy>(mut windows: Vec<(K, Range<usize>)>, mut f: impl FnMut(K, Range<usize>)) {
    windows.sort_by_key(|(key, cells)| (*key, cells.start));
    windows.dedup_by(|(key, next), (before, cells)| {
        let joins = key == before && next.start <= cells.end;
        cells.end = cells.end.max(if joins { next.end } else { 0 });
        joins
    });
    windows.into_iter().for_each(|(key, cells)| f(key, cells));
}

pub(super) fn prepare(
    task: &Task,
    trace: &Trace,
    space: &Space,
    findings: &Findings,
    regions: &[Region],
    accesses: &[Access],
) {
    let cells = |access: &Access| window(&regions[access.region], Some(space));
    let slot = |access: &Access| regions[access.region].slot;
    let writes = || accesses.iter().filter(|access| access.kind != Use::Read);
    if trace.way == Way::Backward {
        // All leaves of sparse cells are kept at once.
        let is_sparse = |access: &Access| regions[access.region].at.blocks().is_some();
        let leaf = |access: &Access| (!is_sparse(access)).then_some((access.offset, access.leaf.size));
        let windows = writes().map(|access| ((slot(access), leaf(access)), cells(access)));
        merged(windows.collect(), |(slot, leaf), cells| {
            let field = &trace.fields[slot];
            for at in [field.value].into_iter().chain(field.tangent) {
                let Some((offset, size)) = leaf else {
                    // SAFETY: as below.
                    unsafe { trace.journal.keep_blocks(at, cells.clone()) };
                    continue;
                };
                if let Some(gpu) = task.gpu.filter(|_| !cells.is_empty()) {
                    or_panic(trace.journal.keep_on_device(gpu, at, offset, size, cells.clone()));
                    continue;
                }
                // SAFETY: the survey found this leaf in a writable view of the slot, and the window is within its
                // field. The loop has not started, and only serial stages rewind the launch's journal this far.
                unsafe { trace.journal.keep_cells(at, offset, size, cells.clone()) }
            }
        });
    } else if let Some(observer) = trace.observer.filter(|_| trace.way != Way::Exact) {
        let kept =
            accesses.iter().filter(|access| trace.keeps(access.kind, findings.is_needed(access.region)));
        merged(kept.map(|access| (slot(access), cells(access))).collect(), |slot, cells| {
            observer.keep(slot, cells)
        });
        merged(writes().map(|access| (slot(access), cells(access))).collect(), |slot, cells| {
            observer.write(slot, cells)
        });
    }
}
