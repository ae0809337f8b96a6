//! The `#[kernel]` and `#[func]` macros. Use them through the `fieldloom` crate.
//!
//! The macros see tokens and no types. They lower a function to a small IR, check its parallel loops, and
//! emit one body that is generic over the way it runs; rustc and the runtime's traits supply the types.

mod access;
mod emit;
mod ir;
mod lower;
mod signature;
mod uses;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Item, Result};

use signature::{Kind, Signature};

/// Turns a function over fields into a kernel, whose outermost `for` loops run on SIMD lanes and threads.
///
/// A kernel is called like any function. The `guide::language` module describes what it may contain.
///
/// # Panics
/// The kernel panics in its caller, in release builds too, on an index out of range, an integer division by
/// zero, a failed assertion, or a race that shows only at launch.
#[proc_macro_attribute]
pub fn kernel(options: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(options.into(), item.into(), Kind::Kernel).into()
}

/// Makes a function, or each function of an `impl`, callable from kernels. Host code can still call it.
///
/// Its body is in the kernel language, and all of its loops are sequential.
#[proc_macro_attribute]
pub fn func(options: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(options.into(), item.into(), Kind::Func).into()
}

fn expand(options: TokenStream, item: TokenStream, kind: Kind) -> TokenStream {
    let attribute = kind.attribute();
    let mut output = match syn::parse2(item.clone()) {
        Ok(Item::Fn(function)) => {
            let kind =
                if function.sig.receiver().is_some() && kind == Kind::Func { Kind::Method } else { kind };
            function_item(
                Signature::new(function.attrs, function.vis, function.sig, kind, None),
                &function.block,
            )
        }
        Ok(Item::Impl(block)) if kind == Kind::Func && block.trait_.is_none() => impl_item(block),
        Ok(other) => {
            let or_impl = if kind == Kind::Func { ", or on an `impl` without a trait" } else { "" };
            let error = Error::new_spanned(other, format!("`{attribute}` goes on a function{or_impl}"));
            let error = error.into_compile_error();
            quote!(#error #item)
        }
        Err(error) => error.into_compile_error(),
    };
    if !options.is_empty() {
        output.extend(
            Error::new_spanned(options, format!("`{attribute}` takes no options")).into_compile_error(),
        );
    }
    output
}

fn impl_item(mut block: syn::ItemImpl) -> TokenStream {
    for item in &mut block.items {
        if let syn::ImplItem::Fn(function) = item {
            let syn::ImplItemFn { attrs, vis, sig, block: body, .. } = function.clone();
            let signature = Signature::new(attrs, vis, sig, Kind::Method, Some(&block.generics));
            *item = syn::ImplItem::Verbatim(function_item(signature, &body));
        }
    }
    quote!(#block)
}

/// On an error the signature is still emitted, so that callers compile and one mistake gives one message.
fn function_item(signature: Signature, body: &syn::Block) -> TokenStream {
    compile(&signature, body).unwrap_or_else(|errors| {
        let errors = errors.into_compile_error();
        let stub = emit::stub(&signature);
        quote!(#errors #stub)
    })
}

fn compile(signature: &Signature, body: &syn::Block) -> Result<TokenStream> {
    signature.check()?;
    let mut function = lower::function(signature, body.clone())?;
    access::check(&mut function)?;
    Ok(emit::function(signature, &function))
}

/// The errors of one pass, so that two mistakes give two messages.
#[derive(Default)]
struct Errors(Option<Error>);

impl Errors {
    fn push(&mut self, error: Error) {
        match &mut self.0 {
            Some(first) => first.combine(error),
            None => self.0 = Some(error),
        }
    }

    fn finish(self) -> Result<()> {
        self.0.map_or(Ok(()), Err)
    }
}
