//! Compiles CUDA source for one device.

use std::ffi::{CStr, CString, c_char};
use std::fmt;
use std::ptr::{null, null_mut};

use cudarc::nvrtc::sys::{self, nvrtcProgram, nvrtcResult};

use super::super::{Failure, Outcome};

/// Every function of NVRTC that is called. All are in 11.2.
const SYMBOLS: &str = "nvrtcVersion nvrtcGetNumSupportedArchs nvrtcGetSupportedArchs nvrtcCreateProgram \
    nvrtcCompileProgram nvrtcDestroyProgram nvrtcGetProgramLogSize nvrtcGetProgramLog nvrtcGetCUBINSize \
    nvrtcGetCUBIN nvrtcGetPTXSize nvrtcGetPTX";

const INSTALL: &str = "install CUDA toolkit 12 or 13, or `pip install nvidia-cuda-nvrtc-cu12`, and put the folder \
    that holds the library on LD_LIBRARY_PATH (PATH on Windows)";

/// A compute capability, as in 90 for 9.0.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Target {
    /// Loads at once, and also on a driver of an earlier minor version than NVRTC.
    Cubin(u32),
    /// The driver translates it, for a device that NVRTC does not know.
    Ptx(u32),
}

impl Target {
    fn choose(device: u32, known: impl Iterator<Item = u32>) -> Option<Self> {
        let nearest = known.filter(|&known| known <= device).max()?;
        Some(if nearest == device { Self::Cubin(device) } else { Self::Ptx(nearest) })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cubin(capability) => write!(f, "sm_{capability}"),
            Self::Ptx(capability) => write!(f, "compute_{capability}"),
        }
    }
}

pub(super) struct Nvrtc {
    version: (i32, i32),
    target: Target,
}

/// Part of the cache key, so it names all that the output depends on.
impl fmt::Display for Nvrtc {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "NVRTC {}.{} for {}", self.version.0, self.version.1, self.target)
    }
}

fn check(result: nvrtcResult) -> Outcome<()> {
    match result {
        nvrtcResult::NVRTC_SUCCESS => Ok(()),
        _ => Err(Failure::Other(format!("NVRTC failed with {result:?}"))),
    }
}

impl Nvrtc {
    pub fn open(capability: u32) -> Outcome<Self> {
        // SAFETY: this only loads the vendor's library.
        if !unsafe { sys::is_culib_present() } {
            return Err(Failure::Other(format!(
                "NVRTC, the CUDA compiler library, was not found: {INSTALL}"
            )));
        }
        // SAFETY: the library is present, and the symbols are only looked up.
        let absent = |name: &&str| unsafe { sys::culib().get::<*const ()>(name.as_bytes()).is_err() };
        if let Some(name) = SYMBOLS.split(' ').find(absent) {
            return Err(Failure::Other(format!("NVRTC is too old, as it lacks {name}: {INSTALL}")));
        }
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the functions were found, and `known` has the length that NVRTC asked for.
        let known = unsafe {
            check(sys::nvrtcVersion(&mut major, &mut minor))?;
            check(sys::nvrtcGetNumSupportedArchs(&mut count))?;
            let mut known = vec![0; count as usize];
            check(sys::nvrtcGetSupportedArchs(known.as_mut_ptr()))?;
            known
        };
        let target =
            Target::choose(capability, known.into_iter().map(|known| known as u32)).ok_or_else(|| {
                Failure::Other(format!(
                    "NVRTC {major}.{minor} no longer compiles for this GPU, of compute capability {}.{}: \
                 put an older NVRTC first on the library path",
                    capability / 10,
                    capability % 10
                ))
            })?;
        Ok(Self { version: (major, minor), target })
    }

    pub fn compile(&self, text: &str, options: &[&CStr]) -> Outcome<Vec<u8>> {
        let text = CString::new(text).map_err(|error| {
            Failure::Other(format!("the CUDA source has a zero byte at {}: remove it", error.nul_position()))
        })?;
        let target = format!("--gpu-architecture={}\0", self.target);
        let options: Vec<_> =
            options.iter().map(|option| option.as_ptr()).chain([target.as_ptr().cast()]).collect();
        let mut handle = null_mut();
        // SAFETY: both strings end in a zero, and there are no headers.
        check(unsafe {
            sys::nvrtcCreateProgram(&mut handle, text.as_ptr(), c"kernel.cu".as_ptr(), 0, null(), null())
        })?;
        let unit = Unit(handle);
        // SAFETY: the program was just made, and every option ends in a zero.
        let result = unsafe { sys::nvrtcCompileProgram(unit.0, options.len() as i32, options.as_ptr()) };
        if result != nvrtcResult::NVRTC_SUCCESS {
            let log = unit.read(sys::nvrtcGetProgramLogSize, sys::nvrtcGetProgramLog)?;
            let log = String::from_utf8_lossy(&log);
            let log = log.trim_end_matches(['\0', '\n']);
            return Err(Failure::Other(format!("{self} could not compile a kernel ({result:?}):\n{log}")));
        }
        match self.target {
            Target::Cubin(_) => unit.read(sys::nvrtcGetCUBINSize, sys::nvrtcGetCUBIN),
            Target::Ptx(_) => unit.read(sys::nvrtcGetPTXSize, sys::nvrtcGetPTX),
        }
    }
}

struct Unit(nvrtcProgram);

impl Unit {
    fn read(
        &self,
        size: unsafe fn(nvrtcProgram, *mut usize) -> nvrtcResult,
        contents: unsafe fn(nvrtcProgram, *mut c_char) -> nvrtcResult,
    ) -> Outcome<Vec<u8>> {
        let mut len = 0;
        // SAFETY: the program is alive, and `compile` pairs each getter with the function that gives its size.
        unsafe {
            check(size(self.0, &mut len))?;
            let mut bytes = vec![0u8; len.max(1)];
            check(contents(self.0, bytes.as_mut_ptr().cast()))?;
            Ok(bytes)
        }
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        // SAFETY: the program is this value's own.
        unsafe { sys::nvrtcDestroyProgram(&mut self.0) };
    }
}

#[cfg(test)]
mod tests {
    use super::Target;

    #[test]
    fn an_unknown_device_gets_ptx_for_the_nearest_older_one() {
        let choose = |device| Target::choose(device, [75, 80, 90].into_iter());
        assert_eq!(choose(80), Some(Target::Cubin(80)));
        assert_eq!(choose(88), Some(Target::Ptx(80)));
        assert_eq!(choose(120), Some(Target::Ptx(90)));
        assert_eq!(choose(61), None);
    }
}
