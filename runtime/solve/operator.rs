//! The user's closures, and what is checked each time that one is called.

use crate::error::Error;
use crate::field::Field;
use crate::value::Element;

const UNTRACKED: &str = "tracked data reaches `ConjugateGradient`, which has no derivative; solve inside `no_grad` to \
    make the solution a constant, or differentiate it by a second solve, as the guide's page on solvers shows";

/// What an operator may return.
#[diagnostic::on_unimplemented(
    message = "a solver's closure cannot return `{Self}`",
    note = "write the product to the second argument, and return `()` or `Result<(), fieldloom::Error>`"
)]
pub trait Outcome {
    fn into_result(self) -> Result<(), Error>;
}

impl Outcome for () {
    fn into_result(self) -> Result<(), Error> {
        Ok(())
    }
}

impl Outcome for Result<(), Error> {
    fn into_result(self) -> Self {
        self
    }
}

type Closure<'a, T, const N: usize> = dyn FnMut(&Field<T, N>, &mut Field<T, N>) -> Result<(), Error> + 'a;

pub(super) struct Operator<'a, T, const N: usize> {
    /// What errors call its output.
    output: &'static str,
    closure: Box<Closure<'a, T, N>>,
}

impl<'a, T: Element, const N: usize> Operator<'a, T, N> {
    pub fn new<R: Outcome>(
        output: &'static str,
        mut closure: impl FnMut(&Field<T, N>, &mut Field<T, N>) -> R + 'a,
    ) -> Self {
        Operator { output, closure: Box::new(move |input, out| closure(input, out).into_result()) }
    }

    #[track_caller]
    pub fn apply(&mut self, input: &Field<T, N>, out: &mut Field<T, N>) -> Result<(), Error> {
        (self.closure)(input, out)?;
        // The closure may have put another field in its place.
        admit(out, self.output, input)
    }
}

/// Checks that a field has the cells that `like` has, and that no derivative is expected to pass through it.
#[track_caller]
pub(super) fn admit<T: Element, const N: usize>(
    field: &Field<T, N>,
    what: &str,
    like: &Field<T, N>,
) -> Result<(), Error> {
    field.check_entire("ConjugateGradient")?;
    if field.shape() != like.shape() {
        return Err(Error::ShapeMismatch { expected: like.shape().to_vec(), found: field.shape().to_vec() });
    }
    let reason = if field.offset() != like.offset() {
        let (own, wanted) = (field.offset(), like.offset());
        format!("{what} starts at {own:?}, but the right side at {wanted:?}; build both with the same offset")
    } else if field.device().gpu() != like.device().gpu() {
        let (own, wanted) = (field.device(), like.device());
        format!("{what} is on {own}, but the right side on {wanted}; move one of them with `to`")
    } else {
        field.end_derivatives(UNTRACKED);
        return Ok(());
    };
    Err(Error::InvalidInput { reason })
}
