//! Programs with one mistake each, and the error that a user sees for it.
//!
//! After changing a message, `TRYBUILD=overwrite cargo test --test ui` rewrites the `.stderr` files.

#[test]
fn mistakes_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
