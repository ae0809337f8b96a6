//! Points generated code at the runtime in a crate whose `Cargo.toml` gives it another name.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Group, Ident, Spacing, TokenStream, TokenTree};

const NAME: &str = "fieldloom";

pub fn resolve(tokens: TokenStream) -> proc_macro::TokenStream {
    match crate_name(NAME) {
        Ok(FoundCrate::Name(name)) if name != NAME => rename(tokens, &name).into(),
        _ => tokens.into(),
    }
}

fn rename(tokens: TokenStream, name: &str) -> TokenStream {
    let mut renamed = Vec::new();
    for token in tokens {
        renamed.push(match token {
            TokenTree::Ident(ident) if ident == NAME && ends_in_root(&renamed) => {
                Ident::new(name, ident.span()).into()
            }
            TokenTree::Group(old) => {
                let mut new = Group::new(old.delimiter(), rename(old.stream(), name));
                new.set_span(old.span());
                new.into()
            }
            other => other,
        });
    }
    renamed.into_iter().collect()
}

/// Whether the tokens end in a `::` that starts a path, unlike that of a user's `crate::fieldloom`.
fn ends_in_root(tokens: &[TokenTree]) -> bool {
    let [before @ .., TokenTree::Punct(first), TokenTree::Punct(second)] = tokens else { return false };
    let is_segment = |token: &TokenTree| syn::parse2::<syn::Path>(token.clone().into()).is_ok();
    (first.as_char(), first.spacing(), second.as_char()) == (':', Spacing::Joint, ':')
        && !matches!(before, [.., last @ TokenTree::Ident(_)] if is_segment(last))
}

#[test]
fn only_absolute_paths_are_renamed() {
    let rewritten = |source: &str| rename(source.parse().unwrap(), "fl").to_string();
    let same = |source: &str| source.parse::<TokenStream>().unwrap().to_string();
    let absolute =
        "use ::fieldloom::a; impl<T> ::fieldloom::B for C { const D: ::fieldloom::E = ::fieldloom::f(); }";
    assert_eq!(rewritten(absolute), same(&absolute.replace("fieldloom", "fl")));
    let own = "let fieldloom = crate::fieldloom::a(mine::fieldloom, S { b: fieldloom });";
    assert_eq!(rewritten(own), same(own));
}
