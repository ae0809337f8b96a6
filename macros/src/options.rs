//! What is in the brackets of `#[kernel(..)]` and `#[func(..)]`.

use proc_macro2::TokenStream;
use syn::parse::Parser;
use syn::{ExprPath, Result};

use crate::signature::Kind;

#[derive(Clone, Default)]
pub struct Options {
    pub grad: bool,
    pub dual: bool,
    pub sparse: bool,
    /// The `#[func]` that stands in for the generated pullback.
    pub adjoint: Option<ExprPath>,
    /// For the runtime's own kernels, which users' crates compile many times. `__derivatives_if = C` compiles derivatives
    /// only if the constant holds, and forward mode without lanes.
    pub derivatives_if: Option<ExprPath>,
    /// Likewise, `__no_lanes` is for a kernel that is meant for GPUs.
    pub no_lanes: bool,
}

impl Options {
    /// Keeps what came before an error, so that it is the only one.
    pub fn parse(&mut self, tokens: TokenStream, kind: Kind) -> Result<()> {
        let option = |meta: syn::meta::ParseNestedMeta| {
            let name = meta.path.get_ident().map(ToString::to_string);
            match (name.as_deref(), kind) {
                (Some("grad"), Kind::Kernel) => self.grad = true,
                (Some("dual"), Kind::Kernel) => self.dual = true,
                (Some("sparse"), Kind::Kernel) => self.sparse = true,
                (Some("__derivatives_if"), Kind::Kernel) => {
                    self.derivatives_if = Some(meta.value()?.parse()?)
                }
                (Some("__no_lanes"), Kind::Kernel) => self.no_lanes = true,
                (_, Kind::Kernel) => {
                    return Err(meta.error(
                        "`#[kernel]` takes `grad` for reverse mode, `dual` for forward mode and `sparse` for sparse fields",
                    ));
                }
                (Some("adjoint"), _) => self.adjoint = Some(meta.value()?.parse()?),
                (Some("grad" | "dual"), _) => {
                    return Err(meta.error(
                        "every `#[func]` has derivatives; put this on the `#[kernel]` that calls it",
                    ));
                }
                (Some("sparse"), _) => {
                    return Err(meta.error(
                        "every `#[func]` takes sparse fields; put this on the `#[kernel]` that calls it",
                    ));
                }
                _ => return Err(meta.error("`#[func]` takes only `adjoint = rule`, which names a `#[func]`")),
            }
            Ok(())
        };
        syn::meta::parser(option).parse2(tokens)
    }
}
