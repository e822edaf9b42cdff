//! From a member's name to that of its ZIP entry, and back.
//!
//! They are the same, as in NumPy, unless a zip tool would unpack the entry outside its folder or
//! take it for something else. Such a name is escaped. docs/formats.md states these rules.

use super::entry::Kind;

/// In bytes. Escaped, it still fits in an entry.
pub(crate) const LONGEST_NAME: usize = 16 << 10;

const ARRAY_SUFFIX: &str = ".npy";
/// `%` is escaped first, and restored last.
const ESCAPES: [(&str, &str); 6] =
    [("%", "%25"), ("/", "%2F"), ("\\", "%5C"), (":", "%3A"), (".", "%2E"), ("\0", "%00")];
/// The escaped form of the empty name.
const EMPTY: &str = "%";
/// An error shows this many characters of a name.
const MOST_CHARACTERS_SHOWN: usize = 80;

pub(crate) fn entry_name(name: &str, kind: Kind) -> String {
    let stem = if needs_escaping(name, kind) { escape(name) } else { name.to_owned() };
    stem + suffix(kind)
}

pub(super) fn member_of(entry: &str) -> (String, Kind) {
    let (stem, kind) = match entry.strip_suffix(ARRAY_SUFFIX) {
        Some(stem) => (stem, Kind::Array),
        None => (entry, Kind::Text),
    };
    let name = unescape(stem).filter(|name| needs_escaping(name, kind));
    (name.unwrap_or_else(|| stem.to_owned()), kind)
}

/// A name as an error quotes it.
pub(crate) fn shown(name: &str) -> String {
    let start = String::from_iter(name.chars().take(MOST_CHARACTERS_SHOWN));
    format!("`{}{}`", start.escape_debug(), if start.len() < name.len() { "..." } else { "" })
}

fn suffix(kind: Kind) -> &'static str {
    if kind == Kind::Array { ARRAY_SUFFIX } else { "" }
}

/// A name that looks like an escaped one would be restored on reading, so it is escaped too.
fn needs_escaping(name: &str, kind: Kind) -> bool {
    is_more_than_a_name(name, kind) || unescape(name).is_some()
}

fn is_more_than_a_name(name: &str, kind: Kind) -> bool {
    let entry = name.to_owned() + suffix(kind);
    let has_drive = matches!(entry.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    has_drive
        || entry.contains('\0')
        || entry.split(['/', '\\']).any(|part| matches!(part, "" | "." | ".."))
        || (kind == Kind::Text && entry.ends_with(ARRAY_SUFFIX))
}

fn escape(name: &str) -> String {
    if name.is_empty() {
        return EMPTY.to_owned();
    }
    ESCAPES.iter().fold(name.to_owned(), |text, (plain, escaped)| text.replace(plain, escaped))
}

/// The other name that `escape` turns into `text`, if there is one.
fn unescape(text: &str) -> Option<String> {
    if text == EMPTY {
        return Some(String::new());
    }
    let restore = |text: String, (plain, escaped): &(&str, &str)| text.replace(escaped, plain);
    let name = ESCAPES.iter().rfold(text.to_owned(), restore);
    (name != text && escape(&name) == text).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_comes_back_and_no_entry_leaves_its_folder() {
        let parts = ["a", ".", "..", "/", "\\", ":", "%", "2F", "2E", "25", ".npy", "\0", "é"];
        let mut rng = fastrand::Rng::with_seed(25);
        for _ in 0..if cfg!(miri) { 20 } else { 20_000 } {
            let name = String::from_iter((0..rng.usize(..6)).map(|_| rng.choice(parts).unwrap()));
            for kind in [Kind::Array, Kind::Text] {
                let entry = entry_name(&name, kind);
                assert_eq!(member_of(&entry), (name.clone(), kind), "{entry:?}");
                assert!(entry.split(['/', '\\']).all(|part| !matches!(part, "" | "..")));
            }
        }
    }
}
