//! Seeded damage of every kind to NumPy's files, loaded as many types. `MUTANTS` sets how many are tried.

use std::fmt::Debug;
use std::path::Path;

use fieldloom::prelude::*;

use crate::cases::Particle;
use crate::damage::npy;
use crate::{Scratch, case};

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "0", "1", "2", "3", "4", "255", "65536", "2147483647", "2147483648", "4294967296", "9223372036854775807", "18446744073709551615",
    "18446744073709551616", "True", "False", "(", ")", "[", "]", "{", "}", ",", ":", "()", "[]", "(0,)", "(1,)", "(2, 2)", "''", "'\\x", "\\U0010ffff",
    "'<f2'", "'>f4'", "'<f8'", "'|u1'", "'<u4'", "'|b1'", "'?'", "'<c8'", "'>c16'", "'<i4'", "'|V0'", "'|V7'", "'|V18446744073709551615'", "'é'",
    "('', '|V3'),", "('a', []),", "('a', '<f4', (0, 4294967296)),", "'shape'", "'descr'", "'fortran_order'",
];

#[derive(Clone, Copy, Debug, Element)]
enum Choice {
    Neither,
    Flag(bool),
    Pair { low: Option<u8>, high: [Vec2; 2] },
}

/// Quoted texts, runs of letters and digits, and single marks.
fn words(header: &[u8]) -> Vec<Vec<u8>> {
    let mut words: Vec<Vec<u8>> = Vec::new();
    for &byte in header.trim_ascii_end().iter().filter(|&&byte| byte != b' ') {
        let is_open = |word: &[u8]| word[0] == b'\'' && (word.len() == 1 || !word.ends_with(b"'"));
        match words.last_mut() {
            Some(word)
                if is_open(word) || word[0].is_ascii_alphanumeric() && byte.is_ascii_alphanumeric() =>
            {
                word.push(byte)
            }
            _ => words.push(vec![byte]),
        }
    }
    words
}

fn damage_bytes(bytes: &mut Vec<u8>, below: &mut dyn FnMut(usize) -> usize) {
    let at = below(bytes.len() + 1);
    let end = bytes.len().min(at + [1, 1, 2, 4, 8][below(5)]);
    match below(8) {
        0 => bytes.truncate(at),
        1 => drop(bytes.drain(at..end)),
        2 => bytes.extend(vec![below(2) as u8; below(200)]),
        3 | 4 => bytes[at..end].fill([0, 0x7f, 0xff][below(3)]),
        _ => bytes[at..end].fill_with(|| below(256) as u8),
    }
}

/// The header's length is kept true, so that most damage gets past the first test.
fn damage_array(file: &[u8], below: &mut dyn FnMut(usize) -> usize) -> Vec<u8> {
    let start = file.iter().position(|&byte| byte == b'{').unwrap_or(0);
    let end = file[start..].iter().position(|&byte| byte == b'\n').map_or(file.len(), |at| start + at + 1);
    let (mut words, mut data) = (words(&file[start..end]), file[end..].to_vec());
    for _ in 0..=below(2) {
        let (at, new) = (below(words.len()), Vec::from(WORDS[below(WORDS.len())]));
        let kind = |word: &[u8]| (word[0].is_ascii_digit(), word[0].is_ascii_alphabetic(), word[0] == b'\'');
        let alike = Vec::from_iter((0..words.len()).filter(|&k| kind(&words[k]) == kind(&new)));
        match below(8) {
            0 => words.insert(at, new),
            1 => drop(words.splice(at..at, words[at..words.len().min(at + below(12))].to_vec())),
            2 if words.len() > 1 => drop(words.remove(at)),
            3 | 4 => damage_bytes(&mut data, below),
            _ if !alike.is_empty() => words[alike[below(alike.len())]] = new,
            _ => words[at] = new,
        }
    }
    let mut file = npy(&words.concat(), &data);
    if below(8) == 0 {
        damage_bytes(&mut file, below);
    }
    file
}

/// What loads must fit in the file, hold only valid values, and come back the same from a file of our own.
fn loads<T: Element + Debug, const N: usize>(path: &Path) -> bool {
    let Ok(field) =
        Field::<T, N>::load_npy(path).inspect_err(|error| assert!(error.to_string().contains("a.npy")))
    else {
        return false;
    };
    assert!(field.len() as u64 <= path.metadata().unwrap().len());
    let copy = path.with_file_name("copy.npy");
    field.save_npy(&copy).unwrap();
    let again = Field::<T, N>::load_npy(copy).unwrap();
    assert_eq!(
        format!("{:?}", (again.shape(), again.to_vec())),
        format!("{:?}", (field.shape(), field.to_vec()))
    );
    true
}

fn rounds() -> i32 {
    std::env::var("MUTANTS").map_or(600, |count| count.parse().unwrap())
}

#[test]
fn no_damage_to_an_array_makes_a_load_panic() {
    let scratch = Scratch::new();
    let choices =
        vec![Choice::Neither, Choice::Flag(true), Choice::Pair { low: Some(3), high: [Vec2::ONE; 2] }];
    Field::from_vec([3], choices).unwrap().save_npy(scratch.path("own.npy")).unwrap();
    let mut paths = Vec::from_iter(case("").read_dir().unwrap().map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "npy"));
    paths.sort();
    paths.extend(vec![scratch.path("own.npy"); 5]);
    let originals = Vec::from_iter(paths.iter().map(|path| std::fs::read(path).unwrap()));
    let loaders = [
        loads::<f32, 1>,
        loads::<f32, 2>,
        loads::<f64, 0>,
        loads::<f64, 2>,
        loads::<f32, 3>,
        loads::<u8, 1>,
        loads::<bool, 1>,
        loads::<Vec2, 1>,
        loads::<Vec4, 2>,
        loads::<Particle, 1>,
        loads::<Choice, 1>,
    ];
    let mut loaded = 0;
    for round in 0..rounds() {
        let mut rng = Rng::new(11, round);
        let file = damage_array(&originals[round as usize % originals.len()], &mut |n| rng.below(n));
        let path = scratch.holding("a.npy", &file);
        let count = std::panic::catch_unwind(|| loaders.iter().filter(|loads| loads(&path)).count());
        loaded += i32::from(count.unwrap_or_else(|_| panic!("on {}", file.escape_ascii())) > 0);
    }
    println!("{loaded} of {} loaded", rounds());
    assert!((rounds() / 20..rounds() / 2).contains(&loaded));
}

/// Damage to the archive itself, or to an array inside it under a true checksum, which must load as it does alone.
#[cfg(feature = "npz")]
#[test]
fn no_damage_to_an_archive_makes_a_load_panic() {
    use fieldloom::io::NpzReader;
    use std::io::Write;
    use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

    let (scratch, original, mut loaded) = (Scratch::new(), std::fs::read(case("fortran_3d.npy")).unwrap(), 0);
    let cells = |field: Result<Field<f32, 3>, _>| field.ok().map(|field| format!("{:?}", field.to_vec()));
    for round in 0..rounds() {
        let mut rng = Rng::new(12, round);
        let mut below = |n| rng.below(n);
        let is_inside = below(2) == 0;
        let array = if is_inside { damage_array(&original, &mut below) } else { original.clone() };
        let method = [CompressionMethod::Stored, CompressionMethod::Deflated][below(2)];
        let mut writer = ZipWriter::new(std::io::Cursor::new(Vec::new()));
        writer
            .start_file(
                "a.npy",
                SimpleFileOptions::default().compression_method(method).large_file(below(2) == 0),
            )
            .unwrap();
        writer.write_all(&array).unwrap();
        let mut archive = writer.finish().unwrap().into_inner();
        if !is_inside {
            (0..=below(2)).for_each(|_| damage_bytes(&mut archive, &mut below));
        }
        let found = cells(
            NpzReader::open(scratch.holding("a.npz", &archive)).and_then(|mut reader| reader.load("a")),
        );
        if is_inside || found.is_some() {
            assert_eq!(found, cells(Field::load_npy(scratch.holding("a.npy", &array))), "in round {round}");
        }
        loaded += i32::from(found.is_some());
    }
    println!("{loaded} of {} loaded", rounds());
    assert!((rounds() / 20..rounds() / 2).contains(&loaded));
}
