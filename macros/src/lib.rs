//! The `#[kernel]` and `#[func]` macros, and the derives. Use them through the `fieldloom` crate.
//!
//! The macros see tokens and no types. They lower a function to a small IR, check its parallel loops, and
//! emit one body that is generic over the way it runs; rustc and the runtime's traits supply the types.

mod access;
mod adjoint;
mod derive;
mod emit;
mod ir;
mod items;
mod lower;
mod methods;
#[cfg(test)]
mod mutation;
mod nesting;
mod options;
mod renamed;
mod signature;
mod types;
mod uses;

use syn::{DeriveInput, Error, Result, parse_macro_input};

use signature::Kind;

/// Turns a function over fields into a kernel, whose outermost `for` loops run on SIMD lanes and threads.
///
/// A kernel is called like any function. The `guide::language` module describes what it may contain.
///
/// `#[kernel(grad)]` lets a tape differentiate it, `#[kernel(dual)]` adds forward mode, and `#[kernel(grad, dual)]`
/// does both. The `guide::autodiff` module describes them. `#[kernel(sparse)]` lets it take sparse fields as well as
/// dense ones, as `guide::sparse` describes.
///
/// # Panics
/// The kernel panics in its caller, in release builds too, on an index out of range, an integer division by
/// zero, a failed assertion, or a race that shows only at launch.
#[proc_macro_attribute]
pub fn kernel(options: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    renamed::resolve(items::expand(options.into(), item.into(), Kind::Kernel))
}

/// Makes a function, or each function of an `impl` or a `trait`, callable from kernels. Host code can still
/// call it.
///
/// Its body is in the kernel language, and all of its loops are sequential. It has derivatives wherever its
/// caller does. `#[func(adjoint = g)]` on `fn f(a: A, b: B) -> R` replaces them with a rule of your own:
/// `#[func] fn g(a: A, b: B, d: R) -> (A, B)`.
#[proc_macro_attribute]
pub fn func(options: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    renamed::resolve(items::expand(options.into(), item.into(), Kind::Func))
}

/// Lets fields hold a struct or an enum, and kernels use it. It must be `Copy`, and its members elements.
#[proc_macro_derive(Element)]
pub fn element(item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let derived = derive::element(&parse_macro_input!(item as DeriveInput));
    renamed::resolve(derived.unwrap_or_else(Error::into_compile_error))
}

/// Lets a kernel take a struct of fields by `&` or `&mut`, or a slice of such structs.
///
/// Members are fields, lists of fields, elements and other such structs, or references to these. Kernels can
/// write the cells of its fields, and only read its elements.
#[proc_macro_derive(Args)]
pub fn args(item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let derived = derive::args(&parse_macro_input!(item as DeriveInput));
    renamed::resolve(derived.unwrap_or_else(Error::into_compile_error))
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

    fn count(&self) -> usize {
        self.0.as_ref().map_or(0, |errors| errors.into_iter().count())
    }

    fn finish(self) -> Result<()> {
        self.0.map_or(Ok(()), Err)
    }
}
