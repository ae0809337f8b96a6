//! PNG, JPEG and GIF files.

use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::Path;

use image::{ColorType, DynamicImage, ImageBuffer, ImageDecoder, ImageError, ImageFormat, ImageReader, Rgba};

use super::pixel::byte;
use super::{Picture, Pixel};
use crate::error::Error;
use crate::field::Field;
use crate::io::file::{self, failed, invalid};

/// A small file can claim any size, so an image with more pixels than this is refused undecoded.
const MOST_PIXELS: u64 = 1 << 28;

impl Picture {
    /// Saves the picture as a `.png`, `.jpg` or `.gif` file. The file is replaced whole or not at all.
    ///
    /// # Errors
    ///
    /// If the path has another extension or cannot be written, or the picture has no pixels.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        encode(path.as_ref(), [self.height, self.width], 3, self.pixels.as_flattened())
    }
}

impl<P: Pixel> Field<P, 2> {
    /// Loads a PNG, a JPEG or the first frame of a GIF, upright and indexed `[row, column]` from the top left.
    ///
    /// Colour becomes grey for a scalar element. An element without opacity gets the image over black.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is no such image, or has over 2^28 pixels.
    pub fn load_image(path: impl AsRef<Path>) -> Result<Self, Error> {
        let image = decode(path.as_ref()).map_err(|error| failed(path.as_ref(), "read an image", error))?;
        let pixels =
            image.pixels().map(|pixel| P::from_rgba(pixel.0.map(|channel| f32::from(channel) / 65535.0)));
        Self::from_values([image.height() as usize, image.width() as usize], pixels)
    }

    /// Saves the field, indexed `[row, column]` from the top left, as an image with 8 bits to a channel.
    ///
    /// # Errors
    ///
    /// As for [`Picture::save`], and if the format cannot hold the element: JPEG has no opacity.
    #[track_caller]
    pub fn save_image(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.check_entire("save_image")?;
        self.may_densify("save_image")?;
        let channels = |pixel| P::to_rgba(pixel).map(byte).into_iter().take(P::COUNT);
        let bytes: Vec<u8> = self.values("save_image").flat_map(channels).collect();
        encode(path.as_ref(), self.shape(), P::COUNT, &bytes)
    }
}

fn plain(error: ImageError) -> io::Error {
    match error {
        ImageError::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            invalid("it is truncated")
        }
        ImageError::IoError(error) => error,
        ImageError::Unsupported(error) => invalid(format!("{error}; use PNG")),
        other => invalid(other.to_string()),
    }
}

/// A file or its bytes, behind one type so that the decoders are compiled once.
trait Input: BufRead + Seek {}
impl<T: BufRead + Seek> Input for T {}

fn open(path: &Path) -> io::Result<Box<dyn Input>> {
    let mut file = BufReader::new(file::open(path)?.0);
    if !matches!(image::guess_format(file.fill_buf()?), Ok(ImageFormat::Jpeg)) {
        return Ok(Box::new(file));
    }
    let mut jpeg = Vec::new();
    file.read_to_end(&mut jpeg)?;
    if reaches_its_end(&jpeg) { Ok(Box::new(Cursor::new(jpeg))) } else { Err(invalid("it is truncated")) }
}

fn decode(path: &Path) -> io::Result<ImageBuffer<Rgba<u16>, Vec<u16>>> {
    let mut decoder = ImageReader::new(open(path)?).with_guessed_format()?.into_decoder().map_err(plain)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MOST_PIXELS {
        return Err(invalid(format!(
            "it is {width} by {height} pixels, and the limit is {MOST_PIXELS} in all; scale it down"
        )));
    }
    // Cameras store a picture as the sensor saw it, and say how to turn it.
    let orientation = decoder.orientation().map_err(plain)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(plain)?;
    image.apply_orientation(orientation);
    Ok(image.into_rgba16())
}

/// Whether a JPEG has its end marker. The decoder would fill in what is missing with grey.
fn reaches_its_end(mut jpeg: &[u8]) -> bool {
    loop {
        jpeg = match *jpeg {
            [] => return false,
            [0xff, 0xd9, ..] => return true,
            // A segment has a length, and may hold a thumbnail with an end of its own.
            [0xff, 0xc0..=0xcf | 0xda..=0xfe, high, low, ..] => {
                jpeg.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default()
            }
            [_, ..] => &jpeg[1..],
        }
    }
}

fn encode(path: &Path, [height, width]: [usize; 2], channels: usize, bytes: &[u8]) -> Result<(), Error> {
    file::save(path, &mut |out| {
        let format = ImageFormat::from_path(path).ok().filter(ImageFormat::writing_enabled);
        let format = format.ok_or_else(|| invalid("the name must end in `.png`, `.jpg` or `.gif`"))?;
        let most = if format == ImageFormat::Png { i32::MAX as usize } else { u16::MAX.into() };
        if ![width, height].iter().all(|side| (1..=most).contains(side)) {
            return Err(invalid(format!(
                "the picture is {width} by {height} pixels, and each side must be 1 to {most}"
            )));
        }
        let spread: Vec<u8>;
        let (bytes, color) = match channels {
            1 if format == ImageFormat::Gif => {
                spread = bytes.iter().flat_map(|&grey| [grey; 3]).collect();
                (&spread[..], ColorType::Rgb8)
            }
            1 => (bytes, ColorType::L8),
            3 => (bytes, ColorType::Rgb8),
            _ => (bytes, ColorType::Rgba8),
        };
        image::write_buffer_with_format(out, bytes, width as u32, height as u32, color, format).map_err(plain)
    })
}
