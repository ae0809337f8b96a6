//! Keeps the generated source readable. After a change, `SOURCES=overwrite` rewrites the files in `sources`.

use fieldloom::prelude::*;

#[kernel]
fn relax(u: &Field<f32, 2>, next: &mut Field<f32, 2>) {
    for [i, j] in u.interior(1) {
        next[[i, j]] = 0.25 * (u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j - 1]] + u[[i, j + 1]]);
    }
}

#[kernel]
fn collatz(starts: &Field<u32, 1>, lengths: &mut Field<i32, 1>) -> i32 {
    let mut total = 0;
    for i in starts.indices() {
        let (mut n, mut steps) = (starts[i], 0);
        while n != 1 {
            n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
            steps += 1;
        }
        lengths[steps] += 1;
        total += steps;
    }
    total
}

#[test]
fn the_printed_programs_are_as_they_were() {
    let on = gpu!();
    let extension = match on.device.to_string() {
        name if name.starts_with("cuda") => "cu",
        name if name.contains("llvmpipe") => "wgsl",
        _ => return crate::skipped("WGSL depends on the adapter"),
    };
    let sources = Device::sources(|| {
        relax(&on.zeros([5, 5]), &mut on.zeros([5, 5]));
        assert_eq!(collatz(&on.line(&[6, 7]), &mut on.zeros([20])), 8 + 16);
    });
    let kept = [
        ("relax", include_str!("sources/relax.cu"), include_str!("sources/relax.wgsl")),
        ("collatz", include_str!("sources/collatz.cu"), include_str!("sources/collatz.wgsl")),
    ];
    assert_eq!(sources.len(), kept.len());
    for (source, (name, cuda, wgsl)) in sources.iter().zip(kept) {
        if std::env::var_os("SOURCES").is_some_and(|value| value == "overwrite") {
            std::fs::write(format!("tests/gpu/sources/{name}.{extension}"), source).unwrap();
        } else {
            assert_eq!(source, if extension == "cu" { cuda } else { wgsl });
        }
    }
}
