//! Finds what is near a point or along a ray.
