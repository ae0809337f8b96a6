//! What is in the brackets of `#[kernel(..)]` and `#[func(..)]`.

use proc_macro2::TokenStream;
use syn::parse::Parser;
use syn::{ExprPath, Result};

use crate::signature::Kind;

#[derive(Clone, Default)]
pub struct Options {
    pub grad: bool,
    pub dual: bool,
    /// The `#[func]` that stands in for the generated pullback.
    pub adjoint: Option<ExprPath>,
}

impl Options {
    /// Keeps what came before an error, so that it is the only one.
    pub fn parse(&mut self, tokens: TokenStream, kind: Kind) -> Result<()> {
        let option = |meta: syn::meta::ParseNestedMeta| {
            let name = meta.path.get_ident().map(ToString::to_string);
            match (name.as_deref(), kind) {
                (Some("grad"), Kind::Kernel) => self.grad = true,
                (Some("dual"), Kind::Kernel) => self.dual = true,
                (_, Kind::Kernel) => {
                    return Err(meta.error(
                        "`#[kernel]` takes `grad` for reverse mode, `dual` for forward mode, or both",
                    ));
                }
                (Some("adjoint"), _) => self.adjoint = Some(meta.value()?.parse()?),
                (Some("grad" | "dual"), _) => {
                    return Err(meta.error(
                        "every `#[func]` has derivatives; put this on the `#[kernel]` that calls it",
                    ));
                }
                _ => return Err(meta.error("`#[func]` takes only `adjoint = rule`, which names a `#[func]`")),
            }
            Ok(())
        };
        syn::meta::parser(option).parse2(tokens)
    }
}
