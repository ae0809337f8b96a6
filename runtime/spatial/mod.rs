//! Finds what is near a point or along a ray, in kernels and on any device.
//!
//! Both structures are built by kernels and sorts on the device that holds their input. See the
//! [manual](crate::guide::spatial).

mod bvh;
mod grid;

pub use bvh::{Bvh, Hit};
pub use grid::{HashGrid, Near};

pub use crate::lang::search::Search;

use crate::device::Device;
use crate::error::Error;
use crate::field::Field;
use crate::func;
use crate::value::{Element, Real, Vector};

fn zeros_on<T: Element, const N: usize>(device: &Device, shape: [usize; N]) -> Result<Field<T, N>, Error> {
    Field::builder(shape).device(device).build()
}

#[func]
fn is_finite<T: Real, const N: usize>(point: Vector<T, N>) -> bool {
    let mut finite = true;
    for axis in 0..N {
        finite &= point[axis].is_finite();
    }
    finite
}
