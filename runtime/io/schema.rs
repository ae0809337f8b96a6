//! An element as files see it: an array, often of rank 0, of numbers or of records with named members.

use std::fmt;

use crate::value::{Class, Outline, Part};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Number {
    pub class: Class,
    pub bytes: usize,
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.class {
            Class::Float => write!(f, "f{}", 8 * self.bytes),
            Class::Signed => write!(f, "i{}", 8 * self.bytes),
            Class::Unsigned => write!(f, "u{}", 8 * self.bytes),
            Class::Bool => f.write_str("bool"),
        }
    }
}

pub(super) struct Schema {
    pub shape: Vec<usize>,
    /// Where each item lies in the element's `V<_, One>`, in row-major order, from the start of the enclosing item.
    pub offsets: Vec<usize>,
    pub item: Item,
}

pub(super) enum Item {
    /// With `variants`, it is the position of an enum's variant, and lies below that.
    Number {
        number: Number,
        variants: Option<u32>,
    },
    Record(Vec<(String, Schema)>),
}

impl Schema {
    pub fn of(outline: Outline) -> Self {
        let single = |offset, item| Self { shape: Vec::new(), offsets: vec![offset], item };
        let member = |part: &Part| {
            // NumPy's own names for members that have none.
            let name = part.name.trim_start_matches('.');
            let prefix = if name.starts_with(|first: char| first.is_ascii_digit()) { "f" } else { "" };
            (
                format!("{prefix}{}", name.replace("r#", "")),
                Self::of((part.outline)()).moved(&[part.bytes.start]),
            )
        };
        match outline {
            Outline::Number(class, bytes) => {
                single(0, Item::Number { number: Number { class, bytes }, variants: None })
            }
            Outline::Array { shape, item, parts } => {
                let starts: Vec<_> = parts.iter().map(|part| part.bytes.start).collect();
                let inner = Self::of(item()).moved(&starts);
                Self { shape: [shape, inner.shape].concat(), ..inner }
            }
            Outline::Struct(parts) => single(0, Item::Record(parts.iter().map(member).collect())),
            Outline::Enum { variants, tag, members } => {
                let (name, mut tag) = member(&tag);
                if let Item::Number { variants: limit, .. } = &mut tag.item {
                    *limit = Some(variants);
                }
                if members.is_empty() {
                    return tag;
                }
                single(0, Item::Record([(name, tag)].into_iter().chain(members.iter().map(member)).collect()))
            }
        }
    }

    /// The items of one copy at each of `starts`.
    fn moved(self, starts: &[usize]) -> Self {
        let offsets =
            starts.iter().flat_map(|start| self.offsets.iter().map(move |offset| start + offset)).collect();
        Self { offsets, ..self }
    }

    /// Shows `visit` each number's offset and type, in the order of a packed record.
    pub fn numbers(&self, base: usize, visit: &mut dyn FnMut(usize, Number)) {
        for offset in &self.offsets {
            match &self.item {
                Item::Number { number, .. } => visit(base + offset, *number),
                Item::Record(members) => {
                    members.iter().for_each(|(_, member)| member.numbers(base + offset, visit))
                }
            }
        }
    }

    /// The bytes of a packed record.
    pub fn bytes(&self) -> usize {
        let mut bytes = 0;
        self.numbers(0, &mut |_, number| bytes += number.bytes);
        bytes
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number { number, .. } => number.fmt(f),
            Self::Record(members) => write_record(
                f,
                members.iter().map(|(name, member)| (&**name, &member.item as _, &*member.shape)),
            ),
        }
    }
}

/// Prints `{ pos: f32[3], id: i32 }`, alike for a file and a field so that the two can be compared by eye.
pub(super) fn write_record<'a>(
    f: &mut fmt::Formatter<'_>,
    members: impl Iterator<Item = (&'a str, &'a dyn fmt::Display, &'a [usize])>,
) -> fmt::Result {
    let member = |(name, item, shape): (&str, &dyn fmt::Display, &[usize])| match shape {
        [] => format!("{}: {item}", name.escape_debug()),
        _ => format!("{}: {item}{shape:?}", name.escape_debug()),
    };
    write!(f, "{{ {} }}", members.map(member).collect::<Vec<_>>().join(", "))
}
