//! NumPy's `.npz` files: zip archives of `.npy` files.

use std::collections::HashSet;
use std::fmt;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::file::{self, Draft, failed, invalid};
use super::npy;
use crate::error::Error;
use crate::field::Field;
use crate::value::Element;

const SUFFIX: &str = ".npy";
/// Deflate's best case is 258 bytes from two bits.
const BEST_RATIO: u64 = 1032;

/// An open `.npz` file, as `numpy.savez` and `numpy.savez_compressed` write them.
pub struct NpzReader {
    path: PathBuf,
    archive: ZipArchive<BufReader<File>>,
    /// In the archive's order, without the suffix.
    names: Vec<String>,
    length: u64,
}

impl NpzReader {
    /// Opens an archive, and reads only its list of arrays.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or is not a whole zip archive.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let open = || {
            let (file, length) = file::open(path)?;
            let archive = ZipArchive::new(BufReader::new(file)).map_err(plain)?;
            let names = archive.file_names().map(|name| {
                let name = name.map_err(plain)?;
                Ok(name.strip_suffix(SUFFIX).unwrap_or(&name).to_owned())
            });
            Ok(Self { path: path.into(), names: names.collect::<io::Result<_>>()?, archive, length })
        };
        open().map_err(|error| failed(path, "open", error))
    }

    /// Returns the names of the arrays, in the order that they were saved.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Loads an array, as [`Field::load_npy`] does.
    ///
    /// # Errors
    ///
    /// If there is no array of this name, its checksum is wrong, or `load_npy` would fail.
    pub fn load<T: Element, const N: usize>(&mut self, name: &str) -> Result<Field<T, N>, Error> {
        let mut load = || {
            let index = self.names.iter().rposition(|held| held == name).ok_or_else(|| {
                io::Error::new(io::ErrorKind::NotFound, format!("the archive holds only {:?}", self.names))
            })?;
            let mut entry = self.archive.by_index(index).map_err(plain)?;
            // The sizes in the archive's list are claims too.
            let ratio = if entry.compression() == CompressionMethod::Stored { 1 } else { BEST_RATIO };
            let length = entry.size().min(entry.compressed_size().min(self.length).saturating_mul(ratio));
            let field = npy::read(&mut entry, length)?;
            // The checksum is compared at the end.
            io::copy(&mut entry, &mut io::sink())?;
            Ok(field)
        };
        load().map_err(|error| failed(&self.path, &format!("load {name:?}"), error))
    }
}

/// An `.npz` file that is being written. It appears, or is replaced, only at [`finish`](Self::finish).
#[must_use = "an archive is lost unless `finish` is called"]
pub struct NpzWriter {
    path: PathBuf,
    /// Gone after a failed write, which leaves half an array.
    archive: Option<ZipWriter<Draft>>,
    names: HashSet<String>,
    method: CompressionMethod,
}

impl NpzWriter {
    /// Starts an archive.
    ///
    /// # Errors
    ///
    /// If the path cannot be written.
    pub fn create(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref().to_owned();
        let draft = Draft::create(&path).map_err(|error| failed(&path, "write", error))?;
        Ok(Self {
            path,
            archive: Some(ZipWriter::new(draft)),
            names: HashSet::new(),
            method: CompressionMethod::Stored,
        })
    }

    /// Compresses the arrays that are added from now on, as `numpy.savez_compressed` does.
    pub fn compressed(self) -> Self {
        Self { method: CompressionMethod::Deflated, ..self }
    }

    /// Adds a field, laid out as by [`Field::save_npy`].
    ///
    /// # Errors
    ///
    /// If the name is taken, holds a NUL or has over 65,531 bytes, or if writing fails.
    #[track_caller]
    pub fn add<T: Element, const N: usize>(&mut self, name: &str, field: &Field<T, N>) -> Result<(), Error> {
        field.check_entire("NpzWriter::add")?;
        field.may_densify("NpzWriter::add")?;
        let mut values = field.values("NpzWriter::add");
        self.append(name, &mut |out| npy::write(&field.shape(), &mut values, out))
            .map_err(|error| failed(&self.path, &format!("add {name:?}"), error))
    }

    fn append(
        &mut self,
        name: &str,
        write: &mut dyn FnMut(&mut dyn io::Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let longest = usize::from(u16::MAX) - SUFFIX.len();
        if name.contains('\0') || name.len() > longest {
            return Err(invalid(format!("a name can have no NUL, and at most {longest} bytes")));
        }
        if !self.names.insert(name.into()) {
            return Err(invalid("the archive has an array of that name already"));
        }
        let mut archive = self.archive.take().ok_or_else(earlier_failure)?;
        let options = SimpleFileOptions::default().compression_method(self.method).large_file(true);
        archive.start_file(format!("{name}{SUFFIX}"), options).map_err(plain)?;
        write(&mut archive)?;
        self.archive = Some(archive);
        Ok(())
    }

    /// Puts the file in place.
    ///
    /// # Errors
    ///
    /// If writing fails.
    pub fn finish(self) -> Result<(), Error> {
        let archive = self.archive.ok_or_else(earlier_failure);
        archive
            .and_then(|archive| archive.finish().map_err(plain)?.commit())
            .map_err(|error| failed(&self.path, "write", error))
    }
}

fn plain(error: ZipError) -> io::Error {
    match error {
        ZipError::Io(error) => error,
        ZipError::InvalidArchive(reason) => invalid(format!(
            "it is truncated, damaged or no zip archive ({reason}); a single `.npy` opens with `load_npy`"
        )),
        other => invalid(other.to_string()),
    }
}

fn earlier_failure() -> io::Error {
    io::Error::other("an earlier array could not be written")
}

impl fmt::Debug for NpzReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NpzReader")
            .field("path", &self.path)
            .field("names", &self.names)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for NpzWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NpzWriter").field("path", &self.path).finish_non_exhaustive()
    }
}
