//! Pictures of fields and particles: image files, colour maps, animated GIFs and, with feature `viz`, a window.
//!
//! The [guide](crate::guide::pictures) shows them in use.

mod animation;
mod color_map;
mod draw;
mod files;
mod pixel;
#[cfg(feature = "viz")]
mod window;

use std::fmt;
use std::ops::Range;

use crate::field::Field;
use crate::value::{Prim, Scalar};
pub use animation::Animation;
pub use color_map::ColorMap;
pub use pixel::Pixel;
#[cfg(feature = "viz")]
pub use window::{Key, Window};

/// Rows of `[red, green, blue]` pixels on the host, from the top down.
///
/// Drawing takes points in the unit square, with `x` to the right and `y` up, and sizes in pixels.
///
/// ```
/// use fieldloom::picture::Picture;
/// use fieldloom::prelude::*;
///
/// let mut picture = Picture::new(8, 8, [0, 0, 0]);
/// picture.dot(vec2(0.25, 0.75), 1.5, [255, 0, 0]);
/// assert_eq!((picture.pixel(2, 2), picture.pixel(6, 2)), ([255, 0, 0], [0, 0, 0]));
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Picture {
    width: usize,
    height: usize,
    pixels: Vec<[u8; 3]>,
}

impl Picture {
    /// Returns a picture of one colour.
    ///
    /// # Panics
    ///
    /// If the size overflows the address space.
    #[track_caller]
    pub fn new(width: usize, height: usize, color: [u8; 3]) -> Self {
        let Some(len) = width.checked_mul(height) else {
            panic!("a picture of {width} by {height} pixels overflows the address space")
        };
        Self { width, height, pixels: vec![color; len] }
    }

    /// Returns the picture whose pixel in each row and column is `field[[row, column]]`, over black.
    #[track_caller]
    pub fn from_field<P: Pixel>(field: &Field<P, 2>) -> Self {
        Self::from_cells(field, "Picture::from_field", |cell| {
            pixel::over_black(P::to_rgba(cell)).map(pixel::byte)
        })
    }

    /// Returns a picture of `field[[row, column]]` in which `range` spans the colour map. Values beyond it
    /// take the colour of its nearer end.
    #[track_caller]
    pub fn from_scalars<T: Scalar>(field: &Field<T, 2>, map: ColorMap, range: Range<T>) -> Self {
        let [low, high] = [range.start, range.end].map(Prim::convert::<f64>);
        let palette = map.palette();
        Self::from_cells(field, "Picture::from_scalars", |cell| {
            // A flat field, shown from its least value to its greatest, is not NaN.
            let above = T::convert::<f64>(cell) - low;
            palette(if above == 0.0 { 0.0 } else { (above / (high - low)) as f32 })
        })
    }

    #[track_caller]
    fn from_cells<T: crate::Element>(
        field: &Field<T, 2>,
        method: &'static str,
        color: impl Fn(T) -> [u8; 3],
    ) -> Self {
        let [height, width] = field.shape();
        crate::error::or_panic(field.check_entire(method));
        Self { width, height, pixels: field.values(method).map(color).collect() }
    }

    /// Returns the number of columns.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Returns the number of rows.
    pub fn height(&self) -> usize {
        self.height
    }

    /// Returns one pixel. Row 0 is at the top.
    ///
    /// # Panics
    ///
    /// If it lies outside the picture.
    #[track_caller]
    pub fn pixel(&self, row: usize, column: usize) -> [u8; 3] {
        let Self { width, height, .. } = *self;
        assert!(
            row < height && column < width,
            "row {row}, column {column} lies outside a picture of {height} rows and {width} columns"
        );
        self.pixels[row * width + column]
    }

    /// Turns the picture of a field that is indexed `[x, y]` so that `x` runs right and `y` up.
    #[must_use]
    pub fn y_up(&self) -> Self {
        self.resampled(self.height, self.width, |row, column| (column, self.width - 1 - row))
    }

    /// Returns the picture with each pixel as a square of `factor` pixels a side.
    #[must_use]
    #[track_caller]
    pub fn enlarged(&self, factor: usize) -> Self {
        let [width, height] = [self.width, self.height].map(|side| side.saturating_mul(factor));
        self.resampled(width, height, |row, column| (row / factor, column / factor))
    }

    #[track_caller]
    fn resampled(
        &self,
        width: usize,
        height: usize,
        source: impl Fn(usize, usize) -> (usize, usize),
    ) -> Self {
        let mut picture = Self::new(width, height, [0; 3]);
        for (k, pixel) in picture.pixels.iter_mut().enumerate() {
            let (row, column) = source(k / width, k % width);
            *pixel = self.pixel(row, column);
        }
        picture
    }
}

impl fmt::Debug for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Picture")
            .field("width", &self.width)
            .field("height", &self.height)
            .finish_non_exhaustive()
    }
}
