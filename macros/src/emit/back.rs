//! The statements that only an adjoint has. The runtime's `lang::pass` explains how a call runs backward.

use proc_macro2::{Span, TokenStream};

use super::{Emitter, at, here, site};
use crate::ir::{Back, Place, Share, Var};

/// Statements to run before a pullback, its pass, and statements to run after it.
struct Prepared(TokenStream, TokenStream, TokenStream);

/// `(first, (second, ()))`
fn nested(names: Vec<proc_macro2::Ident>) -> TokenStream {
    names.iter().rev().fold(at!(here()=> ()), |rest, first| at!(here()=> (#first, #rest)))
}

fn is_indexed(place: &Place) -> bool {
    place.indices().next().is_some()
}

impl Emitter<'_> {
    pub(super) fn back(&mut self, back: &Back) -> TokenStream {
        match back {
            Back::Add(place, share) => {
                let (span, share) = (place.span, self.var(*share));
                let add =
                    if is_indexed(place) { at!(span=> add_adjoint_at) } else { at!(span=> add_adjoint) };
                let add = self.visit(place, true, |slot| at!(span=> __rt::#add(&cx, &mut #slot, &#share)));
                let drain = self.drains.get(&place.root).filter(|_| self.loops > 0);
                at!(span=> #add #drain)
            }
            Back::Take(taken, place) => {
                let (span, taken) = (place.span, self.var(*taken));
                let take =
                    if is_indexed(place) { at!(span=> take_adjoint_at) } else { at!(span=> take_local) };
                let take = self.visit(place, true, |slot| at!(span=> #taken = __rt::#take(&cx, &mut #slot)));
                at!(span=> let #taken; #take)
            }
            Back::Call { call, span, result, seed, shares } => {
                let Prepared(before, pass, after) = self.prepare(*span, *seed, shares);
                let call = self.expr_with(call, *span, Some(pass));
                // The result may be what gives the call its types.
                let call = match result.map(|result| self.var(result)) {
                    Some(result) => at!(*span=> __rt::alike(&#result, &#call)),
                    None => call,
                };
                at!(*span=> #before #call; #after)
            }
            Back::Update { adjoint, op, operand, old, shares } => {
                let Prepared(before, pass, after) = self.prepare(adjoint.span, *old, shares);
                let update = self.accumulate(adjoint, *op, *operand, pass, old.is_some());
                at!(adjoint.span=> #before #update #after)
            }
            Back::Stack(stack) => {
                let stack = self.var(*stack);
                at!(here()=> let mut #stack = __rt::Stack::start(&cx);)
            }
            Back::Push(stack, values) => {
                let (stack, values) = (self.var(*stack), nested(self.vars(values)));
                at!(here()=> #stack.push(&cx, #values);)
            }
            Back::Pop { stack, on, values } => {
                let (stack, on, values) = (self.var(*stack), self.var(*on), nested(self.vars(values)));
                at!(here()=> let (#on, #values) = #stack.pop(&cx);)
            }
        }
    }

    /// A share is lent where it lies if it can be. Otherwise the pullback gets a copy, which is added back.
    fn prepare(&mut self, span: Span, seed: Option<Var>, shares: &[Option<Share>]) -> Prepared {
        let (mut before, mut slots, mut after) = (TokenStream::new(), at!(span=> ()), TokenStream::new());
        // From last to first, since the last argument to be written back is the one whose value stayed.
        for share in shares.iter().rev() {
            let Some(Share { place, written }) = share else {
                slots = at!(span=> ((), #slots));
                continue;
            };
            let is_alone =
                shares.iter().flatten().filter(|other| other.place.root == place.root).count() == 1;
            let slot = if is_alone && !is_indexed(place) {
                let direct = self.direct(place);
                at!(span=> &mut #direct)
            } else {
                let copy = self.fresh("share", span);
                let start = self.visit(place, *written, |slot| match written {
                    true => at!(span=> #copy = __rt::take_local(&cx, &mut #slot)),
                    false => at!(span=> #copy = __rt::emptied(&cx, &#slot)),
                });
                before.extend(at!(span=> let mut #copy; #start;));
                after.extend(self.visit(
                    place,
                    true,
                    |slot| at!(span=> __rt::add_adjoint(&cx, &mut #slot, &#copy)),
                ));
                if is_indexed(place) {
                    at!(span=> __rt::Placed(&cx, &mut #copy))
                } else {
                    at!(span=> &mut #copy)
                }
            };
            slots = at!(span=> (#slot, #slots));
        }
        let (seed, site) = (seed.map(|seed| self.var(seed)), site(span));
        let seed = seed.map_or(at!(span=> ()), |seed| at!(span=> &mut #seed));
        Prepared(before, at!(span=> __rt::Back(#site, (#seed, #slots))), after)
    }
}
