//! Colours for numbers.

/// A scale of colours from 0 to 1. NaN is magenta, which is on no scale.
///
/// Each has 256 colours, so a GIF holds a picture of one without loss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ColorMap {
    /// Dark blue through green to yellow, in even steps of lightness.
    #[default]
    Viridis,
    /// Black through red to pale yellow, in even steps of lightness.
    Inferno,
    /// Black through purple to cream, in even steps of lightness.
    Magma,
    /// A rainbow, which shows small differences.
    Turbo,
    /// Blue through white to red, for values with a sign.
    BlueRed,
    /// Black to white.
    Gray,
}

impl ColorMap {
    /// Returns the `[red, green, blue]` at `t`, which is clamped to the scale.
    ///
    /// ```
    /// use fieldloom::picture::ColorMap;
    ///
    /// assert_eq!(ColorMap::Viridis.color(0.0), [0x44, 0x01, 0x54]);
    /// assert_eq!(ColorMap::Gray.color(7.0), [255; 3]);
    /// ```
    pub fn color(self, t: f32) -> [u8; 3] {
        look_up(t, |step| self.at(step))
    }

    /// `color`, for many values.
    pub(super) fn palette(self) -> impl Fn(f32) -> [u8; 3] {
        let table: [_; 256] = std::array::from_fn(|step| self.at(step as u8));
        move |t| look_up(t, |step| table[usize::from(step)])
    }

    fn at(self, step: u8) -> [u8; 3] {
        let (gradient, step) = match self {
            Self::Viridis => (colorous::VIRIDIS, step),
            Self::Inferno => (colorous::INFERNO, step),
            Self::Magma => (colorous::MAGMA, step),
            Self::Turbo => (colorous::TURBO, step),
            Self::BlueRed => (colorous::RED_BLUE, 255 - step),
            Self::Gray => return [step; 3],
        };
        gradient.eval_continuous(f64::from(step) / 255.0).into_array()
    }
}

fn look_up(t: f32, at: impl Fn(u8) -> [u8; 3]) -> [u8; 3] {
    if t.is_nan() { [255, 0, 255] } else { at(super::pixel::byte(t)) }
}
