//! What a loop such as `for j in grid.near(p, r)` runs over.

use crate::func;
use crate::launch::Fields;
use crate::value::Element;

/// A question about a struct of fields, whose answers a sequential `for` can run over.
///
/// If a `#[func]` method of an `Args` struct returns a `Search`, then `for item in source.method(..) { body }` in a
/// kernel or a `#[func]` means this, except that `break` leaves both loops:
///
/// ```text
/// let query = source.method(..);
/// for number in 0..query.groups(&source) {
///     let (group, length) = query.group(&source, number);
///     for position in 0..length {
///         if let Some(item) = query.candidate(&source, group, position) { body }
///     }
/// }
/// ```
///
/// Unlike an iterator it has no state, so lanes stay in step and an adjoint runs it backward without storing anything.
///
/// ```
/// use fieldloom::prelude::*;
/// use fieldloom::spatial::Search;
///
/// /// The edges from node `i` lead to `targets[starts[i]..starts[i + 1]]`.
/// #[derive(Args)]
/// struct Graph {
///     starts: Field<i32, 1>,
///     targets: Field<i32, 1>,
/// }
///
/// #[derive(Clone, Copy, Element)]
/// struct Edges(i32);
///
/// #[func]
/// impl Graph {
///     fn edges(&self, node: i32) -> Edges {
///         Edges(node)
///     }
/// }
///
/// #[func]
/// impl Search for Edges {
///     type Source = Graph;
///     type Group = i32;
///     type Item = i32;
///
///     fn groups(&self, _: &Graph) -> i32 {
///         1
///     }
///
///     fn group(&self, graph: &Graph, _: i32) -> (i32, i32) {
///         (graph.starts[self.0], graph.starts[self.0 + 1] - graph.starts[self.0])
///     }
///
///     fn candidate(&self, graph: &Graph, start: i32, position: i32) -> Option<i32> {
///         Some(graph.targets[start + position])
///     }
/// }
///
/// #[func]
/// fn sum_of_targets(graph: &Graph, node: i32) -> i32 {
///     let mut sum = 0;
///     for target in graph.edges(node) {
///         sum += target;
///     }
///     sum
/// }
///
/// let starts = Field::from_vec([4], vec![0, 1, 3, 3])?;
/// let graph = Graph { starts, targets: Field::from_vec([3], vec![1, 1, 2])? };
/// assert_eq!(sum_of_targets(&graph, 1), 3);
/// # Ok::<(), fieldloom::Error>(())
/// ```
#[func]
#[diagnostic::on_unimplemented(
    message = "a loop cannot run over `{Self}`",
    note = "a loop runs over the result of your own method only if that implements `fieldloom::spatial::Search`"
)]
pub trait Search: Element {
    /// The struct that is searched.
    type Source: Fields;
    /// What the candidates of one group share, such as where they start.
    type Group: Element;
    /// What the loop's pattern binds.
    type Item: Element;

    /// Returns the number of groups of candidates.
    fn groups(&self, source: &Self::Source) -> i32;

    /// Returns one group, and the number of candidates in it.
    fn group(&self, source: &Self::Source, number: i32) -> (Self::Group, i32);

    /// Returns one candidate of a group, or `None` if the loop is to pass over it.
    fn candidate(&self, source: &Self::Source, group: Self::Group, position: i32) -> Option<Self::Item>;
}
