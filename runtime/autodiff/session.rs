//! One launch, as the tapes and forward-mode scopes that are open see it.

use crate::field::{Field, Raw};
use crate::launch::{Abilities, Program, Run};
use crate::value::Element;

pub(crate) struct Session {}

impl Session {
    /// Begins a launch. It is `None`, after one relaxed load, if no thread is recording or in forward mode.
    #[inline(always)]
    pub fn start(_: &'static Abilities) -> Option<Box<Session>> {
        None
    }

    /// Gives the next slot to a field that is only read.
    pub fn bind<T: Element, const N: usize>(&mut self, _: &Field<T, N>) {}

    /// Gives the next slot to a field that may be written, and passes its write gate.
    pub fn bind_mut<'a, T: Element, const N: usize>(&mut self, field: &'a mut Field<T, N>) -> Raw<'a, N> {
        field.raw_mut()
    }

    /// Calls `launch` exactly once: with `None` for an ordinary run, or else with values at the addresses that
    /// were bound. `program` gives the launch in a form that can be kept, if the kernel has `grad` or `dual`.
    #[track_caller]
    pub fn launch(
        self: Box<Self>,
        _returns_floats: bool,
        _program: &dyn Fn() -> Option<Box<dyn Program>>,
        launch: &mut dyn FnMut(Option<&Run>),
    ) {
        launch(None);
    }
}
