use std::fs;
use std::path::{Path, PathBuf};

use fieldloom::distributed::Domain;
use fieldloom::prelude::*;

use crate::assert_fails;
use crate::halos::{Cell, cell};

/// Names the folder that the ranks of a job share.
pub const FOLDER: &str = "RANKS_FOLDER";

fn in_folder(name: &str, work: impl FnOnce(&Path, &Path)) {
    let own = tempfile::tempdir().unwrap();
    let shared = std::env::var_os(FOLDER).map_or(own.path().into(), PathBuf::from).join(name);
    fs::create_dir_all(&shared).unwrap();
    work(&shared, own.path());
}

pub fn a_checkpoint_is_the_file_of_one_process() {
    in_folder("checkpoint", |shared, own| {
        let (shape, path, plain) = ([5, 7, 9], shared.join("cells.npy"), own.join("cells.npy"));
        let whole = Field::from_fn(shape, cell);
        whole.save_npy(&plain).unwrap();
        let [saver, loader] =
            [[0; 3], [1, 1, 0]].map(|split| Domain::builder(shape).split(split).build().unwrap());
        let mut field = saver.field().layout(Layout::Aos).axes([2, 0, 1]).build().unwrap();
        for index in crate::stored(&field) {
            field.set(index, cell(if saver.owns(index) { index } else { [0; 3] }));
        }
        saver.save_npy(&field, &path).unwrap();
        assert!(fs::read(&path).unwrap() == fs::read(&plain).unwrap());
        assert_eq!(loader.load_npy::<Cell>(&path).unwrap(), loader.from_fn(cell));
        assert_eq!(saver.gather(&field), (saver.rank() == 0).then_some(whole));

        // Vectors in Fortran order, with the bytes of each number the other way round.
        let header = format!("{:117}\n", "{'descr': '>i4', 'fortran_order': True, 'shape': (5, 7, 2), }");
        let data = (0..70).flat_map(i32::to_be_bytes);
        fs::write(
            &plain,
            b"\x93NUMPY\x01\x00\x76\x00"
                .iter()
                .copied()
                .chain(header.bytes())
                .chain(data)
                .collect::<Vec<_>>(),
        )
        .unwrap();
        let domain = Domain::builder([5, 7]).build().unwrap();
        assert_eq!(domain.load_npy(&plain), Ok(domain.from_fn(|[i, j]| ivec2(i + 5 * j, i + 5 * j + 35))));
    });
}

pub fn a_failure_reaches_every_rank_and_spares_the_old_file() {
    in_folder("failure", |shared, own| {
        let (domain, path) = (Domain::builder([9, 50]).build().unwrap(), shared.join("u.npy"));
        let (old, new) = (domain.from_fn(|[i, j]| i * j), domain.zeros::<i32>());
        domain.save_npy(&old, &path).unwrap();
        assert_fails(domain.save_npy(&new, shared.join("absent/u.npy")), "cannot write");
        #[cfg(target_os = "linux")]
        if domain.ranks() > 1 {
            // The header fits, and the data does not.
            assert_fails(with_file_limit(1000, || domain.save_npy(&new, &path)), "File too large");
        }
        assert_eq!(domain.load_npy(&path), Ok(old));
        assert_eq!(fs::read_dir(shared).unwrap().count(), 1);

        assert_fails(domain.load_npy::<f32>(&path), "the field needs f32");
        let other = Domain::builder([50, 9]).build().unwrap();
        assert_fails(
            other.load_npy::<i32>(&path),
            "a grid of shape [9, 50], but the domain has shape [50, 9]",
        );
        let last = domain.rank() + 1 == domain.ranks();
        assert_fails(
            domain.load_npy::<i32>(if last { own.join("absent.npy") } else { path }),
            "absent.npy: cannot load",
        );
    });
}

/// The limit is the whole process's, so this is only for a rank, which runs one case at a time.
#[cfg(target_os = "linux")]
fn with_file_limit<R>(bytes: u64, work: impl FnOnce() -> R) -> R {
    let mut old = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: each call is given a valid limit, or the standard way to ignore a signal.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        libc::getrlimit(libc::RLIMIT_FSIZE, &mut old);
        libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: bytes as _, ..old });
    }
    let result = work();
    // SAFETY: likewise.
    unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &old) };
    result
}

/// Each rank's part takes three pieces.
pub fn a_long_message_arrives_whole() {
    let length = 2_300_001 * crate::world().ranks();
    let domain = Domain::builder([length]).build().unwrap();
    let (mut field, marks) = (domain.zeros::<i32>(), (1..length as i32).step_by(100_003));
    marks.clone().filter(|&at| domain.owns([at])).for_each(|at| field.set([at], at));
    if let Some(whole) = domain.gather(&field) {
        assert!(marks.into_iter().all(|at| (whole.get([at - 1]), whole.get([at])) == (0, at)));
    }
}
