//! cuBLAS, loaded at run time if it is there. Each stream has its own handle, whose default mode never uses TF32.

use std::any::Any;
use std::ptr::null_mut;
use std::sync::{Arc, LazyLock};

use cudarc::cublas::sys::{self, cublasOperation_t, cublasStatus_t};

use super::super::{Channel, Failure, Outcome};
use super::context::{Context, Handle};
use super::stream::Stream;
use crate::value::{Prim, Scalar};

/// Every function of cuBLAS that is called.
const SYMBOLS: &str =
    "cublasCreate_v2 cublasDestroy_v2 cublasSetStream_v2 cublasSgemmStridedBatched cublasDgemmStridedBatched";

pub(crate) fn has_cublas() -> bool {
    // SAFETY: this only loads the vendor's library, and looks up symbols once it is known to be present.
    static FOUND: LazyLock<bool> = LazyLock::new(|| unsafe {
        sys::is_culib_present()
            && SYMBOLS.split(' ').all(|name| sys::culib().get::<*const ()>(name.as_bytes()).is_ok())
    });
    *FOUND
}

fn check(status: cublasStatus_t) -> Outcome<()> {
    match status {
        cublasStatus_t::CUBLAS_STATUS_SUCCESS => Ok(()),
        _ => Err(Failure::Other(format!(
            "cuBLAS failed with {status:?}; free some device memory, and check that its version suits the driver"
        ))),
    }
}

pub(super) struct Blas(Arc<Context>, Handle<sys::cublasHandle_t>);

impl Drop for Blas {
    fn drop(&mut self) {
        // SAFETY: the handle is this value's own, and none of its work is left.
        self.0.when_idle(|| _ = unsafe { sys::cublasDestroy_v2(self.1.0) });
    }
}

/// A batch of column-major matrices. `leading` is the cells between columns, and `pitch` those between matrices.
#[derive(Clone, Copy)]
pub(crate) struct Factor {
    pub address: u64,
    pub transposed: bool,
    pub leading: i32,
    pub pitch: i64,
}

/// # Safety
/// [`has_cublas`] holds, the channel is CUDA's, `T` is a float, and the matrices lie within live blocks.
pub(crate) unsafe fn gemm<T: Scalar>(
    channel: &mut dyn Channel,
    [batch, m, n, k]: [i32; 4],
    [a, b, c]: [Factor; 3],
    scale: T,
    adds: bool,
) -> Outcome<()> {
    let stream = (channel as &mut dyn Any).downcast_mut::<Stream>().expect("a CUDA device has CUDA channels");
    stream.context.bind()?;
    if stream.blas.is_none() {
        let mut handle = null_mut();
        // SAFETY: the context is current, and the stream outlives the handle.
        stream.blas = Some(unsafe {
            check(sys::cublasCreate_v2(&mut handle))?;
            let blas = Blas(stream.context.clone(), Handle(handle));
            check(sys::cublasSetStream_v2(handle, stream.handle.0.cast()))?;
            blas
        });
    }
    let handle = stream.blas.as_ref().expect("one was just made").1.0;
    let [of_a, of_b] = [a, b].map(|side| {
        if side.transposed { cublasOperation_t::CUBLAS_OP_T } else { cublasOperation_t::CUBLAS_OP_N }
    });
    macro_rules! call {
        ($function:ident, $float:ty) => {
            sys::$function(
                handle,
                of_a,
                of_b,
                m,
                n,
                k,
                &Prim::convert::<$float>(scale),
                a.address as *const $float,
                a.leading,
                a.pitch,
                b.address as *const $float,
                b.leading,
                b.pitch,
                &u8::from(adds).into(),
                c.address as *mut $float,
                c.leading,
                c.pitch,
                batch,
            )
        };
    }
    // SAFETY: the caller vouches for the matrices, and cuBLAS reads the two numbers before it returns.
    check(unsafe {
        if size_of::<T>() == 4 {
            call!(cublasSgemmStridedBatched, f32)
        } else {
            call!(cublasDgemmStridedBatched, f64)
        }
    })
}
