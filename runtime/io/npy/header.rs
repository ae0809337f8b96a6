//! What precedes the data of an `.npy` file, in versions 1 to 3.

use std::fmt;
use std::io::{self, Read};

use super::literal::{self, Literal};
use crate::io::file::invalid;
use crate::io::schema::{Item, Number, Schema, write_record};
use crate::value::Class;

const MAGIC: &[u8] = b"\x93NUMPY";
const ALIGNMENT: usize = 64;
/// A hundred times what NumPy reads by default.
const LONGEST: u64 = 1 << 20;

pub(super) struct Header {
    pub item: Stored,
    pub shape: Vec<usize>,
    pub fortran_order: bool,
    /// The bytes before the data.
    pub bytes: u64,
}

/// A NumPy data type.
pub(super) enum Stored {
    Number {
        number: Number,
        big_endian: bool,
    },
    /// Two of the number.
    Complex {
        number: Number,
        big_endian: bool,
    },
    Record {
        members: Vec<Member>,
        bytes: usize,
    },
}

pub(super) struct Member {
    pub name: String,
    pub at: usize,
    pub item: Stored,
    pub shape: Vec<usize>,
}

impl Header {
    /// Reads the header of a file of `length` bytes.
    pub fn read(reader: &mut dyn Read, length: u64) -> io::Result<Self> {
        let mut take = |count: u64| {
            let mut bytes = Vec::new();
            reader.take(count).read_to_end(&mut bytes).map(|_| bytes)
        };
        let truncated = |needed| {
            invalid(format!("it is truncated: the header needs {needed} bytes, and there are {length}"))
        };
        let start = take(8)?;
        if start.starts_with(b"PK") {
            return Err(invalid(
                "it is a zip archive; open an `.npz` with `fieldloom::io::NpzReader`, of feature `npz`",
            ));
        }
        if !start.iter().zip(MAGIC).all(|(found, magic)| found == magic) {
            return Err(invalid("it is not an `.npy` file, whose magic string is \\x93NUMPY"));
        }
        let count_bytes = match start[..] {
            [_, _, _, _, _, _, 1, 0] => 2,
            [_, _, _, _, _, _, 2 | 3, 0] => 4,
            [_, _, _, _, _, _, major, minor] => {
                return Err(invalid(format!(
                    "it has format version {major}.{minor}, and only 1.0 to 3.0 are known"
                )));
            }
            _ => return Err(truncated(10)),
        };
        let count = take(count_bytes)?.iter().rev().fold(0, |count, &byte| count << 8 | u64::from(byte));
        let bytes = 8 + count_bytes + count;
        if bytes > length {
            return Err(truncated(bytes));
        }
        if count > LONGEST {
            return Err(invalid(format!("its header has {count} bytes, and the limit is {LONGEST}")));
        }
        let text = match (take(count)?, start[6]) {
            (utf8, 3) => String::from_utf8_lossy(&utf8).into_owned(),
            (latin1, _) => latin1.into_iter().map(char::from).collect(),
        };
        let damaged = || {
            invalid(format!("its header is damaged: {:?}", text.trim().chars().take(200).collect::<String>()))
        };
        let Some(Literal::Map(entries)) = literal::parse(&text) else { return Err(damaged()) };
        let entry = |key: &str| {
            entries.iter().rfind(|(name, _)| *name == Literal::Text(key.into())).map(|(_, value)| value)
        };
        match (entry("descr"), entry("fortran_order"), entry("shape").and_then(counts)) {
            (Some(descr), Some(&Literal::Truth(fortran_order)), Some(shape)) => {
                Ok(Self { item: Stored::parse(descr, &damaged)?, shape, fortran_order, bytes })
            }
            _ => Err(damaged()),
        }
    }
}

fn counts(literal: &Literal) -> Option<Vec<usize>> {
    let count = |item: &Literal| if let Literal::Count(count) = item { Some(*count) } else { None };
    match literal {
        Literal::Items(items) => items.iter().map(count).collect(),
        single => count(single).map(|count| vec![count]),
    }
}

/// The bytes in an array, unless they overflow. An empty array must not overflow without its empty axes, as in NumPy.
pub(super) fn array_bytes(item: usize, shape: &[usize]) -> Option<usize> {
    let bytes = shape.iter().try_fold(item.max(1), |bytes, &len| bytes.checked_mul(len.max(1)))?;
    Some(if item == 0 || shape.contains(&0) { 0 } else { bytes })
}

impl Stored {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Number { number, .. } => number.bytes,
            Self::Complex { number, .. } => 2 * number.bytes,
            Self::Record { bytes, .. } => *bytes,
        }
    }

    fn parse(descr: &Literal, damaged: &dyn Fn() -> io::Error) -> io::Result<Self> {
        let entries = match descr {
            Literal::Text(code) => return Self::from_code(code),
            Literal::Items(entries) => entries,
            _ => return Err(damaged()),
        };
        let (mut members, mut bytes) = (Vec::new(), 0usize);
        for entry in entries {
            let Literal::Items(entry) = entry else { return Err(damaged()) };
            let (name, descr, shape) = match &entry[..] {
                [name, descr] => (name, descr, Vec::new()),
                [name, descr, shape] => (name, descr, counts(shape).ok_or_else(damaged)?),
                _ => return Err(damaged()),
            };
            // A member with a title is named by the pair of both.
            let name = if let Literal::Items(pair) = name { pair.last() } else { Some(name) };
            let Some(Literal::Text(name)) = name else { return Err(damaged()) };
            let padding = match descr {
                Literal::Text(code) if name.is_empty() => {
                    code.strip_prefix("|V").and_then(|size| size.parse().ok())
                }
                _ => None,
            };
            let (at, size) = (bytes, |item| array_bytes(item, &shape).ok_or_else(damaged));
            let size = match padding {
                Some(padding) => size(padding)?,
                None => {
                    let item = Self::parse(descr, damaged)?;
                    let size = size(item.bytes())?;
                    members.push(Member { name: name.clone(), at, item, shape });
                    size
                }
            };
            bytes = at.checked_add(size).ok_or_else(damaged)?;
        }
        Ok(Self::Record { members, bytes })
    }

    fn from_code(code: &str) -> io::Result<Self> {
        let rest = code.strip_prefix(['<', '>', '|', '=']).unwrap_or(code);
        let big_endian = code.starts_with('>') || (cfg!(target_endian = "big") && !code.starts_with('<'));
        let number = |class, bytes| Ok(Self::Number { number: Number { class, bytes }, big_endian });
        let held = match (rest.chars().next(), rest.get(1..).and_then(|size| size.parse().ok())) {
            (Some('b'), Some(1)) | (Some('?'), None) => return number(Class::Bool, 1),
            (Some('i'), Some(bytes @ (1 | 2 | 4 | 8))) => return number(Class::Signed, bytes),
            (Some('u'), Some(bytes @ (1 | 2 | 4 | 8))) => return number(Class::Unsigned, bytes),
            (Some('f'), Some(bytes @ (2 | 4 | 8))) => return number(Class::Float, bytes),
            (Some('c'), Some(bytes @ (8 | 16))) => {
                return Ok(Self::Complex {
                    number: Number { class: Class::Float, bytes: bytes / 2 },
                    big_endian,
                });
            }
            (Some('U' | 'S' | 'a'), _) => "strings",
            (Some('O'), _) => "pickled Python objects",
            (Some('M' | 'm'), _) => "dates or times",
            (Some('f' | 'c'), Some(12..)) => "long doubles",
            _ => "values",
        };
        let code: String = code.chars().take(40).collect();
        Err(invalid(format!(
            "it holds {held} of dtype {code:?}, which no field can; convert them with NumPy's `astype`"
        )))
    }
}

impl fmt::Display for Stored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number { number, .. } => number.fmt(f),
            Self::Complex { number, .. } => write!(f, "complex {number}"),
            Self::Record { members, .. } => write_record(
                f,
                members.iter().map(|member| (&*member.name, &member.item as _, &*member.shape)),
            ),
        }
    }
}

/// The header for packed, little-endian records in row-major order, in the oldest version that can hold it.
pub(super) fn encode(schema: &Schema, shape: &[usize]) -> Vec<u8> {
    let shape = tuple(&[shape, &schema.shape].concat());
    let text = format!("{{'descr': {}, 'fortran_order': False, 'shape': {shape}, }}", descr(&schema.item));
    let (version, count_bytes) = match text.len() + ALIGNMENT {
        _ if !text.is_ascii() => (3, 4),
        ..0x1_0000 => (1, 2),
        _ => (2, 4),
    };
    let total = (8 + count_bytes + text.len() + 1).next_multiple_of(ALIGNMENT);
    let count = (total - 8 - count_bytes).to_le_bytes();
    let mut header = [MAGIC, &[version, 0], &count[..count_bytes], text.as_bytes()].concat();
    header.resize(total - 1, b' ');
    header.push(b'\n');
    header
}

fn tuple(shape: &[usize]) -> String {
    let items: Vec<_> = shape.iter().map(usize::to_string).collect();
    format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
}

fn descr(item: &Item) -> String {
    match item {
        Item::Number { number: Number { class, bytes }, .. } => {
            let kind = match class {
                Class::Float => 'f',
                Class::Signed => 'i',
                Class::Unsigned => 'u',
                Class::Bool => 'b',
            };
            format!("'{}{kind}{bytes}'", if *bytes == 1 { '|' } else { '<' })
        }
        Item::Record(members) => {
            // The names are made of Rust's identifiers, which hold no quote or backslash.
            let member = |(name, member): &(String, Schema)| match &member.shape[..] {
                [] => format!("('{name}', {})", descr(&member.item)),
                shape => format!("('{name}', {}, {})", descr(&member.item), tuple(shape)),
            };
            format!("[{}]", members.iter().map(member).collect::<Vec<_>>().join(", "))
        }
    }
}
