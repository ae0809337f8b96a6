//! The elements that are pixels, and their channels as fractions of full brightness.

use crate::value::{Element, Vector};

/// An element that is a pixel: `f32`, `f64` or `u8` for grey, or a vector of three of them for red, green and
/// blue, or of four with opacity.
///
/// Floats run from 0 to 1 and are clamped to that. They are an image's own values, with no gamma applied.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a pixel",
    note = "pixels are `f32`, `f64`, `u8`, and vectors of three or four of them; `Picture::from_scalars` colours any number"
)]
pub trait Pixel: Element + Channels {}

pub trait Channels {
    const COUNT: usize;
    fn to_rgba(pixel: Self) -> [f32; 4];
    fn from_rgba(rgba: [f32; 4]) -> Self;
}

pub(super) fn byte(channel: f32) -> u8 {
    (255.0 * channel + 0.5) as u8
}

pub(super) fn over_black([red, green, blue, opacity]: [f32; 4]) -> [f32; 3] {
    [red, green, blue].map(|channel| channel.clamp(0.0, 1.0) * opacity.clamp(0.0, 1.0))
}

macro_rules! pixels {
    ($($t:ty: $to:expr, $from:expr;)*) => { $(
        impl Pixel for $t {}
        impl Channels for $t {
            const COUNT: usize = 1;
            fn to_rgba(grey: Self) -> [f32; 4] {
                [$to(grey), $to(grey), $to(grey), 1.0]
            }
            fn from_rgba(rgba: [f32; 4]) -> Self {
                // The luma of Rec. 709, written so that a grey keeps its value exactly.
                let [red, green, blue] = over_black(rgba);
                $from(green + 0.2126 * (red - green) + 0.0722 * (blue - green))
            }
        }

        impl Pixel for Vector<$t, 3> {}
        impl Channels for Vector<$t, 3> {
            const COUNT: usize = 3;
            fn to_rgba(pixel: Self) -> [f32; 4] {
                let [red, green, blue] = pixel.items.map($to);
                [red, green, blue, 1.0]
            }
            fn from_rgba(rgba: [f32; 4]) -> Self {
                Vector { items: over_black(rgba).map($from) }
            }
        }

        impl Pixel for Vector<$t, 4> {}
        impl Channels for Vector<$t, 4> {
            const COUNT: usize = 4;
            fn to_rgba(pixel: Self) -> [f32; 4] {
                pixel.items.map($to)
            }
            fn from_rgba(rgba: [f32; 4]) -> Self {
                Vector { items: rgba.map($from) }
            }
        }
    )* };
}

pixels! {
    f32: f32::from, f32::from;
    f64: |channel| channel as f32, f64::from;
    u8: |channel| f32::from(channel) / 255.0, byte;
}
