//! Dots, lines and triangles. What lies outside the picture is cut off, and what is not finite is not drawn.

use super::Picture;
use crate::math::dvec2;
use crate::value::{DVec2, Vec2};

impl Picture {
    /// Draws a disc with a soft edge.
    pub fn dot(&mut self, center: Vec2, radius: f32, color: [u8; 3]) {
        self.line(center, center, 2.0 * radius, color);
    }

    /// Draws a line with round ends and soft edges.
    pub fn line(&mut self, from: Vec2, to: Vec2, width: f32, color: [u8; 3]) {
        let ([a, b], reach) = ([from, to].map(|end| self.in_pixels(end)), f64::from(width) / 2.0 + 0.5);
        let (dx, dy) = (b.x - a.x, b.y - a.y);
        let squared = (dx * dx + dy * dy).max(f64::MIN_POSITIVE);
        self.paint(&[a, b], reach, color, |x, y| {
            let t = (((x - a.x) * dx + (y - a.y) * dy) / squared).clamp(0.0, 1.0);
            reach - ((x - a.x - t * dx).powi(2) + (y - a.y - t * dy).powi(2)).sqrt()
        });
    }

    /// Fills a triangle. Its edges are hard, so the triangles of a mesh leave no seams.
    pub fn triangle(&mut self, corners: [Vec2; 3], color: [u8; 3]) {
        let [a, b, c] = corners.map(|corner| self.in_pixels(corner));
        self.paint(&[a, b, c], 0.0, color, |x, y| {
            // Swapping an edge's ends negates this exactly, so a pixel lies on one side of it or on both.
            let side = |p: DVec2, q: DVec2| (p.x - x) * (q.y - y) - (p.y - y) * (q.x - x);
            let sides = [side(a, b), side(b, c), side(c, a)];
            f64::from(sides.iter().all(|&side| side >= 0.0) != sides.iter().all(|&side| side <= 0.0))
        });
    }

    /// From the top left corner, rightwards and downwards.
    fn in_pixels(&self, point: Vec2) -> DVec2 {
        dvec2(f64::from(point.x) * self.width as f64, (1.0 - f64::from(point.y)) * self.height as f64)
    }

    /// Blends `color` into the pixels within `margin` of the box around `points`, by the cover at their centres.
    fn paint(&mut self, points: &[DVec2], margin: f64, color: [u8; 3], cover: impl Fn(f64, f64) -> f64) {
        if !(margin.is_finite() && points.iter().all(|point| point.x.is_finite() && point.y.is_finite())) {
            return;
        }
        let [columns, rows] = [(0, self.width), (1, self.height)].map(|(axis, len)| {
            let along = points.iter().map(|point| point[axis]);
            let (low, high) = (along.clone().fold(f64::MAX, f64::min), along.fold(f64::MIN, f64::max));
            (low - margin) as usize..((high + margin + 1.0) as usize).min(len)
        });
        for row in rows {
            for column in columns.clone() {
                let share = cover(column as f64 + 0.5, row as f64 + 0.5).clamp(0.0, 1.0);
                for (old, new) in self.pixels[row * self.width + column].iter_mut().zip(color) {
                    *old = (f64::from(*old) * (1.0 - share) + f64::from(new) * share + 0.5) as u8;
                }
            }
        }
    }
}
