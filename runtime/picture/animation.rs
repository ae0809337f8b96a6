//! Animated GIFs, written a frame at a time.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, io};

use gif::{Encoder, EncodingError, Frame, Repeat};

use super::Picture;
#[cfg(feature = "viz")]
use super::Window;
use crate::error::Error;
use crate::io::file::{Draft, check_extension, failed, invalid};

/// Browsers play a frame that is shorter than two hundredths of a second for ten.
const FASTEST: u32 = 50;
/// Of the 1 to 30 that `gif` offers for choosing 256 colours, the one that it recommends.
const QUANTISER_SPEED: i32 = 10;

/// An animated GIF that loops. The file appears, or is replaced, only at [`finish`](Self::finish).
///
/// A frame with more than 256 colours is reduced to that many.
#[must_use = "an animation is lost unless `finish` is called"]
pub struct Animation {
    path: PathBuf,
    state: State,
    frame: Duration,
    /// The length so far. A GIF counts in hundredths of a second, and rounding this keeps the rate true.
    played: Duration,
    #[cfg(feature = "viz")]
    preview: Preview,
}

enum State {
    Empty(Draft),
    Started(Encoder<Draft>, [u16; 2]),
    Failed,
}

#[cfg(feature = "viz")]
enum Preview {
    Off,
    Wanted(String),
    Open(Box<Window>),
}

impl Animation {
    /// Starts an animation.
    ///
    /// # Errors
    ///
    /// If the path does not end in `.gif` or cannot be written, or the rate is not from 1 to 50.
    pub fn create(path: impl AsRef<Path>, frames_per_second: u32) -> Result<Self, Error> {
        if !(1..=FASTEST).contains(&frames_per_second) {
            let reason = format!("a GIF plays 1 to {FASTEST} frames a second, not {frames_per_second}");
            return Err(Error::InvalidInput { reason });
        }
        let path = path.as_ref().to_owned();
        let draft = check_extension(&path, "gif").and_then(|()| Draft::create(&path));
        Ok(Self {
            state: State::Empty(draft.map_err(|error| failed(&path, "write", error))?),
            path,
            frame: Duration::from_secs(1) / frames_per_second,
            played: Duration::ZERO,
            #[cfg(feature = "viz")]
            preview: Preview::Off,
        })
    }

    /// Shows each frame in a window too, if feature `viz` is on and there is a display. Closing the window does
    /// not end the animation.
    #[cfg_attr(not(feature = "viz"), allow(unused_variables))]
    pub fn with_preview(self, title: &str) -> Self {
        #[cfg(feature = "viz")]
        return Self { preview: Preview::Wanted(title.into()), ..self };
        #[cfg(not(feature = "viz"))]
        self
    }

    /// Appends a frame.
    ///
    /// # Errors
    ///
    /// If its size differs from the first frame's, a side is not 1 to 65,535 pixels, or writing fails.
    pub fn add(&mut self, picture: &Picture) -> Result<(), Error> {
        self.hold(picture, self.frame)
    }

    /// Appends a frame that stays for `time`, from 0.02 seconds to 655.
    ///
    /// # Errors
    ///
    /// As for [`add`](Self::add).
    pub fn hold(&mut self, picture: &Picture, time: Duration) -> Result<(), Error> {
        self.write(picture, time.clamp(Duration::from_secs(1) / FASTEST, Duration::from_secs(655)))
            .map_err(|error| failed(&self.path, "add a frame", error))?;
        #[cfg(feature = "viz")]
        self.preview.show(picture);
        Ok(())
    }

    fn write(&mut self, picture: &Picture, time: Duration) -> io::Result<()> {
        let described = || format!("it is {} by {} pixels", picture.width, picture.height);
        let (Ok(width @ 1..), Ok(height @ 1..)) =
            (u16::try_from(picture.width), u16::try_from(picture.height))
        else {
            return Err(invalid(format!("{}, and each side must be 1 to {}", described(), u16::MAX)));
        };
        if let State::Started(_, first) = self.state
            && first != [width, height]
        {
            return Err(invalid(format!("{}, but the first is {} by {}", described(), first[0], first[1])));
        }
        // A write that fails leaves half a frame, so nothing may follow it.
        let mut encoder = match std::mem::replace(&mut self.state, State::Failed) {
            State::Empty(draft) => {
                let mut encoder = Encoder::new(draft, width, height, &[]).map_err(plain)?;
                encoder.set_repeat(Repeat::Infinite).map_err(plain)?;
                encoder
            }
            State::Started(encoder, _) => encoder,
            State::Failed => return Err(earlier_failure()),
        };
        let hundredths = |time: Duration| (time.as_millis() + 5) / 10;
        let delay = (hundredths(self.played + time) - hundredths(self.played)) as u16;
        let frame = Frame::from_rgb_speed(width, height, picture.pixels.as_flattened(), QUANTISER_SPEED);
        encoder.write_frame(&Frame { delay, ..frame }).map_err(plain)?;
        (self.state, self.played) = (State::Started(encoder, [width, height]), self.played + time);
        Ok(())
    }

    /// Puts the file in place.
    ///
    /// # Errors
    ///
    /// If there are no frames, or writing fails.
    pub fn finish(self) -> Result<(), Error> {
        match self.state {
            State::Empty(_) => Err(invalid("the animation has no frames")),
            State::Started(encoder, _) => encoder.into_inner().map_err(plain).and_then(Draft::commit),
            State::Failed => Err(earlier_failure()),
        }
        .map_err(|error| failed(&self.path, "write", error))
    }
}

#[cfg(feature = "viz")]
impl Preview {
    fn show(&mut self, picture: &Picture) {
        if let Self::Wanted(title) = self {
            let window = Window::open(title, picture.width, picture.height);
            *self = window.map_or(Self::Off, |window| Self::Open(Box::new(window.unpaced())));
        }
        if let Self::Open(window) = self
            && !(window.show(picture).is_ok() && window.is_open())
        {
            *self = Self::Off;
        }
    }
}

fn plain(error: EncodingError) -> io::Error {
    match error {
        EncodingError::Io(error) => error,
        other => invalid(other.to_string()),
    }
}

fn earlier_failure() -> io::Error {
    io::Error::other("an earlier frame could not be written")
}

impl fmt::Debug for Animation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Animation")
            .field("path", &self.path)
            .field("played", &self.played)
            .finish_non_exhaustive()
    }
}
