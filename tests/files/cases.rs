//! The files that NumPy wrote, against its own listing of them.

use std::str::FromStr;

use fieldloom::prelude::*;
use serde_json::Value;

use crate::{Scratch, assert_refused, case};

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Particle {
    // In another order than the files have them.
    id: i32,
    alive: bool,
    strain: DMat2,
    position: Vec3,
}

fn manifest(file: &str) -> Value {
    let lines = std::fs::read_to_string(case("manifest.jsonl")).unwrap();
    lines.lines().map(|line| Value::from_str(line).unwrap()).find(|entry| entry["file"] == file).unwrap()
}

/// Compares as text, so that NaN equals itself and the zeros differ.
#[track_caller]
fn assert_data<S: FromStr + std::fmt::Debug>(found: impl IntoIterator<Item = S>, array: &Value) {
    let listed = array["data"].as_array().unwrap().iter();
    let numbers = listed.flat_map(|item| item.as_array().cloned().unwrap_or_else(|| vec![item.clone()]));
    let expected: Vec<S> =
        numbers.map(|number| number.to_string().trim_matches('"').parse().ok().unwrap()).collect();
    assert_eq!(format!("{:?}", Vec::from_iter(found)), format!("{expected:?}"));
}

#[track_caller]
fn cells<T: Element, const N: usize>(field: &Field<T, N>, array: &Value) -> std::vec::IntoIter<T> {
    assert_eq!(Value::from(&field.shape()[..]), array["shape"]);
    field.to_vec().into_iter()
}

/// Also checks that the field saves as NumPy saved it, if `as_saved`.
fn numbers<T: Element + FromStr + std::fmt::Debug, const N: usize>(file: &str, as_saved: bool) {
    let (field, array) = (Field::<T, N>::load_npy(case(file)).unwrap(), &manifest(file)["array"]);
    assert_data(cells(&field, array), array);
    if as_saved {
        let scratch = Scratch::new();
        field.save_npy(scratch.path(file)).unwrap();
        assert_eq!(std::fs::read(scratch.path(file)).unwrap(), std::fs::read(case(file)).unwrap(), "{file}");
    }
}

fn assert_particles(field: &Field<Particle, 1>, array: &Value) {
    let (cells, members) = (cells(field, array), &array["members"]);
    assert_data(cells.clone().flat_map(|p| <[f32; 3]>::from(p.position)), &members[0]);
    assert_data(
        cells.clone().flat_map(|p| [[0, 0], [0, 1], [1, 0], [1, 1]].map(|at| p.strain[at])),
        &members[1],
    );
    assert_data(cells.clone().map(|p| p.id), &members[2]);
    assert_data(cells.map(|p| p.alive), &members[3]);
}

#[test]
fn every_type_loads_and_saves_to_numpys_own_bytes() {
    numbers::<bool, 2>("bool.npy", true);
    numbers::<i8, 3>("i8.npy", true);
    numbers::<i16, 1>("i16.npy", true);
    numbers::<i32, 3>("i32.npy", true);
    numbers::<i64, 3>("i64.npy", true);
    numbers::<u8, 2>("u8.npy", true);
    numbers::<u16, 2>("u16.npy", true);
    numbers::<u32, 1>("u32.npy", true);
    numbers::<u64, 1>("u64.npy", true);
    numbers::<f32, 3>("f32.npy", true);
    numbers::<f64, 1>("f64.npy", true);
    numbers::<f64, 0>("zero_dim.npy", true);
    numbers::<f32, 1>("empty_1d.npy", true);
    numbers::<i64, 3>("empty_3d.npy", true);
}

#[test]
fn halves_byte_orders_axis_orders_and_versions_load() {
    numbers::<f32, 2>("f16.npy", false);
    numbers::<i32, 2>("big_endian_i32.npy", false);
    numbers::<f64, 2>("big_endian_fortran_f64.npy", false);
    numbers::<f32, 3>("fortran_3d.npy", false);
    numbers::<f32, 2>("version_2.npy", false);
}

#[test]
fn trailing_axes_and_complex_numbers_load_as_vectors() {
    let array = &manifest("fortran_3d.npy")["array"];
    assert_data(
        Field::<Vec4, 2>::load_npy(case("fortran_3d.npy"))
            .unwrap()
            .to_vec()
            .into_iter()
            .flat_map(<[f32; 4]>::from),
        array,
    );
    let matrices = Field::<Matrix<f32, 3, 4>, 1>::load_npy(case("fortran_3d.npy")).unwrap().to_vec();
    assert_data(matrices.into_iter().flat_map(|m| (0..12).map(move |k| m[[k / 4, k % 4]])), array);

    let array = &manifest("c64.npy")["array"];
    assert_data(
        cells(&Field::<Vec2, 3>::load_npy(case("c64.npy")).unwrap(), array).flat_map(<[f32; 2]>::from),
        array,
    );
    let array = &manifest("c128.npy")["array"];
    assert_data(
        cells(&Field::<DVec2, 2>::load_npy(case("c128.npy")).unwrap(), array).flat_map(<[f64; 2]>::from),
        array,
    );
}

#[test]
fn structured_types_load_as_structs() {
    for file in ["struct_packed.npy", "struct_aligned.npy"] {
        assert_particles(&Field::load_npy(case(file)).unwrap(), &manifest(file)["array"]);
    }

    #[derive(Clone, Copy, Element)]
    struct Ball {
        center: Vec2,
        radius: f32,
    }
    #[derive(Clone, Copy, Element)]
    struct Body {
        ball: Ball,
        kind: u8,
    }
    let (field, array) = (
        Field::<Body, 1>::load_npy(case("struct_nested.npy")).unwrap(),
        &manifest("struct_nested.npy")["array"],
    );
    let ball = &array["members"][0]["members"];
    assert_data(cells(&field, array).flat_map(|body| <[f32; 2]>::from(body.ball.center)), &ball[0]);
    assert_data(cells(&field, array).map(|body| body.ball.radius), &ball[1]);
    assert_data(cells(&field, array).map(|body| body.kind), &array["members"][1]);

    #[derive(Clone, Copy, Element)]
    struct Greek {
        ρ: f32,
        id: i32,
    }
    let (field, array) =
        (Field::<Greek, 1>::load_npy(case("version_3.npy")).unwrap(), &manifest("version_3.npy")["array"]);
    assert_data(cells(&field, array).map(|cell| cell.ρ), &array["members"][0]);
    assert_data(cells(&field, array).map(|cell| cell.id), &array["members"][1]);
}

#[cfg(feature = "npz")]
#[test]
fn archives_load() {
    use fieldloom::io::NpzReader;
    fn check<T: Element + FromStr + std::fmt::Debug, const N: usize>(file: &str, name: &str) {
        let (field, array) = (
            NpzReader::open(case(file)).unwrap().load::<T, N>(name).unwrap(),
            &manifest(file)["arrays"][name],
        );
        assert_data(cells(&field, array), array);
    }
    check::<f32, 2>("stored.npz", "mass");
    check::<f64, 0>("stored.npz", "time");
    check::<i64, 1>("stored.npz", "arr_0");
    check::<f64, 2>("compressed.npz", "grid");
    check::<bool, 2>("compressed.npz", "mask");
    check::<f32, 2>("compressed.npz", "nothing");
    let mut archive = NpzReader::open(case("compressed.npz")).unwrap();
    assert_particles(&archive.load("particles").unwrap(), &manifest("compressed.npz")["arrays"]["particles"]);
    assert_eq!(archive.names(), ["grid", "mask", "nothing", "particles"]);
    assert_refused(archive.load::<f32, 2>("grip"), &["compressed.npz", "\"grip\"", "\"grid\""]);
    assert_refused(archive.load::<f32, 2>("grid"), &["\"grid\"", "holds f64", "needs f32"]);
    assert_refused(NpzReader::open(case("f32.npy")), &["no zip archive", "load_npy"]);
}

#[test]
fn bad_files_are_refused() {
    let load = |file| Field::<f32, 2>::load_npy(case(file));
    assert_refused(
        load("truncated_data.npy"),
        &["truncated_data.npy", "is truncated", "24 bytes", "there are 19"],
    );
    assert_refused(load("truncated_header.npy"), &["is truncated", "128 bytes", "there are 40"]);
    assert_refused(load("bad_magic.npy"), &["not an `.npy` file"]);
    assert_refused(load("strings.npy"), &["holds strings"]);
    assert_refused(load("stored.npz"), &["NpzReader"]);
    assert_refused(load(""), &["a folder"]);
    assert!(matches!(
        load("absent.npy"),
        Err(fieldloom::Error::File { kind: std::io::ErrorKind::NotFound, .. })
    ));
}

#[test]
fn a_misfit_names_both_sides() {
    let load = |file| Field::<f32, 2>::load_npy(case(file));
    assert_refused(load("u8.npy"), &["holds u8 of shape [2, 4]", "needs f32 of shape [_, _]", "cast"]);
    assert_refused(load("f32.npy"), &["holds f32 of shape [3, 1, 2]", "needs f32 of shape [_, _]", "rank"]);
    assert_refused(load("empty_1d.npy"), &["shape [0]", "rank"]);
    assert_refused(Field::<f32, 3>::load_npy(case("c64.npy")), &["holds complex f32", "Vec2"]);
    assert_refused(Field::<Vec3, 2>::load_npy(case("f32.npy")), &["shape [3, 1, 2]", "shape [_, _, 3]"]);
    assert_refused(
        Field::<f32, 1>::load_npy(case("struct_packed.npy")),
        &["{ position: f32[3], strain: f64[2, 2], id: i32"],
    );
    assert_refused(
        Field::<Particle, 1>::load_npy(case("version_3.npy")),
        &["needs { id: i32, alive", "`alive` is not in the file"],
    );

    #[derive(Clone, Copy, Debug, Element)]
    struct Fewer<T> {
        id: T,
    }
    assert_refused(Field::<Fewer<i32>, 1>::load_npy(case("version_3.npy")), &["`ρ` is not in the element"]);
    assert_refused(Field::<Fewer<u32>, 1>::load_npy(case("version_3.npy")), &["`id` has another type"]);
    assert_refused(Field::<Fewer<IVec2>, 1>::load_npy(case("version_3.npy")), &["`id` has another shape"]);
}
