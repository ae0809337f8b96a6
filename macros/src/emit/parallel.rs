//! A parallel loop: its survey, its body, and the locals that cross into and out of it.

use std::collections::BTreeSet;

use proc_macro2::{Ident, TokenStream};

use super::place::op_code;
use super::{Emitter, at, site};
use crate::access::Stencil;
use crate::ir::{Pace, Parallel, Role, Step, Survey, UpdateOp, walk};
use crate::uses::{bounded_cost, is_small_body, only_stores};

impl Emitter<'_> {
    /// Brings the outer variables into a loop, and gives those whose fields it writes. Each member of an `Args`
    /// struct gets its own permission, so that the others are read by plain loads.
    fn captures(
        &self,
        Parallel { span, role, shared, crossing, .. }: &Parallel,
    ) -> (TokenStream, Vec<Ident>) {
        let (span, mut written) = (*span, Vec::new());
        let captures = crossing.captures.iter().map(|&var| {
            let name = self.var(var);
            let (read, write) = match role {
                _ if crossing.gradients.contains(&var) => (at!(span=> ReadGradient), at!(span=> Gradient)),
                Role::Forward => (at!(span=> Read), at!(span=> Write)),
                _ => (at!(span=> Read), at!(span=> Replay)),
            };
            let writes = crossing.written.iter().filter(|part| part.root == var);
            let vouched = shared.iter().filter(|part| writes.clone().any(|own| own.holds(part) || part.holds(own)));
            let parts = writes.clone().map(|part| (part, write.clone()));
            let mut parts: Vec<_> = parts.chain(vouched.map(|part| (part, at!(span=> Shared)))).collect();
            // An adjoint also has writes that never run.
            written.extend((!parts.is_empty() || *role == Role::Adjoint).then(|| name.clone()));
            let whole = parts.iter().rposition(|(part, _)| part.steps.is_empty());
            let permission = whole.and_then(|last| parts.drain(..=last).next_back()).map_or(read, |part| part.1);
            let parts = parts.iter().map(|(part, permission)| {
                let members = part.steps.iter().filter_map(|step| if let Step::Member(member) = step { Some(member) } else { None });
                let members = at!(span=> #(.#members)*);
                at!(span=> inside #members = __X::capture(cx, &#name #members, __rt::Permission::#permission);)
            });
            at!(span=> let mut #name = {
                let mut inside = __X::capture(cx, &#name, __rt::Permission::#permission);
                #(#parts)*
                inside
            };)
        });
        (captures.collect(), written)
    }

    /// What is true of a loop's body, as the runtime's `body` names it.
    fn flags(
        &self,
        parallel @ Parallel { span, role, body, crossing, .. }: &Parallel,
        crosses: bool,
    ) -> TokenStream {
        let stores = *role == Role::Forward && only_stores(parallel, &self.function.vars);
        let flags = [
            ("SHORT", is_small_body(body)),
            ("WALKS", matches!(crossing.pace, Pace::Walks | Pace::Gathers)),
            ("STORES", stores),
            ("CROSSES", stores && crosses),
            // A tensor expression reads its target in a `#[func]`, under another name.
            ("REPEATS", stores && crossing.reductions.is_empty() && bounded_cost(body).is_some()),
        ];
        let names = flags.into_iter().filter(|flag| flag.1).map(|flag| Ident::new(flag.0, *span));
        at!(*span=> { 0 #(| __rt::body::#names)* })
    }

    pub(super) fn parallel(&mut self, parallel: &Parallel) -> TokenStream {
        let (Parallel { domain, item, body, crossing, .. }, span) = (parallel, parallel.span);
        let (item, domain_name) = (self.var(*item), self.var(*domain));
        let domain = at!(self.span(*domain)=> &#domain_name);
        let (captures, mut written) = self.captures(parallel);
        // The body needs its own copy of these too, since it borrows them mutably.
        let mut matched = BTreeSet::new();
        walk(body, &mut |stmt| {
            matched.extend(
                stmt.places().into_iter().filter(|place| place.has_variant()).map(|place| place.root),
            );
        });
        written
            .extend(crossing.captures.iter().filter(|var| matched.contains(var)).map(|&var| self.var(var)));
        let (mut counts, mut first_leaf) = (TokenStream::new(), at!(span=> 0));
        for reduction in &crossing.reductions {
            let (partial, count) = (self.var(reduction.partial), self.fresh("additions", span));
            if matches!(reduction.op, UpdateOp::Add | UpdateOp::Sub) {
                counts.extend(at!(span=> let mut #count = 0u64;));
                let drain =
                    at!(span=> __rt::Drain::added(drain, &cx, &mut #count, #first_leaf, &mut #partial););
                self.drains.insert(reduction.partial, drain);
            }
            first_leaf.extend(at!(span=> + __rt::count_leaves(&#partial)));
        }
        let cost = match bounded_cost(body).map(|operations| operations as u64) {
            Some(operations) => at!(span=> of_operations(#operations)),
            None => at!(span=> new()),
        };
        let Stencil { reaches, trailing, crosses } = Stencil::of(parallel, &self.function.vars);
        let reaches = reaches.iter().filter(|_| is_small_body(body)).map(|(field, [low, high])| {
            let field = self.direct(field);
            at!(span=> __X::reach(cx, &part, &mut #field, [#low, #high]);)
        });
        let reaches: TokenStream = reaches.collect();
        self.trailing = trailing;
        // The loop's joins are its own: no exit leaves it.
        let outer = (std::mem::take(&mut self.joins), std::mem::take(&mut self.loops));
        let (flags, body) = (self.flags(parallel, crosses), self.block(body));
        (self.joins, self.loops) = outer;
        self.trailing.clear();

        let locals: Vec<_> =
            crossing.reductions.iter().map(|reduction| self.direct(&reduction.local)).collect();
        let partials: Vec<_> =
            crossing.reductions.iter().map(|reduction| self.var(reduction.partial)).collect();
        let (mut start, mut slots, mut finish) = (at!(span=> ()), at!(span=> ()), TokenStream::new());
        let mut gathered = at!(span=> ());
        for (reduction, (local, partial)) in
            crossing.reductions.iter().zip(locals.iter().zip(&partials)).rev()
        {
            let (op, site) = (op_code(reduction.op), site(partial.span()));
            start = at!(span=> (__rt::Partial::<#op, _, _>::start(cx, &#local), #start));
            slots = at!(span=> (__rt::Partial(mut #partial), #slots));
            gathered = at!(span=> (__rt::Partial(#partial), #gathered));
            finish = at!(span=> __X::reduce::<#op, _>(&cx, &mut totals, &mut #local, #site); #finish);
        }

        let plan = match crossing.survey {
            Survey::Never if crossing.asked.is_empty() && !self.has_derivatives => {
                at!(span=> ::core::option::Option::None)
            }
            when => {
                let (always, asked) =
                    (when == Survey::Always, crossing.asked.iter().map(|&var| self.var(var)));
                let role = Ident::new(&format!("{:?}", parallel.role), span);
                at!(span=> __X::survey(__rt::Role::#role, #always #(|| __rt::has_own_methods(&#asked))*, &cx, #domain, &|cx, &#item| {
                    #captures
                    let (mut cx, drain) = (*cx, &mut ());
                    #counts
                    #(let mut #partials = #locals;)*
                    #body
                }))
            }
        };
        let (site, is_forward) = (site(span), parallel.role == Role::Forward);
        let flatten = (is_forward && !crossing.pointwise.is_empty()).then(|| {
            let fields: Vec<_> = crossing.pointwise.iter().map(|&var| self.var(var)).collect();
            let list = fields.iter().fold(at!(span=> ()), |rest, field| at!(span=> (&mut #field, #rest)));
            let changed = at!(self.span(parallel.domain)=> &mut #domain_name);
            at!(span=>
                let (mut #domain_name, #(mut #fields),*) = (#domain_name, #(#fields),*);
                __X::flatten(&cx, #changed, #list);
            )
        });
        at!(span=> {
            #flatten
            static COST: __rt::Cost = __rt::Cost::#cost;
            let plan = #plan;
            let leaves = 0 #(+ __rt::count_leaves(&#locals))*;
            let mut totals = executor.parallel(&cx, (&COST, #site), #domain, plan, leaves, #[inline(always)] |cx, part| {
                #captures
                #reaches
                __X::sweep::<#flags, _, _>(cx, part, #start, #[cfg_attr(not(debug_assertions), inline(always))] |cx, &#item, partials, drain| {
                    #counts
                    let (mut cx, #slots) = (*cx, *partials);
                    #(let mut #written = #written;)*
                    #body
                    *partials = #gathered;
                });
            });
            #finish
        })
    }
}
