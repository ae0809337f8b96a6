//! The floats of a field of any element, as one list: all cells of the first float in the element, in storage
//! order, then those of the next.

use super::Field;
use super::form::Leaf;
use super::memory::Old;
use crate::value::{Element, path_to};

impl<T: Element, const N: usize> Field<T, N> {
    fn leaves(&self) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        self.form().for_leaves(|leaf| leaves.push(leaf));
        leaves
    }

    pub(crate) fn floats(&self) -> Vec<f64> {
        self.buffer().floats()
    }

    /// A host write that replaces each float.
    #[track_caller]
    pub(crate) fn set_floats(&mut self, floats: &[f64]) {
        self.write(0..self.len(), Old::Keep, |mut writer| writer.set_floats(floats));
    }

    /// Whether any of the floats is an `f32`.
    pub(crate) fn has_single_precision(&self) -> bool {
        self.leaves().iter().any(|leaf| leaf.is_float && leaf.bytes == 4)
    }

    /// The index of the cell that holds a float of the list, and the path to it within the element.
    pub(crate) fn locate_float(&self, position: usize) -> (Vec<i32>, String) {
        let mut floats = self.leaves().into_iter().filter(|leaf| leaf.is_float);
        let leaf = floats.nth(position / self.len()).expect("the position is in the list");
        let index = self.shape.indices().find(|&index| self.shape.cell(index) == Some(position % self.len()));
        (index.expect("every cell has an index").to_vec(), path_to::<T>(leaf.offset, None))
    }

    /// Gives the enums among some derivatives of this field its variants, without which their floats could not
    /// be read. Only within an enum do several leaves have one path.
    pub(crate) fn lend_variants(&self, derivatives: &mut super::Buffer) {
        let (floats, others): (Vec<Leaf>, Vec<Leaf>) =
            self.leaves().into_iter().partition(|leaf| leaf.is_float);
        if others.is_empty() {
            return;
        }
        let paths: Vec<String> = floats.iter().map(|leaf| path_to::<T>(leaf.offset, None)).collect();
        for leaf in others.into_iter().filter(|leaf| paths.contains(&path_to::<T>(leaf.offset, None))) {
            derivatives.copy_leaf(&self.buffer(), leaf.offset);
        }
    }
}
