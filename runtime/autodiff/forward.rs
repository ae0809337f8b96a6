//! Forward mode, as users see it.

use std::panic::Location;

use super::scope::{Context, Direction, Opened};
use crate::error::Error;

/// Runs `work`, and carries tangents along with the values of the fields that this thread writes.
///
/// It starts from the tangents given to [`Field::set_dual`](crate::Field::set_dual); every other field is
/// constant. [`Field::dual`](crate::Field::dual) returns the results. If a [`Tape`](crate::Tape) is recorded and
/// differentiated inside, `x.grad().dual()` is a Hessian-vector product.
///
/// ```
/// use fieldloom::prelude::*;
///
/// #[kernel(dual)]
/// fn cube(x: &Field<f32, 0>, y: &mut Field<f32, 0>) {
///     y[[]] = x[[]] * x[[]] * x[[]];
/// }
///
/// let (mut x, mut y) = (Field::scalar(2.0f32), Field::scalar(0.0));
/// x.set_dual(&Field::scalar(1.0));
/// forward_mode(|| cube(&x, &mut y))?;
/// assert_eq!((y.get([]), y.dual().get([])), (8.0, 12.0));
/// # Ok::<(), fieldloom::Error>(())
/// ```
///
/// # Errors
///
/// If data with tangents went somewhere that they could not follow. The error says where, and what to do. The
/// values have been computed all the same.
#[track_caller]
pub fn forward_mode<R>(work: impl FnOnce() -> R) -> Result<R, Error> {
    let opened = Opened::new(Direction::Forward, Location::caller());
    let result = super::scope::to_the_end(Context::current().inside(&opened.0, None), work);
    opened.0.status().map(|()| result)
}
