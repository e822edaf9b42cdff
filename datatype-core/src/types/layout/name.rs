//! Type names as a person would write them.

pub(crate) fn short_name_of<T: ?Sized>() -> String {
    short_name(std::any::type_name::<T>())
}

/// `full` without module paths: `a::W<b::P>` becomes `W<P>`.
pub(crate) fn short_name(full: &str) -> String {
    let mut short = String::new();
    // Where the current path starts in `short`, and the same for each enclosing `<`.
    let mut start = 0;
    let mut enclosing = Vec::new();
    for (index, segment) in full.split("::").enumerate() {
        if index > 0 {
            short.truncate(start);
        }
        for character in segment.chars() {
            short.push(character);
            match character {
                '<' => enclosing.push(std::mem::replace(&mut start, short.len())),
                '>' if !short.ends_with("->") => start = enclosing.pop().unwrap_or(start),
                ' ' | '(' | '[' | '&' => start = short.len(),
                _ => {}
            }
        }
    }
    short
}

#[cfg(test)]
mod tests {
    use super::short_name;

    #[test]
    fn paths_are_dropped_at_every_depth() {
        assert_eq!(short_name("a::W<b::c::P, [d::Q; 3]>"), "W<P, [Q; 3]>");
        assert_eq!(short_name("(a::P, fn() -> b::Q)"), "(P, fn() -> Q)");
        assert_eq!(short_name("a::main::{{closure}}::P"), "P");
        assert_eq!(short_name("v::Vec<<a::X as b::T>::f::P>"), "Vec<P>");
    }
}
