//! A window, its mouse and its keys.

use std::fmt;
use std::sync::mpsc::{Receiver, Sender, channel};

use minifb::{InputCallback, MouseButton, MouseMode, ScaleMode, WindowOptions};

use super::Picture;
use crate::error::Error;
use crate::math::vec2;
use crate::value::Vec2;

const FRAMES_PER_SECOND: usize = 60;
/// X11 ends a program that asks for a window past its 16-bit coordinates.
const LONGEST_SIDE: usize = 16384;

/// A key or a mouse button.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Key {
    /// A lower-case letter from `a` to `z`, a digit, the space bar or one of ``'`\,=[]-./;``.
    Char(char),
    /// The left arrow.
    Left,
    /// The right arrow.
    Right,
    /// The up arrow.
    Up,
    /// The down arrow.
    Down,
    /// Enter.
    Enter,
    /// Escape.
    Escape,
    /// Tab.
    Tab,
    /// Backspace.
    Backspace,
    /// Either shift key.
    Shift,
    /// Either control key.
    Control,
    /// The left mouse button.
    MouseLeft,
    /// The middle mouse button.
    MouseMiddle,
    /// The right mouse button.
    MouseRight,
}

const BUTTONS: [(MouseButton, Key); 3] = [
    (MouseButton::Left, Key::MouseLeft),
    (MouseButton::Middle, Key::MouseMiddle),
    (MouseButton::Right, Key::MouseRight),
];

fn translate(key: minifb::Key) -> Option<Key> {
    use minifb::Key::*;
    // The digits and then the letters come first, in order.
    if let Some(symbol) = char::from_digit(key as u32, 36) {
        return Some(Key::Char(symbol));
    }
    Some(match key {
        Space => Key::Char(' '),
        Apostrophe => Key::Char('\''),
        Backquote => Key::Char('`'),
        Backslash => Key::Char('\\'),
        Comma => Key::Char(','),
        Equal => Key::Char('='),
        LeftBracket => Key::Char('['),
        RightBracket => Key::Char(']'),
        Minus => Key::Char('-'),
        Period => Key::Char('.'),
        Slash => Key::Char('/'),
        Semicolon => Key::Char(';'),
        Left => Key::Left,
        Right => Key::Right,
        Up => Key::Up,
        Down => Key::Down,
        Enter | NumPadEnter => Key::Enter,
        Escape => Key::Escape,
        Tab => Key::Tab,
        Backspace => Key::Backspace,
        LeftShift | RightShift => Key::Shift,
        LeftCtrl | RightCtrl => Key::Control,
        _ => return None,
    })
}

/// Hears of each stroke, so that a key that goes down and up within one slow frame is not missed.
struct Strokes(Sender<Key>);

impl InputCallback for Strokes {
    fn add_char(&mut self, _: u32) {}

    fn set_key_state(&mut self, key: minifb::Key, down: bool) {
        if let Some(key) = translate(key).filter(|_| down) {
            _ = self.0.send(key);
        }
    }
}

/// A window that shows [`Picture`]s, stretched to fill it. It closes when dropped.
///
/// The mouse and keys are read at each [`show`](Self::show). On Linux it needs X11 or XWayland, and on macOS the
/// main thread.
///
/// ```no_run
/// use fieldloom::picture::{Key, Picture, Window};
///
/// let mut window = Window::open("Draw with the mouse; c clears", 512, 512)?;
/// let mut picture = Picture::new(512, 512, [0; 3]);
/// while window.is_open() && !window.was_pressed(Key::Escape) {
///     if let Some(at) = window.mouse().filter(|_| window.is_down(Key::MouseLeft)) {
///         picture.dot(at, 4.0, [255; 3]);
///     }
///     if window.was_pressed(Key::Char('c')) {
///         picture = Picture::new(512, 512, [0; 3]);
///     }
///     window.show(&picture)?;
/// }
/// # Ok::<(), fieldloom::Error>(())
/// ```
pub struct Window {
    window: minifb::Window,
    /// Kept between frames, since macOS draws from it later.
    buffer: Vec<u32>,
    strokes: Receiver<Key>,
    down: Vec<Key>,
    pressed: Vec<Key>,
}

impl Window {
    /// Opens a window of this size in pixels, which its user may change.
    ///
    /// # Errors
    ///
    /// If there is no display, or a side is not 1 to 16,384 pixels.
    pub fn open(title: &str, width: usize, height: usize) -> Result<Self, Error> {
        check_size("window", width, height)?;
        let options =
            WindowOptions { resize: true, scale_mode: ScaleMode::Stretch, ..WindowOptions::default() };
        let mut window =
            minifb::Window::new(&title.replace('\0', " "), width, height, options).map_err(no_window)?;
        let (sender, strokes) = channel();
        window.set_input_callback(Box::new(Strokes(sender)));
        window.set_target_fps(FRAMES_PER_SECOND);
        Ok(Self { window, buffer: Vec::new(), strokes, down: Vec::new(), pressed: Vec::new() })
    }

    pub(super) fn unpaced(mut self) -> Self {
        self.window.set_target_fps(0);
        self
    }

    /// Shows a picture and reads the mouse and keys. It waits so as to show at most 60 pictures a second.
    ///
    /// # Errors
    ///
    /// If a side of the picture is not 1 to 16,384 pixels, or the display fails.
    pub fn show(&mut self, picture: &Picture) -> Result<(), Error> {
        check_size("picture in a window", picture.width, picture.height)?;
        self.buffer.clear();
        self.buffer.extend(
            picture.pixels.iter().map(|&[red, green, blue]| u32::from_be_bytes([0, red, green, blue])),
        );
        self.window.update_with_buffer(&self.buffer, picture.width, picture.height).map_err(no_window)?;

        let buttons =
            BUTTONS.into_iter().filter(|&(button, _)| self.window.get_mouse_down(button)).map(|(_, key)| key);
        let down: Vec<_> = self.window.get_keys().into_iter().filter_map(translate).chain(buttons).collect();
        self.pressed = self
            .strokes
            .try_iter()
            .chain(down.iter().copied())
            .filter(|key| !self.down.contains(key))
            .collect();
        self.down = down;
        Ok(())
    }

    /// Returns `false` once the user has asked to close the window.
    pub fn is_open(&self) -> bool {
        self.window.is_open()
    }

    /// Returns where the mouse is in the unit square, with `y` up, or `None` if it is outside the window.
    pub fn mouse(&self) -> Option<Vec2> {
        let ((x, y), (width, height)) =
            (self.window.get_unscaled_mouse_pos(MouseMode::Discard)?, self.window.get_size());
        Some(vec2((x + 0.5) / width as f32, 1.0 - (y + 0.5) / height as f32))
    }

    /// Returns whether a key or a button is being held.
    pub fn is_down(&self, key: Key) -> bool {
        self.down.contains(&key)
    }

    /// Returns whether a key or a button went down between the last two pictures. A button counts only if it
    /// was still held at the second.
    pub fn was_pressed(&self, key: Key) -> bool {
        self.pressed.contains(&key)
    }
}

fn check_size(what: &str, width: usize, height: usize) -> Result<(), Error> {
    if [width, height].iter().all(|side| (1..=LONGEST_SIDE).contains(side)) {
        return Ok(());
    }
    let reason =
        format!("a {what} cannot be {width} by {height} pixels; each side must be 1 to {LONGEST_SIDE}");
    Err(Error::InvalidInput { reason })
}

fn no_window(error: minifb::Error) -> Error {
    let reason = format!(
        "{error}; on Linux, set DISPLAY and install libX11 and libXcursor, or save pictures to files"
    );
    Error::DeviceUnavailable { name: "display".into(), reason }
}

impl fmt::Debug for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Window").field("size", &self.window.get_size()).finish_non_exhaustive()
    }
}
