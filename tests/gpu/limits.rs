//! A device's limits are worked round, or named.

use fieldloom::Error;
use fieldloom::prelude::*;

use crate::support::{assert_faults, fault};

#[kernel]
fn cascade(levels: &mut [Field<(u8, i32), 1>], count: usize) {
    for i in levels[0].indices() {
        for k in 1..count {
            levels[k][i] = (k as u8, levels[k - 1][i].1 + i);
        }
    }
}

#[test]
fn a_loop_over_more_fields_than_a_program_can_bind() {
    const LEVELS: usize = 140;
    let on = gpu!();
    let mut levels: Vec<_> = (0..LEVELS).map(|_| on.field([5], |_| (0, 1))).collect();
    for count in [LEVELS, 3] {
        cascade(&mut levels, count);
    }
    for (k, level) in levels.iter().enumerate() {
        assert_eq!(level.to_vec(), [0, 1, 2, 3, 4].map(|i| (k as u8, 1 + k as i32 * i)));
    }
}

#[kernel]
fn pick(fields: &[Field<i32, 1>], which: &Field<i32, 0>, out: &mut Field<i32, 1>) {
    for i in out.indices() {
        out[i] = fields[which[[]]][i];
    }
}

#[test]
fn an_index_into_a_list_that_is_read_inside_the_loop_is_refused() {
    let on = gpu!();
    let fields = [on.zeros([3]), on.zeros([3])];
    assert_faults(&["`fields`", "known at launch"], || pick(&fields, &on.zeros([]), &mut on.zeros([3])));
}

#[kernel]
fn scramble(out: &mut Field<u32, 1>, steps: i32) {
    for i in out.indices() {
        for _ in 0..steps {
            out[i] = out[i].wrapping_mul(1_664_525).wrapping_add(1);
        }
    }
}

#[test]
fn a_long_inner_loop_is_finished_or_reported() {
    let (on, steps) = (gpu!(), 100_000);
    let mut out = on.zeros([2]);
    if on.device.to_string().contains("llvmpipe") {
        return assert!(fault(|| scramble(&mut out, steps)).contains("65535 passes"));
    }
    scramble(&mut out, steps);
    assert_eq!(out.get([1]), (0..steps).fold(0u32, |x, _| x.wrapping_mul(1_664_525).wrapping_add(1)));
}

#[kernel]
fn count_up(out: &mut Field<i32, 1>) {
    #[serial]
    for i in 1..out.extent(0) {
        out[i] = out[i - 1] + 1;
    }
}

#[test]
fn a_long_serial_loop_is_finished() {
    let mut out = gpu!().zeros([100_001]);
    count_up(&mut out);
    assert_eq!(out.get([100_000]), 100_000);
}

#[test]
fn a_field_that_does_not_fit_is_an_error() {
    let (on, mut fields) = (gpu!(), Vec::new());
    if !["llvmpipe", "stand-in"].iter().any(|name| on.device.to_string().contains(name)) {
        return crate::skipped("filling a real GPU would starve the other tests");
    }
    // The host's copy of each takes no memory until it is used.
    let error = loop {
        match Field::<u8, 2>::builder([5, 1 << 30]).device(&on.device).build() {
            Ok(field) => fields.push(field),
            Err(error) => break error,
        }
    };
    assert!(matches!(error, Error::Device { .. } | Error::DeviceMemory { .. }), "{error}");
    assert!(error.to_string().contains("5368709120 bytes"), "{error}");
    assert_eq!(on.line(&[1]).to_vec(), [1]);
}

#[test]
fn an_ordinal_that_does_not_exist() {
    for ordinal in [63, 64, usize::MAX] {
        assert!(matches!(Device::cuda(ordinal), Err(Error::DeviceUnavailable { .. })));
    }
}
