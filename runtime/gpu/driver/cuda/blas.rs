//! cuBLAS, loaded at run time if it is there. Each stream has its own handle, whose default mode never uses TF32.
//!
//! The five functions are declared here, because cudarc's bindings of all the others would double its build time.

use std::any::Any;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, LazyLock};

use libloading::Library;

use super::super::{Channel, Failure, Outcome};
use super::context::{Context, Handle};
use super::stream::Stream;
use crate::value::{Prim, Scalar};

type Opaque = *mut c_void;

/// `cublasSgemmStridedBatched` or its twin for doubles.
#[rustfmt::skip]
type Gemm<F> = unsafe extern "C" fn(
    handle: Opaque, transpose_a: c_int, transpose_b: c_int, m: c_int, n: c_int, k: c_int,
    alpha: *const F, a: *const F, leading_a: c_int, pitch_a: i64, b: *const F, leading_b: c_int, pitch_b: i64,
    beta: *const F, c: *mut F, leading_c: c_int, pitch_c: i64, batch: c_int,
) -> c_int;

struct Api {
    create: unsafe extern "C" fn(handle: *mut Opaque) -> c_int,
    destroy: unsafe extern "C" fn(handle: Opaque) -> c_int,
    set_stream: unsafe extern "C" fn(handle: Opaque, stream: Opaque) -> c_int,
    single: Gemm<f32>,
    double: Gemm<f64>,
    _library: Library,
}

// SAFETY: this loads the vendor's library, and keeps it beside its functions, whose types are those of its header.
static API: LazyLock<Option<Api>> = LazyLock::new(|| unsafe {
    let library =
        cudarc::get_lib_name_candidates("cublas").iter().find_map(|name| Library::new(name).ok())?;
    Some(Api {
        create: *library.get("cublasCreate_v2").ok()?,
        destroy: *library.get("cublasDestroy_v2").ok()?,
        set_stream: *library.get("cublasSetStream_v2").ok()?,
        single: *library.get("cublasSgemmStridedBatched").ok()?,
        double: *library.get("cublasDgemmStridedBatched").ok()?,
        _library: library,
    })
});

pub(crate) fn has_cublas() -> bool {
    API.is_some()
}

fn api() -> &'static Api {
    API.as_ref().expect("cuBLAS is called only if it was found")
}

fn check(status: c_int) -> Outcome<()> {
    match status {
        0 => Ok(()),
        _ => Err(Failure::Other(format!(
            "cuBLAS failed with status {status}; free some device memory, and check that its version suits the driver"
        ))),
    }
}

pub(super) struct Blas(Arc<Context>, Handle<Opaque>);

impl Drop for Blas {
    fn drop(&mut self) {
        // SAFETY: the handle is this value's own, and none of its work is left.
        self.0.when_idle(|| _ = unsafe { (api().destroy)(self.1.0) });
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
            check((api().create)(&mut handle))?;
            let blas = Blas(stream.context.clone(), Handle(handle));
            check((api().set_stream)(handle, stream.handle.0.cast()))?;
            blas
        });
    }
    let handle = stream.blas.as_ref().expect("one was just made").1.0;
    // `CUBLAS_OP_N` is 0, and `CUBLAS_OP_T` is 1.
    let [of_a, of_b] = [a, b].map(|side| c_int::from(side.transposed));
    macro_rules! call {
        ($function:ident, $float:ty) => {
            (api().$function)(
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
    check(unsafe { if size_of::<T>() == 4 { call!(single, f32) } else { call!(double, f64) } })
}
