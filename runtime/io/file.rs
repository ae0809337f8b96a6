//! Opens and replaces files. Whatever happens during a save, the path holds the old file or the whole new one.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::Error;

/// A fault in what a file holds, or would hold.
pub(crate) fn invalid(reason: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason.into())
}

/// Names the file in an error. `action` is what could not be done, such as "read".
pub(crate) fn failed(path: &Path, action: &str, error: io::Error) -> Error {
    match error.downcast::<Error>() {
        // The shape is the file's, and not the caller's.
        Ok(own @ (Error::AxisTooLong { .. } | Error::ShapeOverflow { .. })) => {
            failed(path, action, invalid(own.to_string()))
        }
        Ok(own) => own,
        Err(error) => {
            Error::File { path: path.into(), kind: error.kind(), reason: format!("cannot {action}: {error}") }
        }
    }
}

/// Other programs pick their readers by it.
pub(crate) fn check_extension(path: &Path, wanted: &str) -> io::Result<()> {
    match path.extension() {
        Some(found) if found.eq_ignore_ascii_case(wanted) => Ok(()),
        _ => Err(invalid(format!("the name must end in `.{wanted}`, which is the file's format"))),
    }
}

fn not_a_file() -> io::Error {
    io::Error::new(
        ErrorKind::InvalidInput,
        "it is a folder, a pipe or a device; give the path of a regular file",
    )
}

/// Returns the file and its length.
pub(crate) fn open(path: &Path) -> io::Result<(File, u64)> {
    // Asked first, because opening a pipe waits for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(not_a_file());
    }
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    Ok((file, length))
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn behind_links(mut path: PathBuf) -> io::Result<PathBuf> {
    // As many as Linux follows.
    for _ in 0..40 {
        let Ok(next) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(next);
    }
    Err(io::Error::new(ErrorKind::InvalidInput, "its symbolic links form a loop"))
}

/// A hidden file beside its target, which it replaces on `commit`. It is removed if dropped before that.
pub(crate) struct Draft {
    file: BufWriter<File>,
    path: tempfile::TempPath,
    target: PathBuf,
}

impl Draft {
    pub fn create(path: &Path) -> io::Result<Self> {
        // A link goes on pointing at the file, and a later change of the working folder moves nothing.
        let target = behind_links(std::path::absolute(path)?)?;
        let old = fs::metadata(&target).ok();
        let Some(folder) = target.parent().filter(|_| old.as_ref().is_none_or(fs::Metadata::is_file)) else {
            return Err(not_a_file());
        };
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "the file is read-only"));
        }
        // Made by `File`, so that it has the permissions of any new file, and not those of a temporary one.
        let made: NamedTempFile =
            tempfile::Builder::new().prefix(".fieldloom-").make_in(folder, |path| File::create_new(path))?;
        let (file, path) = made.into_parts();
        if let Some(old) = old {
            file.set_permissions(old.permissions())?;
        }
        Ok(Self { file: BufWriter::new(file), path, target })
    }

    pub fn commit(self) -> io::Result<()> {
        self.file.into_inner()?.sync_all()?;
        Ok(self.path.persist(self.target)?)
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for Draft {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

/// Replaces the file at `path` with what `write` writes.
pub(crate) fn save(path: &Path, write: &mut dyn FnMut(&mut Draft) -> io::Result<()>) -> Result<(), Error> {
    Draft::create(path)
        .and_then(|mut draft| write(&mut draft).and_then(|()| draft.commit()))
        .map_err(|error| failed(path, "write", error))
}
