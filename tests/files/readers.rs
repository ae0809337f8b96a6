//! Our files in NumPy, Pillow and VTK. `READERS_PYTHON` names a Python that has `requirements.txt` installed.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use fieldloom::io::{VtkGrid, VtkParticles};
use fieldloom::picture::{Animation, Picture};
use fieldloom::prelude::*;
use serde_json::{Value, json};

use crate::elements::everything;
use crate::{Scratch, say_skipped};

const AWKWARD: &str = "a \"b\" <AppendedData> &amp; 'ρ'\t\n/../c\\";

fn outside(path: &Path) -> Option<Value> {
    let Some(python) = std::env::var_os("READERS_PYTHON") else {
        say_skipped("READERS_PYTHON is unset, so NumPy, Pillow and VTK did not see a file");
        return None;
    };
    let output = Command::new(python)
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files/readers.py"))
        .arg(path)
        .output()
        .unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Some(serde_json::from_slice(&output.stdout).unwrap())
}

#[test]
fn numpy_reads_every_kind_of_element() {
    let scratch = Scratch::new();
    Field::from_fn([2], |[k]| everything(k + 1)).save_npy(scratch.path("a.npy")).unwrap();
    let Some(found) = outside(&scratch.path("a.npy")) else { return };
    let expected = json!({
        "kind": ["uint32", [1, 2]],
        "frame": ["int16", [[[1, 1, 2], [3, 4, -1]], [[2, 1, 2], [3, 4, -2]]]],
        "pairs": {
            "f0": ["uint8", [[1, 9], [2, 9]]],
            "f1": ["float32", [[[1.0, 0.5], [0.25, -1.0]], [[2.0, 0.5], [0.25, -2.0]]]],
        },
        "surface": { "variant": ["uint32", [1, 0]], "Matte.0": ["float32", [0.0, 2.0]], "Glass.ior": ["float64", [1.5, 0.0]] },
        "parent": { "is_some": ["bool", [true, true]], "value": ["int64", [1u64 << 32, 2u64 << 32]] },
    });
    assert_eq!(found, expected);
}

#[cfg(feature = "npz")]
#[test]
fn numpy_reads_archives() {
    #[derive(Clone, Copy, Element)]
    struct Greek {
        ρ: f32,
    }
    let (scratch, zeros) = (Scratch::new(), Field::<i32, 1>::zeros([10_000]));
    let mut archive = fieldloom::io::NpzWriter::create(scratch.path("a.npz")).unwrap();
    archive.add(AWKWARD, &Field::scalar(Greek { ρ: 0.5 })).unwrap();
    archive = archive.compressed();
    archive.add("zeros.npy", &zeros).unwrap();
    archive.finish().unwrap();
    assert!(std::fs::metadata(scratch.path("a.npz")).unwrap().len() < 1000);

    let mut archive = fieldloom::io::NpzReader::open(scratch.path("a.npz")).unwrap();
    assert_eq!(archive.names(), [AWKWARD, "zeros.npy"]);
    assert_eq!(archive.load("zeros.npy").unwrap(), zeros);
    let Some(found) = outside(&scratch.path("a.npz")) else { return };
    assert_eq!(found, json!({ AWKWARD: { "ρ": ["float32", 0.5] }, "zeros.npy": ["int32", zeros.to_vec()] }));
}

#[test]
fn vtk_finds_each_cell_at_its_position() {
    let scratch = Scratch::new();
    let mut index = Field::<IVec3, 3>::builder([2, 3, 4]).offset([-1, 0, 7]).build().unwrap();
    for k in 0..24 {
        let p = ivec3(k / 12 - 1, k / 4 % 3, k % 4 + 7);
        index.set(p, p);
    }
    let grid = VtkGrid::new().origin([10.0, 20.0, 30.0]).spacing([0.5, 2.0, 1e-7]);
    grid.with(AWKWARD, &index).with("y", &index.member(|p| &p.y)).save(scratch.path("a.vti")).unwrap();
    let Some(found) = outside(&scratch.path("a.vti")) else { return };
    assert_eq!(found["points"].as_array().unwrap().len(), 24);
    for k in 0..24 {
        let [i, j, l] = [0, 1, 2].map(|axis| found["arrays"][AWKWARD][1][k][axis].as_f64().unwrap());
        let expected = [10.0 + 0.5 * i, 20.0 + 2.0 * j, 30.0 + 1e-7 * l];
        assert!(
            (0..3).all(|axis| (found["points"][k][axis].as_f64().unwrap() - expected[axis]).abs() < 1e-12)
        );
        assert_eq!(found["arrays"]["y"][1][k], j);
    }

    VtkGrid::new().with("v", &Field::from_fn([2, 2], IVec2::from)).save(scratch.path("a.vti")).unwrap();
    let flat = json!(["int32", [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]]);
    assert_eq!(outside(&scratch.path("a.vti")).unwrap()["arrays"]["v"], flat);
}

#[test]
fn vtk_reads_particles_and_their_members() {
    let (scratch, positions) = (Scratch::new(), Field::from_fn([2], |[k]| vec2(k as f32, 0.5)));
    let particles = VtkParticles::new(&positions).with("p", &Field::from_fn([2], |[k]| everything(k)));
    particles.save(scratch.path("a.vtp")).unwrap();
    let Some(found) = outside(&scratch.path("a.vtp")) else { return };
    assert_eq!(found["points"], json!([[0.0, 0.5, 0.0], [1.0, 0.5, 0.0]]));
    assert_eq!(found["first_points"], json!([0, 1]));
    assert_eq!(found["arrays"]["p.frame"], json!(["int16", [[0, 1, 2, 3, 4, 0], [1, 1, 2, 3, 4, -1]]]));
    assert_eq!(found["arrays"]["p.pairs[1].f0"], json!(["uint8", [9, 9]]));
    assert_eq!(found["arrays"]["p.surface.Glass.ior"], json!(["float64", [0.0, 1.5]]));
    assert_eq!(found["arrays"]["p.parent.is_some"], json!(["uint8", [0, 1]]));

    VtkParticles::new(&Field::<Vec3, 1>::zeros([0])).save(scratch.path("a.vtp")).unwrap();
    assert_eq!(outside(&scratch.path("a.vtp")).unwrap()["points"], json!([]));
}

#[test]
fn pillow_reads_pictures_and_animations() {
    let scratch = Scratch::new();
    let colors = |k: u8| [[[k, 0, 0], [0, 255, 0], [0, 0, 255]], [[1, 2, 3], [4, 5, 6], [7, 8, k]]];
    let picture = |k| {
        Picture::from_field(&Field::from_fn([2, 3], |[i, j]| Vector::from(colors(k)[i as usize][j as usize])))
    };
    picture(9).save(scratch.path("a.png")).unwrap();
    let mut animation = Animation::create(scratch.path("a.gif"), 30).unwrap();
    (0..3).for_each(|k| animation.add(&picture(k)).unwrap());
    animation.hold(&picture(3), Duration::from_secs(2)).unwrap();
    animation.finish().unwrap();

    let Some(found) = outside(&scratch.path("a.png")) else { return };
    assert_eq!((&found["format"], &found["frames"][0]["rows"]), (&json!("PNG"), &json!(colors(9))));
    let frames: Vec<_> = [30, 40, 30, 2000]
        .into_iter()
        .zip(0..)
        .map(|(ms, k)| json!({ "ms": ms, "rows": colors(k) }))
        .collect();
    assert_eq!(
        outside(&scratch.path("a.gif")).unwrap(),
        json!({ "format": "GIF", "loop": 0, "frames": frames })
    );
}

#[test]
fn pillows_images_load_upright() {
    let scratch = Scratch::new();
    let Some(_) = outside(&scratch.path("")) else { return };
    assert_eq!(scratch.names().len(), 12);
    for name in scratch.names() {
        let image = Field::<f32, 2>::load_image(scratch.path(&name)).unwrap();
        assert_eq!(image.shape(), [16, 32], "{name}");
        for (k, found) in image.to_vec().into_iter().enumerate() {
            let expected = if k / 32 < 8 && k % 32 < 16 { 0.8 } else { 0.2 };
            assert!((found - expected).abs() < 0.005, "{name} has {found} in pixel {k}");
        }
    }
}
