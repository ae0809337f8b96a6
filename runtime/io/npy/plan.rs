//! Lines a file's array up with a field's rank and element, or says where the two differ.

use std::collections::HashMap;
use std::io;

use super::header::{Header, Stored, array_bytes};
use crate::io::file::invalid;
use crate::io::records::{Source, places};
use crate::io::schema::{Item, Number, Schema};
use crate::value::Class;

/// Every source of every cell lies within `bytes`.
#[derive(Default)]
pub(super) struct Plan {
    /// The length of the data.
    pub bytes: usize,
    /// The length of each of the field's axes, and the bytes between neighbours along it.
    pub axes: Vec<(usize, usize)>,
    /// By the number's offset in the element.
    pub sources: HashMap<usize, Source>,
    /// The numbers that pick a variant, with their sizes and the number of variants.
    pub tags: Vec<(Source, usize, u32)>,
}

impl Plan {
    /// `length` is that of the whole file.
    pub fn new(header: &Header, length: u64, schema: &Schema, rank: usize) -> io::Result<Self> {
        let Header { item, shape, .. } = header;
        let held = length - header.bytes;
        let Some(bytes) = array_bytes(item.bytes(), shape).filter(|&bytes| bytes as u64 <= held) else {
            let needed = shape.iter().fold(item.bytes() as f64, |bytes, &len| bytes * len as f64);
            return Err(invalid(format!(
                "it is truncated: {item} of shape {shape:?} needs {needed} bytes after the header, and there are {held}"
            )));
        };
        let axes = strided(item.bytes(), shape, header.fortran_order);
        let (own, trailing) = axes.split_at(rank.min(axes.len()));
        let mut plan = Self { bytes, axes: own.to_vec(), ..Self::default() };
        let fitted =
            if own.len() < rank { Err(Misfit::Shape) } else { plan.fit(schema, 0, item, 0, trailing) };
        fitted.map(|()| plan).map_err(|misfit| {
            let axes =
                std::iter::repeat_n("_".to_owned(), rank).chain(schema.shape.iter().map(usize::to_string));
            invalid(format!(
                "it holds {item} of shape {shape:?}, but the field needs {} of shape [{}]; {}",
                schema.item,
                axes.collect::<Vec<_>>().join(", "),
                misfit.advice()
            ))
        })
    }

    /// Finds the sources of a part that lies at `offset` in the element, in an array that starts `at` a byte of the file's cell.
    fn fit(
        &mut self,
        schema: &Schema,
        offset: usize,
        item: &Stored,
        at: usize,
        axes: &[(usize, usize)],
    ) -> Result<(), Misfit> {
        let mut axes = axes.to_vec();
        if let Stored::Complex { number, .. } = item {
            axes.push((2, number.bytes));
        }
        // The types are compared first, and also where there are no items.
        Self::default().fit_item(&schema.item, 0, item, 0)?;
        if !axes.iter().map(|&(len, _)| len).eq(schema.shape.iter().copied()) {
            return Err(if let Stored::Complex { .. } = item { Misfit::Type } else { Misfit::Shape });
        }
        let mut items = schema.offsets.iter().zip(places(&axes));
        items.try_for_each(|(own, place)| self.fit_item(&schema.item, offset + own, item, at + place))
    }

    fn fit_item(&mut self, wanted: &Item, offset: usize, item: &Stored, at: usize) -> Result<(), Misfit> {
        match (wanted, item) {
            (
                &Item::Number { number: wanted, variants },
                &(Stored::Number { number, big_endian } | Stored::Complex { number, big_endian }),
            ) => {
                let float = |bytes| Number { class: Class::Float, bytes };
                let source = Source { at, big_endian, half: (number, wanted) == (float(2), float(4)) };
                if number != wanted && !source.half {
                    return Err(Misfit::Type);
                }
                self.sources.insert(offset, source);
                // Any byte is a `bool`, as in NumPy.
                self.tags.extend(
                    variants
                        .filter(|_| number.class != Class::Bool)
                        .map(|count| (source, number.bytes, count)),
                );
                Ok(())
            }
            (Item::Record(wanted), Stored::Record { members, .. }) => {
                for (name, schema) in wanted {
                    let member = members.iter().find(|member| member.name == *name);
                    let member = member.ok_or_else(|| Misfit::Member(name.clone(), "is not in the file"))?;
                    let axes = strided(member.item.bytes(), &member.shape, false);
                    self.fit(schema, offset, &member.item, at + member.at, &axes)
                        .map_err(|misfit| misfit.within(name))?;
                }
                // A second member of one name is left over too.
                let mut unused: Vec<_> = wanted.iter().map(|(name, _)| name).collect();
                for member in members {
                    let found = unused.iter().position(|name| **name == member.name);
                    unused.swap_remove(
                        found.ok_or_else(|| Misfit::Member(member.name.clone(), "is not in the element"))?,
                    );
                }
                Ok(())
            }
            _ => Err(Misfit::Type),
        }
    }
}

enum Misfit {
    Type,
    Shape,
    /// A path, and what is wrong there.
    Member(String, &'static str),
}

impl Misfit {
    fn within(self, name: &str) -> Self {
        match self {
            Self::Type => Self::Member(name.into(), "has another type"),
            Self::Shape => Self::Member(name.into(), "has another shape"),
            Self::Member(path, fault) => Self::Member(format!("{name}.{path}"), fault),
        }
    }

    fn advice(&self) -> String {
        match self {
            Self::Type => "load it as the type that it holds (f16 as `f32`, complex as `Vec2` or `DVec2`), and then `cast` it".into(),
            Self::Shape => "the file's rank must be the field's, plus one for a vector or two for a matrix".into(),
            Self::Member(path, fault) => format!("member `{}` {fault}", path.escape_debug()),
        }
    }
}

/// Each axis with its stride. The caller has checked that the array's size does not overflow.
fn strided(item: usize, shape: &[usize], fortran_order: bool) -> Vec<(usize, usize)> {
    let (mut axes, mut stride): (Vec<_>, _) = (shape.iter().map(|&len| (len, 0)).collect(), item);
    let mut assign = |axis: &mut (usize, usize)| (axis.1, stride) = (stride, stride * axis.0);
    if fortran_order {
        axes.iter_mut().for_each(&mut assign)
    } else {
        axes.iter_mut().rev().for_each(&mut assign)
    }
    axes
}
