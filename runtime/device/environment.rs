//! Reads each environment variable once, so that all fields of a process agree on the defaults.

use std::sync::LazyLock;

use super::{Device, Simd};
use crate::error::Error;

const DEVICE: &str = "FIELDLOOM_DEVICE";
const PROFILE: &str = "FIELDLOOM_PROFILE";
const SIMD: &str = "FIELDLOOM_SIMD";

/// The device for fields that name none.
pub(super) fn device() -> Result<Device, Error> {
    static CHOICE: LazyLock<Result<Device, Error>> = LazyLock::new(read_device);
    CHOICE.clone()
}

/// The best instruction set that the CPU has and the environment allows.
pub(super) fn simd() -> Result<Simd, Error> {
    static CHOICE: LazyLock<Result<Simd, Error>> = LazyLock::new(read_simd);
    CHOICE.clone()
}

/// Whether launches are timed, and printed at exit.
pub(crate) fn profile() -> Result<bool, Error> {
    static CHOICE: LazyLock<Result<bool, Error>> = LazyLock::new(read_profile);
    CHOICE.clone()
}

fn read_device() -> Result<Device, Error> {
    // A launch can only panic, so the first field brings this error.
    profile()?;
    // Read even for `checked`, so that a misspelt level does not wait for the release build to show.
    let cpu = Device::on_lanes(simd()?);
    let Some(value) = read(DEVICE) else {
        return Ok(if cfg!(debug_assertions) { Device::checked() } else { cpu });
    };
    match value.to_ascii_lowercase().as_str() {
        "cpu" => Ok(cpu),
        "checked" => Ok(Device::checked()),
        "cuda" => Device::cuda(0),
        "wgpu" => Device::wgpu(),
        _ => Err(Error::InvalidVariable {
            variable: DEVICE,
            value,
            valid: &["cpu", "checked", "cuda", "wgpu"],
        }),
    }
}

fn read_simd() -> Result<Simd, Error> {
    let Some(value) = read(SIMD) else {
        return Ok(Simd::best_up_to(Simd::Avx512));
    };
    match Simd::NAMES.iter().position(|name| name.eq_ignore_ascii_case(&value)) {
        Some(level) => Ok(Simd::best_up_to(Simd::ALL[level])),
        None => Err(Error::InvalidVariable { variable: SIMD, value, valid: &Simd::NAMES }),
    }
}

fn read_profile() -> Result<bool, Error> {
    match read(PROFILE).as_deref() {
        None | Some("0") => Ok(false),
        Some("1") => Ok(true),
        Some(value) => {
            Err(Error::InvalidVariable { variable: PROFILE, value: value.into(), valid: &["0", "1"] })
        }
    }
}

/// An empty variable counts as unset, since that is how CI matrices and `VAR= command` spell it.
fn read(variable: &str) -> Option<String> {
    let value = std::env::var_os(variable)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}
