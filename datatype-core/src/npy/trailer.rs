//! The end of a file, where NumPy does not look: the names of variants, and the marks of matrices.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};

use py_literal::Value;

use super::dtype::{Base, Dtype, Meaning};
use super::invalid::invalid_data;
use super::literal;
use crate::base::error::{ArgumentKind, Result};

const MAGIC: &[u8] = b"\x93MPIDT";
/// Version 1 of the checkpoint format had no trailer.
const VERSION: [u8; 2] = [2, 0];
/// The magic bytes, the version, and the length of the text.
const PREFIX_LEN: usize = MAGIC.len() + VERSION.len() + size_of::<u32>();
const ALIGNMENT: usize = 64;
const LONGEST_TEXT: usize = 4 << 20;

/// The names of the fields that lead from an element to one of its parts.
type FieldPath = Vec<String>;

/// The Python literal that says what `dtype` means, unless it has no enum and no matrix.
pub(super) fn text(dtype: &Dtype) -> Option<String> {
    let mut enums = Vec::new();
    let mut matrices = Vec::new();
    each_part(dtype, &mut Vec::new(), &mut |path, meaning| {
        let path = || Vec::from_iter(path.iter().map(|name| literal::string(name))).join(", ");
        if let Some(variants) = &meaning.variants {
            let entry = |(tag, name): (_, &String)| format!("{tag}: {}", literal::string(name));
            let entries = Vec::from_iter(variants.iter().map(entry));
            enums.push(format!("([{}], {{{}}})", path(), entries.join(", ")));
        }
        matrices.extend(meaning.matrices.iter().map(|after| format!("([{}], {after})", path())));
    });
    (!enums.is_empty() || !matrices.is_empty()).then(|| {
        format!("{{'enums': [{}], 'matrices': [{}]}}", enums.join(", "), matrices.join(", "))
    })
}

fn each_part<'a>(
    dtype: &'a Dtype,
    path: &mut Vec<&'a str>,
    visit: &mut impl FnMut(&[&str], &Meaning),
) {
    visit(path, &dtype.meaning);
    for field in dtype.fields() {
        path.push(field.name());
        each_part(field.dtype(), path, visit);
        path.pop();
    }
}

/// Everything after the last element.
pub(super) fn to_bytes(dtype: &Dtype) -> Result<Vec<u8>> {
    let Some(text) = text(dtype) else { return Ok(Vec::new()) };
    let len = (PREFIX_LEN + text.len() + 1).next_multiple_of(ALIGNMENT) - PREFIX_LEN;
    if len > LONGEST_TEXT {
        return Err(ArgumentKind::TooLarge.error(format!(
            "the names of the type's variants are past the limit of {LONGEST_TEXT} bytes for a \
             .npy file; store its parts"
        )));
    }
    let spaces = " ".repeat(len - text.len() - 1);
    let length = (len as u32).to_le_bytes();
    Ok([MAGIC, &VERSION, &length, text.as_bytes(), spaces.as_bytes(), b"\n"].concat())
}

/// The text of the trailer among the `rest` of a file, which has `available` bytes. `None` if
/// something else is there, such as a second array.
pub(super) fn read_text(mut rest: impl Read, available: u64) -> io::Result<Option<String>> {
    let mut prefix = vec![0; available.min(PREFIX_LEN as u64) as usize];
    rest.read_exact(&mut prefix)?;
    if prefix.is_empty() || !MAGIC.starts_with(&prefix[..prefix.len().min(MAGIC.len())]) {
        return Ok(None);
    }
    let cut = || invalid_data("it is cut short in the trailer that follows its elements");
    let Some(&[major, minor, a, b, c, d]) = prefix.get(MAGIC.len()..) else { return Err(cut()) };
    if [major, minor] != VERSION {
        return Err(invalid_data(format!(
            "its trailer has version {major}.{minor}; a later release of mpi-datatype may read it"
        )));
    }
    let len = u32::from_le_bytes([a, b, c, d]);
    if u64::from(len) > available - PREFIX_LEN as u64 {
        return Err(cut());
    }
    if len as usize > LONGEST_TEXT {
        return Err(invalid_data(format!("its trailer is longer than {LONGEST_TEXT} bytes")));
    }
    let mut bytes = vec![0; len as usize];
    rest.read_exact(&mut bytes)?;
    String::from_utf8(bytes).map(Some).map_err(|_| invalid_data("its trailer is not UTF-8"))
}

/// Gives each part of `dtype` the meaning that `text` says. The error completes "its trailer".
pub(super) fn apply(text: &str, dtype: &mut Dtype) -> Result<(), String> {
    let mut meanings = parse(&literal::parse(text)?)
        .ok_or("does not list `enums` and `matrices` as the format prescribes")?;
    assign(dtype, &mut Vec::new(), &mut meanings);
    match meanings.keys().min() {
        None => Ok(()),
        Some(path) => {
            Err(format!("names a field `{}`, which it lacks", path.join(".").escape_debug()))
        }
    }
}

fn assign(dtype: &mut Dtype, path: &mut FieldPath, meanings: &mut HashMap<FieldPath, Meaning>) {
    dtype.meaning = meanings.remove(path).unwrap_or_default();
    let Base::Record(fields) = &mut dtype.base else { return };
    for field in fields {
        path.push(field.name.clone());
        assign(&mut field.dtype, path, meanings);
        path.pop();
    }
}

fn parse(dict: &Value) -> Option<HashMap<FieldPath, Meaning>> {
    let mut meanings = HashMap::<FieldPath, Meaning>::new();
    for (path, names) in entries(dict, "enums")? {
        let mut variants = BTreeMap::new();
        for (tag, name) in names.as_dict()? {
            let tag = i128::try_from(tag.as_integer()?).ok()?;
            if variants.insert(tag, name.as_string()?.clone()).is_some() {
                return None;
            }
        }
        meanings.entry(path).or_default().variants = Some(variants);
    }
    for (path, after) in entries(dict, "matrices")? {
        let after = usize::try_from(after.as_integer()?).ok()?;
        meanings.entry(path).or_default().matrices.push(after);
    }
    Some(meanings)
}

/// The list of `(path, value)` under `key`.
fn entries<'a>(dict: &'a Value, key: &str) -> Option<Vec<(FieldPath, &'a Value)>> {
    let is_wanted = |name: &Value| name.as_string().is_some_and(|name| name == key);
    let (_, list) = dict.as_dict()?.iter().rfind(|(name, _)| is_wanted(name))?;
    let entry = |entry: &'a Value| {
        let [path, value] = entry.as_tuple()?.as_slice() else { return None };
        let names = path.as_list()?.iter().map(|name| name.as_string().cloned());
        Some((names.collect::<Option<_>>()?, value))
    };
    list.as_list()?.iter().map(entry).collect()
}
