//! One text in two dialects. `«a¦b»` reads `a` in the kernel, and `b` in its oracle.

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Kernel,
    Oracle,
}

pub fn render(text: &str, dialect: Dialect) -> String {
    let mut inside = None;
    let keep = |c: &char| {
        match c {
            '«' => inside = Some(Dialect::Kernel),
            '¦' => inside = Some(Dialect::Oracle),
            '»' => inside = None,
            _ => return inside.is_none_or(|inside| inside == dialect),
        }
        false
    };
    text.chars().filter(keep).collect()
}

/// For parts that come in another order, or that hold choices themselves.
pub fn either(kernel: &str, oracle: &str) -> String {
    format!("«{}¦{}»", render(kernel, Dialect::Kernel), render(oracle, Dialect::Oracle))
}

/// An operator in the kernel, which is a method in the oracle.
pub fn binary(left: &str, (operator, method): (&str, &str), right: &str) -> String {
    format!("«(¦»{left}« {operator} ¦.{method}(»{right})")
}

/// `place += value` and its kin. Both dialects work out the value first.
pub fn update(place: &str, operator: &str, method: &str, value: &str) -> String {
    either(&format!("{place} {operator} {value};\n"), &plain_update(place, method, value))
}

/// `method` ends in the opening parenthesis or a comma.
pub fn plain_update(place: &str, method: &str, value: &str) -> String {
    format!("{{ let value = {value}; {place}.{method}value); }}\n")
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}
