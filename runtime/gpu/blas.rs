//! Puts a product of matrices with any strides into the column-major terms of cuBLAS.

use super::driver::{self, Factor};
use super::raw::address;
use super::{Capture, Gpu, Queue};
use crate::error::Error;
use crate::value::Scalar;
use crate::value::planes::Addresses;

/// A batch of matrices. The lengths and the strides, in cells, are along the batch, down and across.
#[derive(Clone, Copy)]
pub(crate) struct Matrices {
    pub at: Addresses,
    pub first: usize,
    pub lengths: [usize; 3],
    pub strides: [usize; 3],
}

impl Matrices {
    fn t(self) -> Self {
        let swapped = |[batch, down, across]: [usize; 3]| [batch, across, down];
        Matrices { lengths: swapped(self.lengths), strides: swapped(self.strides), ..self }
    }

    /// The cells from one column to the next, if each column is contiguous.
    fn leading(self) -> Option<i32> {
        let ([_, rows, columns], [_, down, across]) = (self.lengths, self.strides);
        let leading = if columns == 1 { rows } else { across };
        i32::try_from(leading).ok().filter(|_| (down == 1 || rows == 1) && leading >= rows)
    }

    fn factor(self) -> Option<Factor> {
        let (transposed, leading) = self
            .leading()
            .map(|leading| (false, leading))
            .or(self.t().leading().map(|leading| (true, leading)))?;
        Some(Factor { address: 0, transposed, leading, pitch: self.strides[0] as i64 })
    }
}

/// Issues `c = scale * a * b`, or with `adds` `c +=` that. It returns false, having done nothing, if there is no cuBLAS or
/// the strides or sizes are beyond it.
///
/// # Safety
/// The matrices lie within live storage of floats of type `T`. Those of `c` are distinct, and have passed the write gate.
pub(crate) unsafe fn multiply<T: Scalar>(
    gpu: &'static Gpu,
    [a, b, c]: [Matrices; 3],
    scale: T,
    adds: bool,
) -> Result<bool, Error> {
    let sides = if c.leading().is_some() { [a, b, c] } else { [b.t(), a.t(), c.t()] };
    let ([batch, m, n], k) = (sides[2].lengths, sides[0].lengths[2]);
    let is_packed = |side: &Matrices| {
        side.at.home().is_some_and(|home| side.at.step == 0 || home.cell_bytes() == size_of::<T>())
    };
    let ([Some(a), Some(b), Some(c)], [Ok(batch), Ok(m), Ok(n), Ok(k @ 1..)]) =
        (sides.map(Matrices::factor), [batch, m, n, k].map(i32::try_from))
    else {
        return Ok(false);
    };
    if gpu.number == 0 || c.transposed || !sides.iter().all(is_packed) || !driver::has_cublas() {
        return Ok(false);
    }
    let (queue, mut factors, mut uses) = (Queue::current(gpu)?, [a, b, c], Vec::new());
    for (k, (factor, side)) in factors.iter_mut().zip(sides).enumerate() {
        let (allocation, start) = address(&queue, side.at, k == 2)?;
        factor.address = start + (side.first * size_of::<T>()) as u64;
        uses.push((allocation, k == 2));
    }
    Capture::interrupt();
    // SAFETY: cuBLAS was found, the factors describe the caller's matrices, and the queue keeps their blocks until it is done.
    queue.with(&uses, |state| unsafe {
        driver::gemm(&mut *state.channel, [batch, m, n, k], factors, scale, adds)
    })?;
    Ok(true)
}
