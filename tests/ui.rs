//! Programs with one mistake each, and the error that a user sees for it.
//!
//! After changing a message, `TRYBUILD=overwrite cargo test --test ui` rewrites the `.stderr` files.

use std::fs;

#[test]
fn mistakes_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

#[test]
fn each_mistake_gives_one_error_in_the_users_own_code() {
    let paths = fs::read_dir("tests/ui").unwrap().map(|entry| entry.unwrap().path());
    for program in paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs")) {
        let (name, report) =
            (program.file_name().unwrap().to_str().unwrap(), program.with_extension("stderr"));
        let report = fs::read_to_string(report).unwrap();
        let headlines: Vec<_> =
            report.lines().filter(|line| line.starts_with("error") || line.starts_with("warning")).collect();
        assert!(matches!(headlines[..], [only] if only.starts_with("error")), "{name} gives {headlines:#?}");

        // An error in generated code that has no better place falls on the attribute.
        let place = report.lines().nth(1).and_then(|line| line.split_once(&format!("{name}:")));
        let line: usize = place.expect(name).1.split(':').next().unwrap().parse().unwrap();
        let source = fs::read_to_string(&program).unwrap();
        let line = source.lines().nth(line - 1).unwrap().trim();
        let on_attribute = ["#[kernel]", "#[func]"].contains(&line) || line.starts_with("#[derive");
        assert!(!on_attribute || headlines[0].contains(line), "{name} points at `{line}`");
    }
}
