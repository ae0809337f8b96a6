//! Reading and writing places. The runtime's `lang::place` explains the steps.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;

use super::{Emitter, at, site};
use crate::ir::{Operand, Place, Step, UpdateOp, Var};

pub fn op_code(op: UpdateOp) -> TokenStream {
    let span = proc_macro2::Span::call_site();
    match op {
        UpdateOp::Add => at!(span=> { __rt::op::ADD }),
        UpdateOp::Sub => at!(span=> { __rt::op::SUB }),
        UpdateOp::Min => at!(span=> { __rt::op::MIN }),
        UpdateOp::Max => at!(span=> { __rt::op::MAX }),
    }
}

/// A closure that gives the member of a host's value, if that is of the variant.
pub fn pick(path: &syn::Path, member: &syn::Member, span: Span) -> TokenStream {
    at!(span=> #[inline(always)] |whole| match whole {
        #path { #member: part, .. } => ::core::option::Option::Some(part),
        _ => ::core::option::Option::None,
    })
}

/// One step into a Rust place, other than an index.
fn member(whole: TokenStream, step: &Step, span: Span) -> TokenStream {
    match step {
        Step::Member(member) => at!(span=> #whole.#member),
        Step::Variant(path, member) => {
            let pick = pick(path, member, span);
            at!(span=> (*__rt::variant_member(&mut #whole, #pick)))
        }
        Step::Index { .. } => whole,
    }
}

impl Emitter<'_> {
    fn root(&self, place: &Place) -> TokenStream {
        let mut root = self.var(place.root);
        root.set_span(root.span().located_at(place.span));
        root.into_token_stream()
    }

    /// A place up to its first index, as a Rust place.
    pub(super) fn direct(&self, place: &Place) -> TokenStream {
        let steps = place.steps.iter().take_while(|step| !matches!(step, Step::Index { .. }));
        steps.fold(self.root(place), |whole, step| member(whole, step, place.span))
    }

    /// Refuses a write that would only change a copy of an `Args` struct.
    pub(super) fn check_written(&mut self, place: &Place) -> Option<TokenStream> {
        let has_member = place.steps.iter().any(|step| matches!(step, Step::Member(_)));
        (has_member && self.function.vars[place.root].borrowed).then(|| {
            let check =
                self.with_root(place, |root, slot| at!(place.span=> __rt::check_written(&#root, &#slot)));
            at!(place.span=> if false { #check; })
        })
    }

    /// Applies `action` to the root of a place and to its last step, both of which it may borrow.
    pub(super) fn with_root(
        &mut self,
        place: &Place,
        action: impl FnOnce(&TokenStream, &TokenStream) -> TokenStream,
    ) -> TokenStream {
        let root = self.root(place);
        if place.indices().next().is_none() && place.has_variant() {
            // The way to a variant's member borrows the root mutably, so that has to end first.
            let (part, value) = (self.fresh("part", place.span), self.read(place));
            let action = action(&root, &part.to_token_stream());
            return at!(place.span=> { let #part = #value; #action });
        }
        self.visit(place, false, |slot| action(&root, slot))
    }

    /// Walks to the last step of a place, applies `action` to it, and with `writes` puts the steps back.
    pub(super) fn visit(
        &mut self,
        place: &Place,
        writes: bool,
        action: impl FnOnce(&TokenStream) -> TokenStream,
    ) -> TokenStream {
        let (mut current, span) = (self.direct(place), place.span);
        let (mut walk, mut back) = (TokenStream::new(), Vec::new());
        if place.indices().next().is_some_and(|index| self.trailing.contains(&index)) {
            walk.extend(at!(span=> let cx = __rt::Mode::trailing(&cx);));
        }
        for step in place.steps.iter().skip_while(|step| !matches!(step, Step::Index { .. })) {
            let part = self.fresh("part", span);
            match step {
                Step::Member(_) | Step::Variant(..) if !self.function.vars[place.root].borrowed => {
                    current = member(current, step, span);
                    continue;
                }
                Step::Member(_) | Step::Variant(..) => {
                    let picked = member(at!(span=> (*whole)), step, span);
                    let pick = at!(span=> #[inline(always)] |whole| &mut #picked);
                    walk.extend(at!(span=> let mut #part = __rt::member(&cx, &#current, #pick, #pick);));
                    back.push(at!(span=> __rt::put_back_member(&mut #current, #pick, &#part);));
                }
                Step::Index { index, of, span } => {
                    let (varies, site) = (self.function.varying.contains(index), site(*span));
                    let (name, mention) = (self.var(*index), at!(*span=> &(#site, #of)));
                    let index = at!(self.span(*index)=> &#name);
                    walk.extend(at!(*span=>
                        let mut #part = __rt::index::<#varies, _, _, _>(&cx, #mention, &#current, #index);
                    ));
                    back.push(
                        at!(*span=> __rt::PutBack::put_back(&cx, #mention, &mut #current, #index, &#part);),
                    );
                }
            }
            current = at!(span=> #part);
        }
        let (action, back) = (action(&current), back.into_iter().rev());
        if writes { at!(span=> { #walk #action; #(#back)* }) } else { at!(span=> { #walk #action }) }
    }

    pub(super) fn read(&mut self, place: &Place) -> TokenStream {
        if place.indices().next().is_none() {
            let direct = self.direct(place);
            return if place.has_variant() { at!(place.span=> { #direct }) } else { direct };
        }
        self.visit(place, false, |slot| at!(place.span=> __rt::read(&cx, &#slot)))
    }

    pub(super) fn assign(&mut self, place: &Place, value: Var) -> TokenStream {
        let (name, span) = (self.var(value), self.span(value));
        let check = self.check_written(place);
        if place.indices().next().is_none() {
            let direct = self.direct(place);
            return at!(span=> #check #direct = __rt::assigned(&#name););
        }
        let value = at!(span=> &#name);
        let assign = self.visit(place, true, |slot| at!(place.span=> __rt::assign(&cx, &mut #slot, #value)));
        at!(span=> #check #assign)
    }

    pub(super) fn update(&mut self, place: &Place, op: UpdateOp, operand: Operand) -> TokenStream {
        let (site, check) = (site(place.span), self.check_written(place));
        let update = self.accumulate(place, op, operand, at!(place.span=> #site), true);
        at!(place.span=> #check #update)
    }

    /// An update or its pullback. Without `writes`, it gets a copy of the place's last step.
    pub(super) fn accumulate(
        &mut self,
        place: &Place,
        op: UpdateOp,
        operand: Operand,
        pass: TokenStream,
        writes: bool,
    ) -> TokenStream {
        let (op, span, operands) = (op_code(op), place.span, self.vars(&operand.vars()));
        let function = match operand {
            Operand::Value(_) => at!(span=> update::<#op, _, _, _, _, _>),
            Operand::Product(..) => at!(span=> update_by_product::<#op, _, _, _, _, _, _, _>),
        };
        self.visit(place, writes, |slot| {
            let slot = if writes { slot.clone() } else { at!(span=> { #slot }) };
            at!(span=> __rt::#function(&cx, #pass, &mut #slot, #(&#operands),*))
        })
    }
}
