//! VTK's XML files, which ParaView opens: `.vti` for grids and `.vtp` for particles.

mod document;

use std::ops::Range;
use std::path::Path;

use super::file::{self, check_extension, invalid};
use super::records::{self, places};
use super::schema::{Item, Number, Schema};
use crate::error::Error;
use crate::field::Field;
use crate::value::{Class, Element, Real, Vector};
use document::{Array, Document};

/// Fields on one regular grid of rank 1 to 3, for a `.vti` file. Axis 0 is `x`, and each cell is a point.
///
/// ```
/// use fieldloom::io::VtkGrid;
/// use fieldloom::prelude::*;
/// # let folder = tempfile::tempdir().unwrap();
/// # std::env::set_current_dir(&folder).unwrap();
///
/// let (pressure, wind) = (Field::filled([64, 32], 1.0f32), Field::filled([64, 32], Vec2::ONE));
/// VtkGrid::new().spacing([0.1; 2]).with("pressure", &pressure).with("wind", &wind).save("step_001.vti")?;
/// # Ok::<(), fieldloom::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is written until `save` is called"]
pub struct VtkGrid<const N: usize> {
    spacing: [f64; N],
    origin: [f64; N],
    data: Data,
}

impl<const N: usize> Default for VtkGrid<N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize> VtkGrid<N> {
    /// Starts a grid with no fields.
    pub fn new() -> Self {
        const { assert!(1 <= N && N <= 3, "a VTK grid has rank 1, 2 or 3") };
        Self { spacing: [1.0; N], origin: [0.0; N], data: Data::default() }
    }

    /// Sets the distance between points along each axis. Unset, it is 1.
    pub fn spacing(self, spacing: [f64; N]) -> Self {
        Self { spacing, ..self }
    }

    /// Sets the position of index zero, which is the first point only if the fields have no offset.
    pub fn origin(self, origin: [f64; N]) -> Self {
        Self { origin, ..self }
    }

    /// Adds a copy of a field. Each member of a struct becomes an array of its own, such as `name.mass`.
    #[track_caller]
    pub fn with<T: Element>(mut self, name: &str, field: &Field<T, N>) -> Self {
        self.data.add(name, field);
        self
    }

    /// Writes the file, which is replaced whole or not at all.
    ///
    /// # Errors
    ///
    /// - The path does not end in `.vti`, or cannot be written.
    /// - There are no fields, or their shapes or offsets differ.
    /// - A name is empty, is used twice, or holds a control character that XML lacks.
    /// - The spacing or origin is not finite.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        file::save(path.as_ref(), &mut |out| {
            check_extension(path.as_ref(), "vti")?;
            let bounds = self.data.bounds()?;
            if !self.spacing.iter().chain(&self.origin).all(|number| number.is_finite()) {
                return Err(invalid(format!(
                    "the spacing {:?} and origin {:?} must be finite",
                    self.spacing, self.origin
                )));
            }
            let three = |along: &dyn Fn(usize) -> String, rest: &str| {
                (0..3)
                    .map(|axis| if axis < N { along(axis) } else { rest.into() })
                    .collect::<Vec<_>>()
                    .join(" ")
            };
            let extent =
                three(&|axis| format!("{} {}", bounds[axis].start, i64::from(bounds[axis].end) - 1), "0 0");
            let origin = three(&|axis| format!("{:?}", self.origin[axis]), "0");
            let spacing = three(&|axis| format!("{:?}", self.spacing[axis]), "1");
            let grid = format!(r#"WholeExtent="{extent}" Origin="{origin}" Spacing="{spacing}""#);
            Document::new("ImageData", &grid, &format!(r#"Extent="{extent}""#))
                .section("PointData", &self.data.arrays)?
                .write(out)
        })
    }
}

/// Points in two or three dimensions and the fields that they carry, for a `.vtp` file.
///
/// ```
/// use fieldloom::io::VtkParticles;
/// use fieldloom::prelude::*;
/// # let folder = tempfile::tempdir().unwrap();
/// # std::env::set_current_dir(&folder).unwrap();
///
/// let positions = Field::from_fn([100], |[i]| vec3(i as f32, 0.0, 0.0));
/// VtkParticles::new(&positions).with("mass", &Field::filled([100], 0.5f32)).save("step_001.vtp")?;
/// # Ok::<(), fieldloom::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is written until `save` is called"]
pub struct VtkParticles {
    /// The positions come first.
    data: Data,
}

impl VtkParticles {
    /// Starts from a copy of the positions.
    #[track_caller]
    pub fn new<T: Real, const D: usize>(positions: &Field<Vector<T, D>, 1>) -> Self {
        const { assert!(D == 2 || D == 3, "VTK's points have 2 or 3 coordinates") };
        Self { data: Data::default() }.with("positions", positions)
    }

    /// Adds a copy of a field, as [`VtkGrid::with`] does.
    #[track_caller]
    pub fn with<T: Element>(mut self, name: &str, field: &Field<T, 1>) -> Self {
        self.data.add(name, field);
        self
    }

    /// Writes the file, which is replaced whole or not at all.
    ///
    /// # Errors
    ///
    /// - The path does not end in `.vtp`, or cannot be written.
    /// - A field has other indices than the positions.
    /// - A name is empty, is used twice, or holds a control character that XML lacks.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        file::save(path.as_ref(), &mut |out| {
            check_extension(path.as_ref(), "vtp")?;
            let count = self.data.bounds()?[0].len();
            // ParaView draws and filters cells, so each point is one.
            let counting = |name: &str, first: i32| Array {
                name: name.into(),
                number: Number { class: Class::Signed, bytes: 4 },
                components: 1,
                bytes: (0..count as i32).flat_map(|k| (first + k).to_le_bytes()).collect(),
            };
            let (points, carried) = self.data.arrays.split_at(1);
            Document::new("PolyData", "", &format!(r#"NumberOfPoints="{count}" NumberOfVerts="{count}""#))
                .section("PointData", carried)?
                .section("Points", points)?
                .section("Verts", &[counting("connectivity", 0), counting("offsets", 1)])?
                .write(out)
        })
    }
}

#[derive(Clone, Debug, Default)]
struct Data {
    /// The name and bounds of each field.
    fields: Vec<(String, Vec<Range<i32>>)>,
    arrays: Vec<Array>,
}

impl Data {
    #[track_caller]
    fn add<T: Element, const N: usize>(&mut self, name: &str, field: &Field<T, N>) {
        crate::error::or_panic(field.check_entire("with"));
        let (schema, mut packed) = (Schema::of(T::outline()), Vec::new());
        records::write(field.values("with"), &mut packed).expect("a vector takes all bytes");
        // VTK's first axis varies fastest.
        let (mut axes, mut stride) = (Vec::new(), schema.bytes());
        for len in field.shape().into_iter().rev() {
            axes.push((len, stride));
            stride *= len;
        }
        self.fields.push((name.into(), (0..N).map(|axis| field.range(axis)).collect()));
        self.split(name.into(), &schema, &packed, 0, &axes);
    }

    /// Makes arrays of the part that starts `at` a byte of each packed record.
    fn split(
        &mut self,
        name: String,
        schema: &Schema,
        packed: &[u8],
        mut at: usize,
        axes: &[(usize, usize)],
    ) {
        match &schema.item {
            _ if schema.bytes() == 0 => {}
            &Item::Number { number, .. } => {
                // Only arrays of three components can be drawn as arrows, or be points.
                let components = if schema.shape == [2] { 3 } else { schema.offsets.len() };
                let (held, mut bytes) = (schema.bytes(), Vec::new());
                for place in places(axes) {
                    bytes.extend_from_slice(&packed[place + at..][..held]);
                    bytes.resize(bytes.len() + components * number.bytes - held, 0);
                }
                self.arrays.push(Array { name, number, components, bytes });
            }
            Item::Record(members) => {
                for item in 0..schema.offsets.len() {
                    let index = if schema.shape.is_empty() { String::new() } else { format!("[{item}]") };
                    for (member, schema) in members {
                        self.split(format!("{name}{index}.{member}"), schema, packed, at, axes);
                        at += schema.bytes();
                    }
                }
            }
        }
    }

    /// The bounds that all the fields share.
    fn bounds(&self) -> std::io::Result<&[Range<i32>]> {
        let (first, bounds) =
            self.fields.first().ok_or_else(|| invalid("there are no fields; add one by `with`"))?;
        match self.fields.iter().find(|(_, other)| other != bounds) {
            Some((name, other)) => Err(invalid(format!(
                "{name:?} has the bounds {other:?}, but {first:?} has {bounds:?}; save them apart"
            ))),
            None => Ok(bounds),
        }
    }
}
