//! A save replaces its file whole or not at all.

use std::fs;
use std::process::Command;

use fieldloom::io::{VtkGrid, VtkParticles};
use fieldloom::picture::{Animation, Picture};
use fieldloom::prelude::*;

use crate::{Scratch, assert_refused};

#[test]
#[ignore = "another test runs it in a child process"]
fn save_a_large_field() {
    if let Some(path) = std::env::var_os("SAVE_TO") {
        Field::filled([100_000], 1.0f32).save_npy(path).unwrap();
    }
}

#[cfg(unix)]
#[test]
fn a_crash_or_a_full_disk_leaves_the_old_file() {
    // A write past the limit kills the process, or fails if the signal is ignored.
    for (prelude, killed) in [("", true), ("trap '' XFSZ;", false)] {
        let scratch = Scratch::new();
        let output = Command::new("sh")
            .args([
                "-c",
                &format!("{prelude} ulimit -c 0; ulimit -f 64; exec \"$0\" save_a_large_field --ignored"),
            ])
            .arg(std::env::current_exe().unwrap())
            .env("SAVE_TO", scratch.holding("a.npy", b"old"))
            .env("FIELDLOOM_DEVICE", "cpu")
            .output()
            .unwrap();
        assert_eq!(output.status.code(), (!killed).then_some(101), "{output:?}");
        assert_eq!(fs::read(scratch.path("a.npy")).unwrap(), b"old");
        assert_eq!(scratch.names().len(), if killed { 2 } else { 1 });
    }
}

#[cfg(unix)]
#[test]
fn links_and_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let (scratch, field) = (Scratch::new(), Field::scalar(7));
    let mode = |name| fs::metadata(scratch.path(name)).unwrap().permissions().mode() & 0o777;
    let target = scratch.holding("target", b"old");
    field.save_npy(scratch.path("new")).unwrap();
    assert_eq!(mode("new"), mode("target"));

    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("target", scratch.path("link")).unwrap();
    field.save_npy(scratch.path("link")).unwrap();
    assert!(scratch.path("link").is_symlink() && mode("target") == 0o640);
    assert_eq!(Field::load_npy(&target).unwrap(), field);

    symlink("unmade", scratch.path("early")).unwrap();
    field.save_npy(scratch.path("early")).unwrap();
    assert_eq!(Field::load_npy(scratch.path("unmade")).unwrap(), field);
    symlink("loop", scratch.path("loop")).unwrap();
    assert_refused(field.save_npy(scratch.path("loop")), &["form a loop"]);

    fs::set_permissions(&target, fs::Permissions::from_mode(0o440)).unwrap();
    assert_refused(field.save_npy(&target), &["read-only"]);
}

#[test]
fn a_refused_or_abandoned_save_changes_nothing() {
    let (scratch, field) = (Scratch::new(), Field::filled([2, 2], 1.0f32));
    let (vti, gif) = (scratch.holding("a.vti", b"old"), scratch.holding("a.gif", b"old"));
    assert_refused(field.save_npy(scratch.path("absent/a.npy")), &["absent", "cannot write"]);
    assert_refused(field.save_npy(scratch.path("")), &["a folder"]);

    let grid = VtkGrid::new().with("p", &field);
    assert_refused(VtkGrid::<2>::new().save(&vti), &["no fields"]);
    assert_refused(grid.save(&gif), &["`.vti`"]);
    assert_refused(grid.clone().with("p", &field).save(&vti), &["two arrays are named \"p\""]);
    assert_refused(grid.clone().with("", &field).save(&vti), &["empty"]);
    assert_refused(grid.clone().with("bell\x07", &field).save(&vti), &["XML cannot hold"]);
    assert_refused(grid.clone().spacing([1.0, f64::NAN]).save(&vti), &["finite"]);
    assert_refused(
        grid.with("q", &Field::<f32, 2>::zeros([2, 3])).save(&vti),
        &["[0..2, 0..3]", "[0..2, 0..2]"],
    );
    let particles = VtkParticles::new(&Field::<Vec2, 1>::zeros([3])).with("m", &Field::<f32, 1>::zeros([4]));
    assert_refused(particles.save(scratch.path("a.vtp")), &["\"m\" has the bounds [0..4]", "[0..3]"]);

    assert_refused(Animation::create(&vti, 25), &["`.gif`"]);
    assert_refused(Animation::create(&gif, 60), &["1 to 50", "60"]);
    assert_refused(Animation::create(&gif, 25).unwrap().finish(), &["no frames"]);
    let mut animation = Animation::create(&gif, 25).unwrap();
    assert_refused(animation.add(&Picture::new(65_536, 1, [0; 3])), &["65536 by 1"]);
    animation.add(&Picture::new(4, 3, [0; 3])).unwrap();
    assert_refused(animation.add(&Picture::new(3, 4, [0; 3])), &["3 by 4", "first is 4 by 3"]);
    drop(animation);
    assert_refused(Picture::new(0, 3, [0; 3]).save(&gif), &["0 by 3"]);
    assert_refused(Picture::new(3, 3, [0; 3]).save(&vti), &["`.png`"]);
    assert_refused(Field::<Vec4, 2>::zeros([2, 2]).save_image(scratch.path("a.jpg")), &["use PNG"]);

    #[cfg(feature = "npz")]
    {
        let mut archive = fieldloom::io::NpzWriter::create(&gif).unwrap();
        archive.add("p", &field).unwrap();
        assert_refused(archive.add("p", &field), &["\"p\"", "already"]);
        assert_refused(archive.add("p\0q", &field), &["NUL"]);
    }

    assert_eq!(scratch.names(), ["a.gif", "a.vti"]);
    assert_eq!([fs::read(vti).unwrap(), fs::read(gif).unwrap()], [b"old"; 2]);
}
