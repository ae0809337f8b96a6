//! Reading and writing places. The runtime's `lang::place` explains the steps.

use proc_macro2::TokenStream;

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

impl Emitter<'_> {
    /// A place without an index, as a Rust place.
    pub(super) fn direct(&self, place: &Place) -> TokenStream {
        let mut root = self.var(place.root);
        root.set_span(root.span().located_at(place.span));
        let members = place
            .steps
            .iter()
            .map_while(|step| if let Step::Member(member) = step { Some(member) } else { None });
        at!(place.span=> #root #(.#members)*)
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
        for step in place.steps.iter().skip_while(|step| matches!(step, Step::Member(_))) {
            let part = self.fresh("part", span);
            match step {
                Step::Member(member) if !self.function.vars[place.root].borrowed => {
                    current = at!(span=> #current.#member);
                    continue;
                }
                Step::Member(member) => {
                    let pick = at!(span=> #[inline(always)] |whole| &mut whole.#member);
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
            return self.direct(place);
        }
        self.visit(place, false, |slot| at!(place.span=> __rt::read(&cx, &#slot)))
    }

    pub(super) fn assign(&mut self, place: &Place, value: Var) -> TokenStream {
        let (name, span) = (self.var(value), self.span(value));
        if place.indices().next().is_none() {
            let direct = self.direct(place);
            return at!(span=> #direct = __rt::assigned(&#name););
        }
        let value = at!(span=> &#name);
        self.visit(place, true, |slot| at!(place.span=> __rt::assign(&cx, &mut #slot, #value)))
    }

    pub(super) fn update(&mut self, place: &Place, op: UpdateOp, operand: Operand) -> TokenStream {
        let (op, site, span) = (op_code(op), site(place.span), place.span);
        let (function, operands) = match operand {
            Operand::Value(value) => (at!(span=> update::<#op, _, _, _, _>), vec![self.var(value)]),
            Operand::Product(a, b) => {
                (at!(span=> update_by_product::<#op, _, _, _, _, _, _>), vec![self.var(a), self.var(b)])
            }
        };
        self.visit(place, true, |slot| at!(span=> __rt::#function(&cx, #site, &mut #slot, #(&#operands),*)))
    }
}
