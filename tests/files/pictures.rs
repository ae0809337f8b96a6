//! Pictures of fields, drawing, and image files through our own reader.

use fieldloom::picture::{ColorMap, Picture};
use fieldloom::prelude::*;

use crate::{Scratch, assert_refused};

const BLACK: [u8; 3] = [0; 3];
const WHITE: [u8; 3] = [255; 3];

fn reds(picture: &Picture) -> Vec<Vec<u8>> {
    (0..picture.height())
        .map(|row| (0..picture.width()).map(|column| picture.pixel(row, column)[0]).collect())
        .collect()
}

/// The pixels that are lit, with partly lit ones in part.
fn area(picture: &Picture) -> f32 {
    reds(picture).concat().into_iter().map(|red| f32::from(red) / 255.0).sum()
}

#[test]
fn fields_are_rows_from_the_top_until_turned() {
    let picture = Picture::from_field(&Field::from_fn([2, 3], |[x, y]| (10 * x + y) as u8));
    assert_eq!(reds(&picture), [[0, 1, 2], [10, 11, 12]]);
    assert_eq!(reds(&picture.y_up()), [[2, 12], [1, 11], [0, 10]]);
    assert_eq!(reds(&picture.enlarged(2))[2], [10, 10, 11, 11, 12, 12]);
}

#[test]
fn a_range_spans_its_colour_map() {
    let field = Field::from_vec([1, 5], vec![-9.0f32, 2.0, 3.0, f32::INFINITY, f32::NAN]).unwrap();
    let picture = Picture::from_scalars(&field, ColorMap::Gray, 2.0..7.0);
    assert_eq!(
        [0, 1, 2, 3, 4].map(|column| picture.pixel(0, column)),
        [BLACK, BLACK, [51; 3], WHITE, [255, 0, 255]]
    );
    assert_eq!(Picture::from_scalars(&field, ColorMap::Gray, 2.0..2.0).pixel(0, 1), BLACK);
    let [low, high] = [0.0, 1.0].map(|t| ColorMap::BlueRed.color(t));
    assert!(low[2] > low[0] && high[0] > high[2]);
}

#[test]
fn shapes_cover_their_areas() {
    let drawn = |draw: &dyn Fn(&mut Picture)| {
        let mut picture = Picture::new(40, 20, BLACK);
        draw(&mut picture);
        area(&picture)
    };
    let disc = std::f32::consts::PI * 25.0;
    assert!((drawn(&|p| p.dot(vec2(0.31, 0.52), 5.0, WHITE)) - disc).abs() < 1.0);
    assert!((drawn(&|p| p.dot(vec2(1.0, 0.0), 5.0, WHITE)) - disc / 4.0).abs() < 0.5);
    assert!((drawn(&|p| p.line(vec2(0.25, 0.5), vec2(0.75, 0.5), 10.0, WHITE)) - (200.0 + disc)).abs() < 1.0);
    let [a, b, c, d] = [vec2(0.25, 0.25), vec2(0.5, 0.25), vec2(0.5, 0.75), vec2(0.25, 0.75)];
    assert_eq!(
        drawn(&|p| [[a, b, c], [a, d, c]].into_iter().for_each(|half| p.triangle(half, WHITE))),
        100.0
    );
    for far in [f32::NAN, f32::INFINITY, -1e30, 1e30] {
        assert_eq!(drawn(&|p| p.dot(vec2(far, 0.5), 3.0, WHITE)), 0.0);
    }
}

#[test]
fn images_keep_their_channels() {
    let scratch = Scratch::new();
    let grey = Field::from_fn([16, 16], |[i, j]| (16 * i + j) as u8);
    for name in ["grey.PNG", "grey.gif"] {
        grey.save_image(scratch.path(name)).unwrap();
        assert_eq!(Field::load_image(scratch.path(name)).unwrap(), grey);
    }

    let path = scratch.path("a.png");
    Field::filled([1, 2], vec4(2.0f32, 0.4, -1.0, 0.2)).save_image(&path).unwrap();
    assert_eq!(Field::<Vector<u8, 4>, 2>::load_image(&path).unwrap().get([0, 1]), [255, 102, 0, 51].into());
    assert!((Field::<Vec3, 2>::load_image(&path).unwrap().get([0, 1]) - vec3(0.2, 0.08, 0.0)).norm() < 1e-6);
    assert!(
        (Field::<f32, 2>::load_image(&path).unwrap().get([0, 1]) - (0.2126 * 0.2 + 0.7152 * 0.08)).abs()
            < 1e-6
    );
}

#[test]
fn damaged_images_are_refused() {
    let scratch = Scratch::new();
    let load = |name, bytes: &[u8]| Field::<u8, 2>::load_image(scratch.holding(name, bytes));
    let noise = Field::from_fn([64, 64], |p| Rng::new(1, IVec2::from(p)).uniform::<f32>());
    for name in ["a.png", "a.gif", "a.jpg"] {
        noise.save_image(scratch.path(name)).unwrap();
        let bytes = std::fs::read(scratch.path(name)).unwrap();
        assert_eq!(load("misnamed.png", &bytes).unwrap().shape(), [64, 64]);
        assert_refused(
            load(name, &bytes[..bytes.len() * 3 / 4]).map(|_| name),
            &[name, "cannot read an image"],
        );
    }
    assert_refused(load("a.txt", b"words"), &["use PNG"]);
    let huge = b"GIF89a\xff\xff\xff\xff\x80\0\0\0\0\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    assert_refused(load("a.gif", huge), &["65535 by 65535", "268435456"]);
}
