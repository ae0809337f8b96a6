//! Choosing and interpolating between values.

use crate::func;
use crate::value::{Element, Real};

/// Returns `on` if `condition` holds, and otherwise `off`. Unlike `if`, it works out both.
#[func]
pub fn select<T: Element>(condition: bool, on: T, off: T) -> T {
    if condition { on } else { off }
}

/// Goes in a straight line from `a` at `t = 0` to `b` at `t = 1`, and beyond them outside that range.
#[func]
pub fn lerp<T: Real>(a: T, b: T, t: T) -> T {
    (1 - t) * a + t * b
}

/// Rises smoothly from 0 at `x = low` to 1 at `x = high`, and is level outside that range.
///
/// ```
/// assert_eq!(fieldloom::math::smoothstep(2.0, 4.0, 3.0), 0.5);
/// ```
#[func]
pub fn smoothstep<T: Real>(low: T, high: T, x: T) -> T {
    let t = ((x - low) / (high - low)).clamp(0, 1);
    t * t * (3 - 2 * t)
}
