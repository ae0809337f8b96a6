//! Branches, blocks and loops, as forks and joins. The runtime's `lang::flow` explains the scheme.
//!
//! A fork sends some lanes into an arm that works on copies of the variables and ends by arriving at a join.
//! An `if` is a join around a fork; a `break` under an `if` is just a fork.

use proc_macro2::{Ident, Span, TokenStream};
use quote::format_ident;

use super::{Emitter, at, here};
use crate::ir::{Label, Stmt, Var, has_parallel};
use crate::uses::{Uses, is_short};

pub struct Join {
    label: Option<Label>,
    name: Ident,
    /// Each variable that may change before the join, and the copy that gathers its arrivals.
    kept: Vec<(Ident, Ident)>,
    /// The number of loops around the join.
    loops: usize,
    /// Whether an earlier statement arrives here.
    reached: bool,
}

/// Whether a block's last statement leaves it.
fn ends_in_exit(block: &[Stmt]) -> bool {
    matches!(block.last(), Some(Stmt::Exit(_)))
}

impl Emitter<'_> {
    /// The outer variables that some statements change. A kernel's references are fields, which never do.
    fn changed(&self, uses: &Uses) -> Vec<Ident> {
        let changes = |&&var: &&Var| !(self.is_kernel && self.function.vars[var].borrowed);
        uses.written.iter().filter(changes).map(|&var| self.var(var)).collect()
    }

    /// Emits `inside` under a Rust label that is left as soon as no lane is on.
    pub(super) fn region(
        &mut self,
        inside: impl FnOnce(&mut Self) -> TokenStream,
    ) -> (syn::Lifetime, TokenStream) {
        let label = syn::Lifetime { apostrophe: Span::mixed_site(), ident: self.fresh("region", here()) };
        self.regions.push(label.clone());
        let body = inside(self);
        self.regions.pop();
        (label, body)
    }

    fn leave_if_idle(&self) -> TokenStream {
        let region = self.regions.last();
        at!(here()=> if !__rt::Mode::alive(&cx) { break #region; })
    }

    /// Wraps `inside` in a join for the statement `whole`.
    fn join(
        &mut self,
        whole: &Stmt,
        label: Option<Label>,
        inside: impl FnOnce(&mut Self) -> TokenStream,
    ) -> TokenStream {
        let uses = Uses::of(std::slice::from_ref(whole), &self.function.vars);
        let (name, depth) = (self.fresh("join", here()), self.joins.len() as u32);
        let changed = self.changed(&uses);
        let copies: Vec<_> =
            changed.iter().map(|var| format_ident!("{var}_at_{name}", span = var.span())).collect();
        let kept = changed.iter().cloned().zip(copies.iter().cloned()).collect();
        self.joins.push(Join { label, name: name.clone(), kept, loops: self.loops, reached: false });
        let body = inside(self);
        self.joins.pop();
        let escapes = !uses.exits.is_empty();
        let go_on = escapes.then(|| self.leave_if_idle());
        at!(here()=> {
            let mut #name = __rt::Join::open(&mut cx, #depth);
            #(let mut #copies = #changed;)*
            #body
            #name.close::<#escapes>(&mut cx);
            #(#changed = #name.settle(&#copies);)*
            #go_on
        })
    }

    fn arrive(&mut self, position: usize) -> TokenStream {
        let join = &mut self.joins[position];
        // The first to arrive has nothing to keep, unless a loop brings it here again.
        let first = !join.reached && join.loops == self.loops;
        join.reached = true;
        let name = &join.name;
        let merges = join.kept.iter().map(|(var, copy)| match first {
            true => at!(here()=> #name.first(&cx, &mut #copy, &#var);),
            false => at!(here()=> #name.merge(&cx, &mut #copy, &#var);),
        });
        at!(here()=> #(#merges)* #name.arrive(&cx);)
    }

    pub(super) fn exit(&mut self, label: Label) -> TokenStream {
        let position = self.joins.iter().rposition(|join| join.label == Some(label));
        let (arrive, region) =
            (self.arrive(position.expect("an exit is inside its label")), self.regions.last());
        // Behind a test that always passes, so that rustc still checks what follows.
        at!(here()=> #arrive if true { break #region; })
    }

    /// A block that runs out into the innermost join.
    fn arriving(&mut self, block: &[Stmt]) -> TokenStream {
        let body = self.block(block);
        let arrive = (!ends_in_exit(block)).then(|| self.arrive(self.joins.len() - 1));
        at!(here()=> #body #arrive)
    }

    /// Sends the lanes where `condition` is `when` through `arm`, from which they do not come back.
    fn fork(&mut self, condition: Var, when: bool, arm: &[Stmt], test_rest: bool) -> TokenStream {
        let vars = &self.function.vars;
        let (test_arm, changed) = (!is_short(arm, vars), self.changed(&Uses::of(arm, vars)));
        let (condition, (region, body)) =
            (self.condition(condition, when), self.region(|this| this.arriving(arm)));
        // Only an arm that was taken can leave no lane on. A test on both paths would put the arm's copies inside a loop.
        let outer = self.regions.last();
        at!(here()=> {
            let condition = #condition;
            let arm = __rt::take::<#test_arm, #test_rest, _>(&mut cx, &condition);
            if __rt::Mode::alive(&arm) {
                let (mut cx, goes_on) = (arm, __rt::Mode::alive(&cx));
                #(let mut #changed = #changed;)*
                #region: { #body }
                if !goes_on { break #outer; }
            }
        })
    }

    fn condition(&self, condition: Var, when: bool) -> TokenStream {
        let (name, span) = (self.var(condition), self.span(condition));
        at!(span=> __rt::condition::<#when, _, _>(&cx, &#name))
    }

    pub(super) fn if_else(
        &mut self,
        whole: &Stmt,
        condition: Var,
        then: &[Stmt],
        otherwise: &[Stmt],
    ) -> TokenStream {
        let (when, arm, rest) = match (ends_in_exit(then), ends_in_exit(otherwise)) {
            (false, true) => (false, otherwise, then),
            (false, false) if then.is_empty() => (false, otherwise, then),
            _ => (true, then, otherwise),
        };
        if ends_in_exit(arm) {
            let (fork, rest) = (self.fork(condition, when, arm, true), self.block(rest));
            return at!(here()=> #fork { #rest });
        }
        let test_rest = !is_short(rest, &self.function.vars);
        self.join(whole, None, |this| {
            let (region, body) = this.region(|this| {
                let (fork, rest) = (this.fork(condition, when, arm, test_rest), this.arriving(rest));
                at!(here()=> #fork #rest)
            });
            at!(here()=> #region: { #body })
        })
    }

    pub(super) fn labelled(&mut self, whole: &Stmt, label: Label, block: &[Stmt]) -> TokenStream {
        self.join(whole, Some(label), |this| {
            let (region, body) = this.region(|this| this.arriving(block));
            at!(here()=> #region: { #body })
        })
    }

    pub(super) fn repeated(
        &mut self,
        whole: &Stmt,
        label: Label,
        range: Option<Var>,
        block: &[Stmt],
    ) -> TokenStream {
        let carried = self.changed(&Uses::of(block, &self.function.vars));
        let trips = match range.map(|range| self.var(range)) {
            Some(range) => at!(range.span()=> __rt::expect_trips(&mut cx, &#range);),
            None => at!(here()=> __rt::Mode::repeat(&mut cx, ::core::option::Option::None);),
        };
        self.join(whole, Some(label), |this| {
            this.loops += 1;
            let (region, body) = this.region(|this| this.block(block));
            this.loops -= 1;
            let body = at!(here()=> #body #(__rt::carry_on(&cx, &mut #carried);)*);
            let passes = match this.function.unrolled.get(&label).filter(|_| !has_parallel(block)) {
                Some(count) => at!(here()=>
                    let unrolls = __rt::unrolls(&cx);
                    let mut pass = __rt::passes::pass(#[cfg_attr(not(debug_assertions), inline(always))] || {
                        #region: { #body return __rt::repeats(&mut cx); }
                        false
                    });
                    __rt::unroll!(#count, pass, unrolls);
                ),
                None => at!(here()=> #region: loop { #body if !__rt::repeats(&mut cx) { break; } }),
            };
            at!(here()=> #trips #(__rt::carry(&cx, &mut #carried);)* #passes)
        })
    }

    pub(super) fn short_circuit(&mut self, or: bool, left: Var, block: &[Stmt], right: Var) -> TokenStream {
        let (test, condition) = (!is_short(block, &self.function.vars), self.condition(left, !or));
        let (body, left, right) = (self.block(block), self.var(left), self.var(right));
        let combine = if or { at!(right.span()=> bitor) } else { at!(right.span()=> bitand) };
        at!(right.span()=> {
            let arm = __rt::take::<#test, false, _>(&mut { cx }, &#condition);
            let right = if __rt::Mode::alive(&arm) {
                let mut cx = arm;
                #body
                __rt::condition::<true, _, _>(&cx, &#right)
            } else {
                __rt::condition::<true, _, _>(&cx, &#left)
            };
            __rt::#combine(&cx, "", &#left, &right)
        })
    }
}
