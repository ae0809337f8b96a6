//! The XML of a VTK file, which lists arrays, and their raw bytes after it.

use std::fmt;
use std::io::{self, Write};

use crate::io::file::invalid;
use crate::io::schema::Number;
use crate::value::Class;

#[derive(Clone)]
pub(super) struct Array {
    pub name: String,
    pub number: Number,
    pub components: usize,
    /// Little-endian.
    pub bytes: Vec<u8>,
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}[{}]", self.name, self.number, self.components)
    }
}

pub(super) struct Document<'a> {
    kind: &'static str,
    xml: String,
    appended: Vec<&'a [u8]>,
}

impl<'a> Document<'a> {
    /// Opens a data set of one piece, with the attributes of each.
    pub fn new(kind: &'static str, whole: &str, piece: &str) -> Self {
        let xml = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
             <VTKFile type=\"{kind}\" version=\"1.0\" byte_order=\"LittleEndian\" header_type=\"UInt64\">\n\
             <{kind} {whole}>\n<Piece {piece}>\n"
        );
        Self { kind, xml, appended: Vec::new() }
    }

    pub fn section(mut self, tag: &str, arrays: &'a [Array]) -> io::Result<Self> {
        self.xml += &format!("<{tag}>\n");
        for (k, Array { name, number, components, bytes }) in arrays.iter().enumerate() {
            if arrays[..k].iter().any(|earlier| earlier.name == *name) {
                return Err(invalid(format!("two arrays are named {name:?}; rename one")));
            }
            let class = match number.class {
                Class::Float => "Float",
                Class::Signed => "Int",
                Class::Unsigned | Class::Bool => "UInt",
            };
            let offset: usize = self.appended.iter().map(|bytes| size_of::<u64>() + bytes.len()).sum();
            self.xml += &format!(
                "<DataArray type=\"{class}{}\" Name=\"{}\" NumberOfComponents=\"{components}\" format=\"appended\" \
                 offset=\"{offset}\"/>\n",
                8 * number.bytes,
                attribute(name)?
            );
            self.appended.push(bytes);
        }
        self.xml += &format!("</{tag}>\n");
        Ok(self)
    }

    pub fn write(self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "{}</Piece>\n</{}>\n<AppendedData encoding=\"raw\">\n_", self.xml, self.kind)?;
        for bytes in self.appended {
            out.write_all(&(bytes.len() as u64).to_le_bytes())?;
            out.write_all(bytes)?;
        }
        out.write_all(b"\n</AppendedData>\n</VTKFile>\n")
    }
}

fn attribute(name: &str) -> io::Result<String> {
    if name.is_empty() {
        return Err(invalid("an array's name is empty, so VTK would not read it"));
    }
    let escaped = name.chars().map(|symbol| match symbol {
        // A parser would turn the last three into spaces.
        '&' | '<' | '>' | '"' | '\t' | '\n' | '\r' => Ok(format!("&#{};", u32::from(symbol))),
        '\0'..' ' | '\u{fffe}' | '\u{ffff}' => {
            Err(invalid(format!("XML cannot hold the {symbol:?} in {name:?}; rename it")))
        }
        _ => Ok(symbol.into()),
    });
    escaped.collect()
}
