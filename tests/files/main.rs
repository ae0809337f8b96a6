//! Files and pictures, both ways.

// NumPy's file of version 3 has a member named rho.
#![allow(confusable_idents, mixed_script_confusables)]

mod cases;
mod damage;
mod elements;
mod fuzz;
mod pictures;
mod readers;
mod saving;
#[cfg(all(feature = "viz", target_os = "linux"))]
mod window;

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use fieldloom::Error;
use tempfile::TempDir;

/// A folder that is removed at the end of a test.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn holding(&self, name: &str, bytes: &[u8]) -> PathBuf {
        std::fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    fn names(&self) -> Vec<String> {
        let name =
            |entry: std::io::Result<std::fs::DirEntry>| entry.unwrap().file_name().into_string().unwrap();
        let mut names: Vec<_> = std::fs::read_dir(&self.0).unwrap().map(name).collect();
        names.sort();
        names
    }
}

fn case(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/npy").join(name)
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T, Error>, words: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

/// Written past the test harness, which would hide it.
fn say_skipped(why: &str) {
    std::io::Write::write_all(&mut std::io::stderr(), format!("skipped: {why}\n").as_bytes()).unwrap();
}
