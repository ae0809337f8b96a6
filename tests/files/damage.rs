//! Headers that are unusual, dishonest or damaged.

use fieldloom::prelude::*;

use crate::cases::Particle;
use crate::{Scratch, assert_refused, case};

/// A version 1 file, unpadded.
pub fn npy(header: &[u8], data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header, data].concat()
}

pub fn header(descr: &str, shape: &str) -> Vec<u8> {
    format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}").into()
}

#[test]
fn headers_of_other_writers_load() {
    let scratch = Scratch::new();
    for header in [
        "{'descr': '|u1', 'fortran_order': False, 'shape': (2L,), }\n",
        "{u'shape':(2,),u'fortran_order':True,u'descr':u'<u1'}",
        "{ \"descr\" : \"u1\", \"fortran_order\" : False, \"shape\" : [ 2 ] }\0\0",
    ] {
        let path = scratch.holding("a.npy", &npy(header.as_bytes(), &[7, 9, 11]));
        assert_eq!(Field::<u8, 1>::load_npy(path).unwrap().to_vec(), [7, 9], "{header}");
    }

    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    struct Named {
        é: u8,
        r#type: Vec2,
    }
    let latin1 = b"{'descr': [('\xe9', '|u1'), (('a \\'title\\'', 'typ\\x65'), '>c8')], 'fortran_order': False, 'shape': ()}";
    let data = [&[5][..], &1.5f32.to_be_bytes(), &(-2f32).to_be_bytes()].concat();
    let loaded = Field::<Named, 0>::load_npy(scratch.holding("a.npy", &npy(latin1, &data))).unwrap();
    assert_eq!(loaded.get([]), Named { é: 5, r#type: vec2(1.5, -2.0) });
}

#[test]
fn every_half_widens_to_its_value() {
    let (scratch, data) = (Scratch::new(), Vec::from_iter((0..=u16::MAX).flat_map(u16::to_le_bytes)));
    let path = scratch.holding("a.npy", &npy(&header("'<f2'", "(65536,)"), &data));
    for (bits, found) in Field::<f32, 1>::load_npy(path).unwrap().to_vec().into_iter().enumerate() {
        let (exponent, fraction) = ((bits >> 10 & 31) as i32, (bits & 1023) as f32 / 1024.0);
        let magnitude = match exponent {
            0 => fraction * 2f32.powi(-14),
            31 if fraction == 0.0 => f32::INFINITY,
            31 => f32::NAN,
            _ => (1.0 + fraction) * 2f32.powi(exponent - 15),
        };
        let same = found.abs() == magnitude || (found.is_nan() && magnitude.is_nan());
        assert!(same && found.is_sign_negative() == (bits >= 1 << 15), "{bits:#x} gave {found}");
    }
}

#[test]
fn claims_beyond_the_file_are_refused_before_any_allocation() {
    let scratch = Scratch::new();
    let load = |bytes: &[u8]| Field::<f32, 2>::load_npy(scratch.holding("a.npy", bytes));
    // An allocation of these would fail with another message.
    assert_refused(
        load(&npy(&header("'<f4'", "(1000000000, 1000000)"), &[0; 8])),
        &["needs 4000000000000000 bytes", "there are 8"],
    );
    assert_refused(load(&npy(&header("'<f4'", "(4294967296, 4294967296)"), &[])), &["truncated"]);
    assert_refused(load(b"\x93NUMPY\x02\x00\xff\xff\xff\xff{"), &["needs 4294967307 bytes", "there are 13"]);
    assert_refused(load(&npy(&header("'<f4'", "(0, 4000000000)"), &[])), &["a.npy", "limit of an i32"]);
    assert_refused(load(&npy(&header("'<f4'", "(-1, 2)"), &[])), &["damaged", "(-1, 2)"]);
    assert_refused(load(&npy(&header("'|O'", "(1, 1)"), &[])), &["pickled"]);
    assert_refused(load(&npy(&[b'('; 60_000], &[])), &["damaged"]);
    assert_refused(load(b"\x93NUMPY\x04\x00"), &["version 4.0"]);
    assert_refused(load(b""), &["truncated"]);
}

/// Copies of a file with a few bytes changed, put in or taken out.
fn mutants(file: &str, count: i32) -> impl Iterator<Item = Vec<u8>> {
    const LIKELY: &[u8] = b"0123456789()[]{},:'\"\\<>|VfiucbL -";
    let original = std::fs::read(case(file)).unwrap();
    (0..count).map(move |k| {
        let (mut rng, mut bytes) = (Rng::new(7, k), original.clone());
        let mut below = |n: usize| rng.below(n as i32) as usize;
        for _ in 0..=below(3) {
            let (at, byte) = (below(bytes.len()), [LIKELY[below(LIKELY.len())], below(256) as u8][below(2)]);
            match below(4) {
                0 => drop(bytes.remove(at)),
                1 => bytes.insert(at, byte),
                _ => bytes[at] = byte,
            }
        }
        bytes
    })
}

#[test]
fn a_damaged_file_is_refused_or_gives_no_more_cells_than_it_holds() {
    let (scratch, mut refused) = (Scratch::new(), 0);
    let mut judge = |cells: Result<usize, _>, most: usize| match cells {
        Ok(cells) => assert!(cells <= most),
        Err(_) => refused += 1,
    };
    for bytes in mutants("struct_aligned.npy", 1000) {
        judge(Field::<Particle, 1>::load_npy(scratch.holding("a.npy", &bytes)).map(|field| field.len()), 2);
    }
    for bytes in mutants("fortran_3d.npy", 1000) {
        judge(Field::<Vec4, 2>::load_npy(scratch.holding("a.npy", &bytes)).map(|field| field.len()), 6);
    }
    assert!((1000..2000).contains(&refused), "{refused}");
}

#[cfg(feature = "npz")]
#[test]
fn a_damaged_archive_is_refused_or_gives_the_true_values() {
    use fieldloom::io::NpzReader;
    let scratch = Scratch::new();
    let load = |path| NpzReader::open(path)?.load::<f64, 2>("grid").map(|grid| format!("{grid}"));
    let expected = load(case("compressed.npz")).unwrap();
    let loaded: Vec<_> =
        mutants("compressed.npz", 1000).flat_map(|bytes| load(scratch.holding("a.npz", &bytes))).collect();
    assert!((1..1000).contains(&loaded.len()) && loaded.iter().all(|grid| *grid == expected));
}
