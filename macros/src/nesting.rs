//! Refuses code that is nested so deeply that it would overflow a stack, ours or rustc's, which ends a build without a message.
//!
//! Both tests look only at tokens, and recurse no deeper than their limits.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use syn::{Error, Result};

/// In operators of one expression or arms of one `match`. A debug build of the macros overflows at about twice this.
const DEEPEST_SOURCE: usize = 1024;
/// A bracket takes as much stack as this many operators.
const BRACKET: usize = 8;
/// In brackets. Rustc overflows at about 700.
const DEEPEST_OUTPUT: usize = 600;

fn refusal(span: Span) -> Error {
    let message = "this code is nested too deeply to compile: the limits are about 100 blocks, 280 arms of a `match` or an \
                   `else if`, and 990 operators in one expression; move a part into a `#[func]` or a `let`";
    Error::new(span, message)
}

pub fn check_source(tokens: TokenStream) -> Result<()> {
    source_within(tokens, 0)
}

fn source_within(tokens: TokenStream, outer: usize) -> Result<()> {
    let (mut operators, mut arms, mut after_block, mut last) = (0, 0, false, ' ');
    for token in tokens {
        let mark = if let TokenTree::Punct(punct) = &token { punct.as_char() } else { ' ' };
        let goes_on = mark != ' ' || matches!(&token, TokenTree::Ident(word) if word == "else");
        match mark {
            '>' if last == '=' => (operators, arms) = (0, arms + 1),
            ';' | ',' => operators = 0,
            _ if after_block && !goes_on => operators = 0,
            '#' => {}
            _ => operators += usize::from(goes_on),
        }
        let depth = outer + operators + arms;
        if depth > DEEPEST_SOURCE {
            return Err(refusal(token.span()));
        }
        (after_block, last) = (false, mark);
        if let TokenTree::Group(group) = token {
            after_block = group.delimiter() == Delimiter::Brace;
            source_within(group.stream(), depth + BRACKET)?;
        }
    }
    Ok(())
}

/// Arms and early exits follow each other in the source, but lie inside each other here.
pub fn check_output(tokens: &TokenStream, name: Span) -> Result<()> {
    fn fits(tokens: TokenStream, room: usize) -> bool {
        tokens.into_iter().all(|token| match token {
            TokenTree::Group(group) => room > 0 && fits(group.stream(), room - 1),
            _ => true,
        })
    }
    if fits(tokens.clone(), DEEPEST_OUTPUT) { Ok(()) } else { Err(refusal(name)) }
}
