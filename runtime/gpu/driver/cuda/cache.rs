//! Compiled kernels on disk. Whatever is wrong with the folder or an entry costs only a recompile.
//!
//! An entry is named by the hash of its key. It holds the hash of that name and the image, and then the image.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::super::Outcome;

pub(super) struct Cache {
    folder: Option<PathBuf>,
}

fn hash<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> sha2::digest::Output<Sha256> {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize()
}

impl Cache {
    pub fn from_environment() -> Self {
        Self::new(std::env::var_os("FIELDLOOM_CACHE"))
    }

    fn new(chosen: Option<OsString>) -> Self {
        let chosen = chosen.filter(|folder| !folder.is_empty()).map(PathBuf::from);
        Self { folder: chosen.or_else(|| Some(dirs::cache_dir()?.join("fieldloom"))) }
    }

    /// Loads the image stored under `key`, or if that fails builds, loads and stores a new one.
    pub fn load_or_build<'a, T>(
        &self,
        key: impl IntoIterator<Item = &'a [u8]>,
        build: impl FnOnce() -> Outcome<Vec<u8>>,
        load: impl Fn(&[u8]) -> Outcome<T>,
    ) -> Outcome<T> {
        let Some(folder) = &self.folder else { return load(&build()?) };
        let name = format!("{:x}.cuda", hash(key));
        if let Some(loaded) = read(folder, &name).and_then(|image| load(&image).ok()) {
            return Ok(loaded);
        }
        let image = build()?;
        let loaded = load(&image)?;
        let _ = write(folder, &name, &image);
        Ok(loaded)
    }
}

fn read(folder: &Path, name: &str) -> Option<Vec<u8>> {
    let entry = fs::read(folder.join(name)).ok()?;
    let (checksum, image) = entry.split_at_checked(Sha256::output_size())?;
    (*checksum == hash([name.as_bytes(), image])[..]).then(|| image.to_vec())
}

fn write(folder: &Path, name: &str, image: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&hash([name.as_bytes(), image]))?;
    file.write_all(image)?;
    file.persist(folder.join(name))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::Failure;
    use super::*;

    /// What gets loaded when the compiler would make `fresh` and the driver refuses "stale".
    fn get(cache: &Cache, key: &[&str], fresh: &str) -> String {
        let load = |image: &[u8]| match image {
            b"stale" => Err(Failure::Other("refused".into())),
            _ => Ok(String::from_utf8_lossy(image).into_owned()),
        };
        cache.load_or_build(key.iter().map(|part| part.as_bytes()), || Ok(fresh.into()), load).unwrap()
    }

    fn only_entry(folder: &Path) -> PathBuf {
        let mut entries: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert_eq!(entries.len(), 1);
        entries.remove(0)
    }

    #[test]
    fn an_entry_is_found_by_its_whole_key() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::new(Some(root.path().join("not/yet/made").into()));
        assert_eq!(get(&cache, &["ab", "c"], "first"), "first");
        assert_eq!(get(&cache, &["ab", "c"], "second"), "first");
        assert_eq!(get(&cache, &["a", "bc"], "third"), "third");
    }

    #[test]
    fn a_damaged_or_refused_entry_is_replaced() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::new(Some(root.path().into()));
        get(&cache, &["key"], "first");
        let path = only_entry(root.path());
        let good = fs::read(&path).unwrap();
        let flipped = [&good[..good.len() - 1], b"?"].concat();
        for damaged in [&[][..], &good[..9], &good[..good.len() - 1], &flipped] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(get(&cache, &["key"], "rebuilt"), "rebuilt");
            assert_eq!(get(&cache, &["key"], "again"), "rebuilt");
        }
        write(root.path(), path.file_name().unwrap().to_str().unwrap(), b"stale").unwrap();
        assert_eq!(get(&cache, &["key"], "accepted"), "accepted");
        assert_eq!(get(&cache, &["key"], "again"), "accepted");
        assert_eq!(only_entry(root.path()), path);
    }

    #[test]
    fn without_a_usable_folder_everything_is_rebuilt() {
        // Permissions would not stop root, but nobody can make a folder inside a file.
        let file = tempfile::NamedTempFile::new().unwrap();
        for cache in [Cache::new(Some(file.path().join("cache").into())), Cache { folder: None }] {
            assert_eq!(get(&cache, &["key"], "first"), "first");
            assert_eq!(get(&cache, &["key"], "second"), "second");
        }
    }

    #[test]
    fn an_empty_variable_counts_as_unset() {
        assert_eq!(Cache::new(Some("".into())).folder, Cache::new(None).folder);
    }
}
