//! Every kind of element and layout, to a file and back.

use fieldloom::prelude::*;

use crate::damage::{header, npy};
use crate::{Scratch, assert_refused};

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub enum Kind {
    Water,
    Snow,
    Sand,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub enum Surface {
    Matte(f32),
    Glass { ior: f64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Everything {
    pub kind: Kind,
    pub frame: Matrix<i16, 2, 3>,
    pub pairs: [(u8, Vec2); 2],
    pub surface: Surface,
    pub parent: Option<i64>,
}

pub fn everything(k: i32) -> Everything {
    let (small, real) = (k as i16, k as f32);
    Everything {
        kind: [Kind::Water, Kind::Snow, Kind::Sand][k as usize % 3],
        frame: Matrix::from_rows([[small, 1, 2], [3, 4, -small]]),
        pairs: [(k as u8, vec2(real, 0.5)), (9, vec2(0.25, -real))],
        surface: if k % 2 == 0 { Surface::Matte(real) } else { Surface::Glass { ior: 1.5 } },
        parent: (k > 0).then_some(i64::from(k) << 32),
    }
}

#[test]
fn every_layout_saves_the_same_bytes_and_loads_back() {
    // Several chunks, the last of them partly full.
    let (scratch, shape) = (Scratch::new(), [37, 71]);
    let plain = Field::from_fn(shape, |[i, j]| everything(71 * i + j));
    plain.save_npy(scratch.path("plain.npy")).unwrap();
    assert!(Field::load_npy(scratch.path("plain.npy")).unwrap() == plain);

    let mut other = Field::builder(shape).layout(Layout::Aos).column_major().offset([-3, 5]).build().unwrap();
    for k in 0..37 * 71 {
        other.set([k / 71 - 3, k % 71 + 5], everything(k));
    }
    other.save_npy(scratch.path("other.npy")).unwrap();
    assert!(
        std::fs::read(scratch.path("other.npy")).unwrap()
            == std::fs::read(scratch.path("plain.npy")).unwrap()
    );
}

#[test]
fn a_variant_that_the_enum_lacks_is_refused() {
    let scratch = Scratch::new();
    let load = |last: u32| {
        let bytes = npy(&header("'>u4'", "(2,)"), [1, last].map(u32::to_be_bytes).as_flattened());
        Field::<Kind, 1>::load_npy(scratch.holding("a.npy", &bytes))
    };
    assert_eq!(load(2).unwrap().to_vec(), [Kind::Snow, Kind::Sand]);
    assert_refused(load(3), &["variant 3", "0..3"]);
}

#[test]
fn elements_without_numbers_keep_their_shape() {
    let scratch = Scratch::new();
    Field::<[f32; 0], 1>::zeros([5]).save_npy(scratch.path("a.npy")).unwrap();
    assert_eq!(Field::<f32, 2>::load_npy(scratch.path("a.npy")).unwrap().shape(), [5, 0]);
    assert_eq!(Field::<[f32; 0], 1>::load_npy(scratch.path("a.npy")).unwrap().shape(), [5]);
}

#[test]
fn a_tape_knows_that_saving_takes_values_to_the_host() {
    let (scratch, x) = (Scratch::new(), Field::scalar(2.0f32).with_grad());
    let mut loss = Field::scalar(0.0);
    let tape = Tape::record(|| {
        x.save_npy(scratch.path("x.npy")).unwrap();
        loss.assign(&x * &Field::<f32, 0>::load_npy(scratch.path("x.npy")).unwrap());
    });
    assert_refused(tape.backward(&loss), &["save_npy", "elements.rs"]);
}
