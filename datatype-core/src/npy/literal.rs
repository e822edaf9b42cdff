//! Python literals, as a header holds them.
//!
//! `py_literal` recurses, and backtracks in time that doubles with each level of nesting. So it
//! is given one pair of brackets at a time, innermost first, with `[]` in place of those inside.

use std::fmt::Write;
use std::mem::replace;

use py_literal::Value;

/// Python's own parser stops at 200.
pub(super) const DEEPEST_BRACKETS: usize = 100;

/// No number in a header is longer, and reading a long one takes quadratic time.
const LONGEST_WORD: usize = 40;

/// The text of one pair of brackets, and the values of the pairs directly inside it.
#[derive(Default)]
struct Group {
    text: String,
    inner: Vec<Value>,
}

pub(super) fn parse(text: &str) -> Result<Value, String> {
    let (mut group, mut enclosing) = (Group::default(), Vec::new());
    let (mut characters, mut word) = (text.chars(), 0);
    while let Some(character) = characters.next() {
        word = if character.is_alphanumeric() || character == '_' { word + 1 } else { 0 };
        match character {
            _ if word > LONGEST_WORD => {
                return Err(format!("has a number or word of over {LONGEST_WORD} characters"));
            }
            '\'' | '"' => copy_string(character, &mut characters, &mut group.text)?,
            '(' | '[' | '{' if enclosing.len() == DEEPEST_BRACKETS => {
                return Err(format!("nests brackets more than {DEEPEST_BRACKETS} deep"));
            }
            '(' | '[' | '{' => {
                let opened = Group { text: character.into(), inner: Vec::new() };
                enclosing.push(replace(&mut group, opened));
            }
            ')' | ']' | '}' => {
                group.text.push(character);
                let value = replace(&mut group, enclosing.pop().ok_or_else(no_literal)?).parse()?;
                group.text.push_str("[]");
                group.inner.push(value);
            }
            // Python 2 wrote some integers as `3L`.
            'L' if group.text.ends_with(|last: char| last.is_ascii_digit()) => {}
            '\n' | '\r' => group.text.push(' '),
            _ => group.text.push(character),
        }
    }
    if enclosing.is_empty() { group.parse_outermost() } else { Err(no_literal()) }
}

fn copy_string(
    quote: char,
    characters: &mut impl Iterator<Item = char>,
    text: &mut String,
) -> Result<(), String> {
    text.push(quote);
    let mut escaped = false;
    for character in characters {
        text.push(character);
        match character {
            // `\N{..}` may hold quotes, which would hide brackets from the caller.
            'N' if escaped => break,
            _ if character == quote && !escaped => return Ok(()),
            _ => escaped = character == '\\' && !escaped,
        }
    }
    Err(no_literal())
}

impl Group {
    fn parse(self) -> Result<Value, String> {
        let mut value = self.text.parse().map_err(|_| no_literal())?;
        let parts: Vec<&mut Value> = match &mut value {
            Value::Tuple(parts) | Value::List(parts) | Value::Set(parts) => {
                parts.iter_mut().collect()
            }
            Value::Dict(pairs) => pairs.iter_mut().flat_map(|(key, value)| [key, value]).collect(),
            _ => Vec::new(),
        };
        let places = parts.into_iter().filter(|part| part.is_list());
        places.zip(self.inner).for_each(|(place, inner)| *place = inner);
        Ok(value)
    }

    fn parse_outermost(mut self) -> Result<Value, String> {
        self.inner.pop().filter(|_| self.text.trim() == "[]").ok_or_else(no_literal)
    }
}

fn no_literal() -> String {
    "is not a well-formed Python literal".to_owned()
}

/// `text` as a string literal, which nothing in it can end.
pub(super) fn string(text: &str) -> String {
    let mut literal = String::from('\'');
    for character in text.chars() {
        match character {
            '\'' | '\\' => literal.extend(['\\', character]),
            _ if character.is_control() => _ = write!(literal, "\\x{:02x}", character as u32),
            _ => literal.push(character),
        }
    }
    literal + "'"
}

pub(super) fn tuple(numbers: &[usize]) -> String {
    let numbers: Vec<_> = numbers.iter().map(usize::to_string).collect();
    format!("({}{})", numbers.join(", "), if numbers.len() == 1 { "," } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_give_what_one_parse_would() {
        let text = r#"{'a': [('b]', [], (1, 2)), ("c'(", {(3,): [[4], 5]})], 'd\'[': ()}"#;
        assert_eq!(parse(text), Ok(text.parse().unwrap()));
    }

    #[test]
    fn deep_nesting_is_parsed_or_refused_without_backtracking() {
        let nested = |depth, core| format!("{}{core}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(parse(&nested(DEEPEST_BRACKETS, "1")).is_ok());
        assert_eq!(parse(&nested(DEEPEST_BRACKETS, "?")), Err(no_literal()));
        assert!(parse(&nested(100_000, "1")).unwrap_err().contains("100 deep"));
        let hidden = format!(r#"['\N{{'"}}', {}"]"#, "[".repeat(100_000));
        assert_eq!(parse(&hidden), Err(no_literal()));
    }

    #[test]
    fn any_name_stays_a_string() {
        for name in ["a'), ('b", "\\", "\\N{x}", "\0\n\u{85}", "größe 温度"] {
            let parsed = parse(&format!("[{}]", string(name)));
            assert_eq!(parsed, Ok(Value::List(vec![Value::String(name.to_owned())])));
        }
    }
}
