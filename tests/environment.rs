//! The environment variables. They are read once in a process, so each case runs `report` in a new one.

use std::panic::catch_unwind;
use std::process::Command;

use fieldloom::prelude::*;

const DEVICE: &str = "FIELDLOOM_DEVICE";
const SIMD: &str = "FIELDLOOM_SIMD";

/// What each way of choosing a device gave: its name, or the text of the error or panic.
struct Report(String);

impl Report {
    fn under(variables: &[(&str, &str)]) -> Self {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["report", "--exact", "--ignored", "--nocapture"])
            .env_remove(DEVICE)
            .env_remove(SIMD)
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        Self(String::from_utf8(output.stdout).unwrap())
    }

    fn of(&self, way: &str) -> &str {
        self.0.lines().find_map(|line| line.strip_prefix(way)?.strip_prefix(": ")).expect(&self.0)
    }
}

#[test]
#[ignore = "the other tests run it in a child process"]
fn report() {
    fn built(field: Result<Field<f32, 1>, fieldloom::Error>) -> String {
        field.map_or_else(|error| format!("error: {error}"), |field| field.device().to_string())
    }
    let print = |way: &str, choose: fn() -> String| {
        let panicked = |payload: Box<dyn std::any::Any + Send>| payload.downcast::<String>().unwrap();
        let outcome = catch_unwind(choose).unwrap_or_else(|payload| format!("panic: {}", panicked(payload)));
        println!("\n{way}: {outcome}");
    };
    print("builder", || built(Field::builder([1]).build()));
    print("explicit", || built(Field::builder([1]).device(&Device::checked()).build()));
    print("zeros", || Field::<f32, 1>::zeros([1]).device().to_string());
    print("default", || Device::default().to_string());
    print("cpu", || Device::cpu().to_string());
    print("kernel", || sum_of_indices(100_000).to_string());
    print("cpu_with", || Device::cpu_with(best_level()).unwrap().to_string());
}

fn best_level() -> Simd {
    Simd::available().into_iter().max().unwrap()
}

fn cpu(simd: Simd) -> String {
    format!("cpu ({simd})")
}

fn assert_default_is(report: &Report, device: &str) {
    assert_eq!(["builder", "zeros", "default"].map(|way| report.of(way)), [device; 3]);
}

fn assert_default_fails(report: &Report, text: &str) {
    assert_eq!(report.of("builder"), format!("error: {text}"));
    assert_eq!(report.of("zeros"), format!("panic: {text}"));
    assert_eq!(report.of("default"), format!("panic: {text}"));
    assert_eq!(report.of("explicit"), "checked");
}

#[test]
fn unset_or_empty_follows_debug_assertions() {
    let expected = if cfg!(debug_assertions) { "checked".to_owned() } else { cpu(best_level()) };
    for report in [Report::under(&[]), Report::under(&[(DEVICE, ""), (SIMD, "")])] {
        assert_default_is(&report, &expected);
        assert_eq!(report.of("cpu"), cpu(best_level()));
    }
}

#[test]
fn the_device_variable_places_new_fields() {
    assert_default_is(&Report::under(&[(DEVICE, "checked")]), "checked");
    assert_default_is(&Report::under(&[(DEVICE, "cpu")]), &cpu(best_level()));
    assert_default_is(&Report::under(&[(DEVICE, "CPU")]), &cpu(best_level()));
}

#[test]
fn the_simd_variable_caps_the_cpu_but_not_an_explicit_level() {
    for (name, cap) in [("portable", Simd::Portable), ("avx2", Simd::Avx2), ("avx512", Simd::Avx512)] {
        let report = Report::under(&[(DEVICE, "cpu"), (SIMD, name)]);
        assert_default_is(&report, &cpu(cap.min(best_level())));
        assert_eq!(report.of("cpu"), cpu(cap.min(best_level())));
        assert_eq!(report.of("cpu_with"), cpu(best_level()));
    }
}

#[test]
fn an_unknown_device_lists_the_valid_ones() {
    let report = Report::under(&[(DEVICE, "gpu")]);
    assert_default_fails(
        &report,
        "FIELDLOOM_DEVICE is `gpu`; set it to one of `cpu`, `checked`, `cuda`, `wgpu`, or unset it",
    );
    assert_eq!(report.of("cpu"), cpu(best_level()));
}

#[test]
fn a_gpu_that_does_not_open_is_an_error_and_not_the_cpu() {
    // These hide any GPU that the machine has.
    let hidden =
        [("CUDA_VISIBLE_DEVICES", "-1"), ("LD_LIBRARY_PATH", ""), ("WGPU_ADAPTER_NAME", "no such adapter")];
    for name in ["cuda", "wgpu"] {
        let report = Report::under(&[&hidden[..], &[(DEVICE, name)]].concat());
        let text = report.of("builder").strip_prefix("error: ").unwrap();
        assert!(text.starts_with(&format!("cannot open the device `{name}")), "{text}");
        assert_default_fails(&report, text);
    }
}

#[test]
fn an_unknown_level_lists_the_valid_ones() {
    let report = Report::under(&[(SIMD, "sse2")]);
    let text = "FIELDLOOM_SIMD is `sse2`; set it to one of `portable`, `avx2`, `avx512`, or unset it";
    assert_default_fails(&report, text);
    assert_eq!(report.of("cpu"), format!("panic: {text}"));
}

#[kernel]
fn sum_of_indices(n: i32) -> i64 {
    let mut sum = 0;
    for i in 0..n {
        sum += i as i64;
    }
    sum
}

#[test]
fn kernels_need_no_tool_and_no_home() {
    let report =
        Report::under(&[("PATH", ""), ("HOME", "/nowhere"), ("TMPDIR", "/nowhere"), (DEVICE, "cpu")]);
    assert_eq!(report.of("kernel"), (100_000i64 * 99_999 / 2).to_string());
}
