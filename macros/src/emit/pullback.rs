//! What a `#[func]` does when it is called backward, or with tangents and a rule of its own.

use proc_macro2::{Ident, TokenStream};
use quote::format_ident;
use syn::spanned::Spanned;

use super::{Emitter, at, here};
use crate::adjoint::Adjoint;
use crate::ir::{Argument, Callee};
use crate::signature::{Passing, Signature};

/// Names the slots of `pass`: the seed's, and then each parameter's.
fn slots(count: usize) -> (Vec<Ident>, TokenStream) {
    let slots: Vec<_> =
        (0..count).map(|k| format_ident!("slot{k}", span = proc_macro2::Span::mixed_site())).collect();
    let split = at!(here()=>
        let (mut seed_slot, rest) = __rt::Slots::split(__rt::Pass::slots(pass));
        #(let (mut #slots, rest) = __rt::Slots::split(rest);)*
    );
    (slots, split)
}

impl Emitter<'_> {
    pub(super) fn pullback(&mut self, signature: &Signature, adjoint: &Adjoint) -> TokenStream {
        let ((slots, split), output) = (slots(adjoint.params.len()), signature.output());
        let (mut start, mut end) = (TokenStream::new(), TokenStream::new());
        for (k, d) in adjoint.params.iter().enumerate().rev() {
            let (Some(d), slot, param) =
                (d.map(|d| self.var(d)), &slots[k], self.var(self.function.params[k]))
            else {
                continue;
            };
            let method = if signature.params[k].passing == Passing::Mutable {
                at!(here()=> take)
            } else {
                at!(here()=> zero)
            };
            start.extend(at!(here()=> let mut #d = __rt::Adjoint::#method(&mut #slot, &cx, &#param);));
            end.extend(at!(here()=> __rt::Adjoint::give(&mut #slot, &cx, &#d);));
        }
        let (seed, body) = (self.var(adjoint.seed), self.block(&adjoint.body));
        at!(here()=>
            #split
            let #seed: __rt::V<#output, __M> = __rt::Adjoint::seed(&mut seed_slot, &cx);
            #start #body #end
            #seed
        )
    }

    /// The pullback by a user's rule, and what goes before the function's own body. `itself` names the function.
    pub(super) fn by_rule(
        &mut self,
        signature: &Signature,
        rule: &syn::ExprPath,
        itself: &TokenStream,
    ) -> [TokenStream; 2] {
        let (params, seed, output) =
            (self.vars(&self.function.params), self.var(self.function.result), signature.output());
        let inputs =
            self.function.params.iter().chain([&self.function.result]).map(|&var| Argument::Value(var));
        let call = self.call(&Callee::of_path(rule), &inputs.collect::<Vec<_>>(), rule.span(), None);
        let shares = at!(rule.span()=> __rt::ruled(&cx, &arguments, &#seed, #call));
        let arguments = at!(here()=> let arguments = __rt::Tuple::build((#(#params,)*), &cx););
        let ((slots, split), positions) = (slots(params.len()), (0..params.len()).map(syn::Index::from));
        let back = at!(here()=>
            #split #arguments
            let #seed: __rt::V<#output, __M> = __rt::Adjoint::seed(&mut seed_slot, &cx);
            let shares = #shares;
            #(__rt::Adjoint::give(&mut #slots, &cx, &shares.#positions);)*
            #seed
        );
        // Through the function's own pullback, so that rustc sees the rule once.
        let lent = slots.iter().rev().fold(at!(here()=> ()), |rest, slot| at!(here()=> (&mut #slot, #rest)));
        let forward = at!(here()=>
            #arguments
            __rt::used_by_rule(&cx, &arguments);
            if __M::DUAL {
                return __rt::tangent_by_rule::<_, #output, _>(
                    &cx,
                    &arguments,
                    #[inline(always)] |cx, &arguments| {
                        let (#(#params,)*) = *arguments;
                        #itself(cx, "", #(&#params),*)
                    },
                    #[inline(always)] |&cx, &arguments, &(mut seed)| {
                        let ((#(#params,)*), (#(mut #slots,)*)) = (*arguments, *__rt::emptied(&cx, &arguments));
                        #itself(&cx, __rt::Back("", (&mut seed, #lent)), #(&#params),*);
                        __rt::V::new((#(#slots,)*))
                    },
                );
            }
        );
        [back, forward]
    }
}
