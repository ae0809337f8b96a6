//! Which code runs a launch, and on which threads.

use fieldloom::__private::lane_count;
use fieldloom::prelude::*;

use crate::support::*;

#[kernel]
fn add_lane_count(a: &Field<i32, 1>, out: &mut Field<i32, 1>) {
    for i in out.indices() {
        out[i] = a[i] + lane_count();
    }
}

fn lanes_of(simd: Option<Simd>) -> i32 {
    match simd {
        _ if cfg!(debug_assertions) => 1,
        Some(Simd::Avx512) => 32,
        Some(Simd::Avx2) => 16,
        _ => 1,
    }
}

#[test]
fn each_simd_level_runs_on_its_lanes() {
    each_device(|on| {
        // Whole vectors only: how a remainder runs is the library's choice.
        for n in [64, 1 << 16] {
            let mut out = on.zeros([n]);
            add_lane_count(&on.zeros([n]), &mut out);
            assert_cells(&out, |_| lanes_of(on.simd));
        }
    });
    assert_eq!(lane_count(), 1);
}

/// Without this, a level that went missing would silently go untested.
#[test]
fn every_level_of_this_cpu_is_available() {
    let levels = Simd::available();
    assert!(levels.contains(&Simd::Portable));
    #[cfg(target_arch = "x86_64")]
    {
        let avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        let avx512 = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        assert_eq!(levels.contains(&Simd::Avx2), avx2);
        assert_eq!(levels.contains(&Simd::Avx512), avx512);
    }
}

#[test]
fn the_most_cautious_device_runs_a_mixed_launch() {
    each_device(|source| {
        each_device(|destination| {
            let mut out = destination.zeros([64]);
            add_lane_count(&source.field([64], |[i]| i), &mut out);
            let lanes = lanes_of(source.simd).min(lanes_of(destination.simd));
            assert_cells(&out, |[i]| i + lanes);
        });
    });
}

#[test]
fn one_checked_field_turns_the_checks_on() {
    each_cpu(|on| {
        let checked = Target::checked();
        for (source, destination) in [(on, &checked), (&checked, on)] {
            let a = source.line(&[i32::MAX; 64]);
            assert_faults(&["overflow"], || add_lane_count(&a, &mut destination.zeros([64])));
        }
    });
}

#[test]
fn threads_launch_at_once_on_a_shared_input() {
    each_device(|on| {
        let n = LARGE.next_multiple_of(64);
        let a = on.field([n], |[i]| i);
        let launch = || {
            let mut out = on.zeros([n]);
            add_lane_count(&a, &mut out);
            assert_cells(&out, |[i]| i + lanes_of(on.simd));
        };
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(launch);
            }
        });
        // Launches from inside the pool compete with their own helpers for its threads.
        rayon::scope(|scope| {
            for _ in 0..5 {
                scope.spawn(|_| launch());
            }
        });
    });
}
