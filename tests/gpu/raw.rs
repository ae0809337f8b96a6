//! Users' own CUDA source.

use fieldloom::cuda::RawKernel;
use fieldloom::prelude::*;

const SOURCE: &str = r#"
extern "C" __global__ void axpy(const float* x, float* y, double a, unsigned char n) {
    if (threadIdx.x < n) y[threadIdx.x] += a * x[threadIdx.x];
}
extern "C" __global__ void second(unsigned long long from, unsigned long long to) {
    *(float*)to = ((const float*)from)[1];
}"#;

#[kernel]
fn negate(x: &mut Field<f32, 1>) {
    for i in x.indices() {
        x[i] = -x[i];
    }
}

#[test]
fn own_source_runs_between_kernels_and_host_access() {
    let on = gpu!();
    let refusal = RawKernel::compile(&Device::cpu(), SOURCE, "axpy").unwrap_err();
    assert!(refusal.to_string().contains("not a CUDA device"));
    if Device::cuda(0).ok().as_ref() != Some(&on.device) {
        assert!(on.line(&[1.0f32]).device_ptr().is_err());
        return crate::skipped("the GPU is not CUDA's");
    }
    let axpy = RawKernel::compile(&on.device, SOURCE, "axpy").unwrap();
    let (mut x, mut y) = (on.line(&[1.0f32, 2.0, 3.0]), on.line(&[10.0f32, 20.0, 30.0]));
    let before = y.clone();
    negate(&mut x);
    // SAFETY: the arguments fit, and the kernel reads and writes two of three cells.
    let launch = |x: &Field<f32, 1>, y: &mut Field<f32, 1>| unsafe {
        axpy.launch([1; 3], [32, 1, 1], 0, [x.into(), y.into(), 2.0f64.into(), 2u8.into()])
    };
    launch(&x, &mut y).unwrap();
    negate(&mut y);
    assert_eq!((y.to_vec(), before.to_vec()), (vec![-8.0, -16.0, -30.0], vec![10.0, 20.0, 30.0]));
    assert!(launch(&x.to(&Device::cpu()).unwrap(), &mut y).unwrap_err().to_string().contains("argument 0"));

    let pointers = [x.device_ptr().unwrap().into(), y.device_ptr_mut().unwrap().into()];
    // SAFETY: both pointers are to three floats, and the wait comes before the fields are used again.
    unsafe { RawKernel::compile(&on.device, SOURCE, "second").unwrap().launch([1; 3], [1; 3], 0, pointers) }
        .unwrap();
    on.device.sync().unwrap();
    assert_eq!(y.get([0]), -2.0);

    assert!(RawKernel::compile(&on.device, "mistake", "axpy").unwrap_err().to_string().contains("mistake"));
}
