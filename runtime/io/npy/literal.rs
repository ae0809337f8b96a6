//! The Python literals that NumPy prints in a header.

/// A record within a record takes two levels, so this allows 32 of them, and bounds every recursion over a header.
const DEEPEST: usize = 66;

#[derive(Debug, PartialEq)]
pub(super) enum Literal {
    Text(String),
    Count(usize),
    Truth(bool),
    /// A tuple or a list.
    Items(Vec<Literal>),
    Map(Vec<(Literal, Literal)>),
}

pub(super) fn parse(text: &str) -> Option<Literal> {
    let mut parser = Parser(text);
    parser.literal(DEEPEST).filter(|_| parser.0.trim_matches(['\0', ' ', '\n', '\r', '\t']).is_empty())
}

/// Holds the text that is left.
struct Parser<'a>(&'a str);

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let next = self.0.chars().next()?;
        self.0 = &self.0[next.len_utf8()..];
        Some(next)
    }

    fn literal(&mut self, depth: usize) -> Option<Literal> {
        let depth = depth.checked_sub(1)?;
        for (word, truth) in [("True", true), ("False", false)] {
            if self.eat(word) {
                return Some(Literal::Truth(truth));
            }
        }
        for (open, close) in [("(", ")"), ("[", "]")] {
            if self.eat(open) {
                return self.separated(close, |parser| parser.literal(depth)).map(Literal::Items);
            }
        }
        if self.eat("{") {
            let entry = |parser: &mut Self| {
                Some((parser.literal(depth).filter(|_| parser.eat(":"))?, parser.literal(depth)?))
            };
            return self.separated("}", entry).map(Literal::Map);
        }
        // Python 2 printed `u` before text and `L` after a long integer.
        for (open, close) in [("'", '\''), ("\"", '"'), ("u'", '\''), ("u\"", '"')] {
            if self.eat(open) {
                return self.text(close).map(Literal::Text);
            }
        }
        let start = self.0.trim_start();
        self.0 = start.trim_start_matches(|next: char| next.is_ascii_digit());
        let count = start[..start.len() - self.0.len()].parse().ok()?;
        self.eat("L");
        Some(Literal::Count(count))
    }

    fn separated<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") {
                return self.eat(close).then_some(items);
            }
        }
        Some(items)
    }

    fn text(&mut self, close: char) -> Option<String> {
        let mut text = String::new();
        loop {
            text.push(match self.next()? {
                '\\' => match self.next()? {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    'x' => self.code(2)?,
                    'u' => self.code(4)?,
                    'U' => self.code(8)?,
                    quoted @ ('\\' | '\'' | '"') => quoted,
                    _ => return None,
                },
                next if next == close => return Some(text),
                next => next,
            });
        }
    }

    fn code(&mut self, digits: usize) -> Option<char> {
        char::from_u32((0..digits).try_fold(0, |code, _| Some(16 * code + self.next()?.to_digit(16)?))?)
    }
}
