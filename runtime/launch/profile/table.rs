//! Adds up the launches of a process, and prints them as it exits.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::io::Write;
use std::panic::Location;
use std::sync::{Mutex, Once};
use std::time::Duration;

use super::Launch;
use super::probe::{CAN_INSPECT, Inspection, Note};
use crate::device::Engine;
use crate::gpu::lock;
use crate::launch::Way;

static ROWS: Mutex<BTreeMap<Key, Row>> = Mutex::new(BTreeMap::new());

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    name: &'static str,
    module: &'static str,
    /// For a tensor expression, since all of them share a few kernels.
    site: Option<&'static Location<'static>>,
    variant: &'static str,
    engine: Engine,
}

#[derive(Default)]
struct Row {
    launches: u64,
    time: Duration,
    found: Inspection,
}

pub(super) fn add(
    Launch { abilities, engine, site, run, .. }: Launch,
    time: Duration,
    mut found: Inspection,
) {
    static AT_EXIT: Once = Once::new();
    AT_EXIT.call_once(print_at_exit);
    let variant = match run.map(|run| (run.way == Way::Backward, run.dual, run.again)) {
        Some((true, false, _)) => " (adjoint)",
        Some((true, true, _)) => " (adjoint, dual)",
        Some((false, false, true)) => " (recomputed)",
        Some((false, true, true)) => " (recomputed, dual)",
        Some((false, true, false)) => " (dual)",
        Some((false, false, false)) | None => "",
    };
    let site = abilities.module.starts_with("fieldloom::tensor").then_some(site);
    let mut rows = lock(&ROWS);
    let row = rows
        .entry(Key { name: abilities.name, module: abilities.module, site, variant, engine })
        .or_default();
    row.launches += 1;
    row.time += time;
    row.found.bytes = row.found.bytes.saturating_add(found.bytes);
    row.found.is_partial |= found.is_partial;
    row.found.notes.append(&mut found.notes);
}

fn print_at_exit() {
    unsafe extern "C" {
        fn atexit(callback: extern "C" fn()) -> c_int;
    }
    extern "C" fn print() {
        // `eprint!` would panic if stderr is closed.
        _ = std::io::stderr().write_all(text(&lock(&ROWS)).as_bytes());
    }
    // SAFETY: this is the signature in standard C, whose library `std` links. `print` uses only statics, which are
    // never dropped.
    if unsafe { atexit(print) } != 0 {
        eprintln!("fieldloom cannot print its profile, because the C library takes no more exit handlers");
    }
}

fn text(all: &BTreeMap<Key, Row>) -> String {
    let label = |key: &Key| match key.site {
        Some(site) => format!("tensor {} at {}:{}{}", key.name, site.file(), site.line(), key.variant),
        None if all
            .keys()
            .any(|other| other.site.is_none() && other.name == key.name && other.module != key.module) =>
        {
            format!("{}::{}{}", key.module, key.name, key.variant)
        }
        None => format!("{}{}", key.name, key.variant),
    };
    let mut rows: Vec<_> = all.iter().map(|(key, row)| (label(key), key.engine, row)).collect();
    rows.sort_by_key(|(.., row)| Reverse(row.time));
    let total = all.values().map(|row| row.time).sum::<Duration>().as_secs_f64();

    let mut times =
        vec![["kernel", "launches", "ms", "share", "us each", "MB", "GB/s", "device"].map(String::from)];
    let mut notes = vec![["kernel", "at", "field", "became"].map(String::from)];
    for (label, engine, Row { launches, time, found }) in rows {
        let (seconds, bytes) = (time.as_secs_f64(), found.bytes as f64);
        let if_known = |text| if found.is_partial || found.bytes == 0 { "-".to_owned() } else { text };
        times.push([
            label.clone(),
            launches.to_string(),
            format!("{:.2}", 1e3 * seconds),
            format!("{:.1}%", 100.0 * seconds / total),
            format!("{:.1}", 1e6 * seconds / *launches as f64),
            if_known(format!("{:.3}", bytes / 1e6)),
            if_known(format!("{:.2}", bytes / 1e9 / seconds)),
            engine.to_string(),
        ]);
        notes.extend(
            in_source_order(&found.notes)
                .map(|note| [&label, note.site, &note.field, note.what].map(String::from)),
        );
        if found.is_partial && CAN_INSPECT {
            let what = "unknown, after it reads a `&mut` field outside its loops or has a loop that no GPU could run";
            notes.push([&label, "", "", what].map(String::from));
        }
    }
    let notes = match notes.len() {
        _ if !CAN_INSPECT => {
            "Bytes and accesses need the cargo feature `cuda` or `wgpu`, though no GPU, and panics that unwind.\n".into()
        }
        1 => "No access became a gather, a scatter, a private copy, a log or an atomic.\n".into(),
        _ => columns(&notes, 0..0),
    };
    format!(
        "\nfieldloom profile: {total:.3} s in kernels\n{}MB counts each number once if a loop reads it and once if it \
         writes it, in at most one cell for each iteration.\n\n{notes}",
        columns(&times, 1..7)
    )
}

fn in_source_order(notes: &BTreeSet<Note>) -> impl Iterator<Item = &Note> {
    let mut notes: Vec<_> = notes.iter().collect();
    notes.sort_by_key(|note| note.site.rsplit_once(':').map(|(file, line)| (file, line.len(), line)));
    notes.into_iter()
}

/// Lines up cells, to the right in the columns of `numbers`.
fn columns<const N: usize>(lines: &[[String; N]], numbers: std::ops::Range<usize>) -> String {
    let widths: [usize; N] =
        std::array::from_fn(|k| lines.iter().map(|line| line[k].chars().count()).max().unwrap_or(0));
    let padded = |(k, (cell, width)): (usize, (&String, usize))| match numbers.contains(&k) {
        true => format!("{cell:>width$}  "),
        false => format!("{cell:width$}  "),
    };
    let joined = |line: &[String; N]| line.iter().zip(widths).enumerate().map(padded).collect::<String>();
    lines.iter().map(|line| joined(line).trim_end().to_owned() + "\n").collect()
}
