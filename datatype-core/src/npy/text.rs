//! Reads a member as text, on one rank.

use std::fs::File;
use std::io::{self, ErrorKind};

use super::archive::{Contents, Entry, LONGEST_TEXT};
use super::dtype::Base;
use super::header::{self, Header};
use super::invalid::invalid_data;
use super::literal;

pub(super) fn read_text(file: &File, entry: &Entry) -> io::Result<String> {
    if entry.len > LONGEST_TEXT as u64 {
        let reason =
            format!("it has {} bytes, and the limit for text is {LONGEST_TEXT}", entry.len);
        return Err(io::Error::new(ErrorKind::FileTooLarge, reason));
    }
    let mut bytes = vec![0; entry.len as usize];
    let mut contents = Contents::of_member(file, entry);
    contents.read(0, entry.start, &mut bytes)?;
    entry.check(&[contents.into_checksum()?])?;
    // No UTF-8 begins as an array does.
    if bytes.starts_with(header::MAGIC) { numpy_string(&bytes) } else { utf8(bytes) }
}

/// The string of a `.npy` file that holds just one, as `numpy.savez(path, note="text")` makes.
fn numpy_string(file: &[u8]) -> io::Result<String> {
    let (text, data_start) = Header::read_text(file, file.len() as u64)?;
    let data = &file[data_start as usize..];
    let header = Header::parse(&text, data.len() as u64).map_err(invalid_data)?;
    let data = &data[..header.data_len() as usize];
    let is_single = header.shape().iter().all(|&len| len == 1);
    let string = match &header.dtype().base {
        Base::Plain { code, .. } if is_single && code.starts_with('S') => utf8(data.to_vec())?,
        Base::Plain { code, big_endian } if is_single && code.starts_with('U') => {
            let number = if *big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
            let characters = data.as_chunks().0.iter().map(|&it| char::from_u32(number(it)));
            let string = characters.collect::<Option<String>>();
            string.ok_or_else(|| invalid_data("it has a character that is not Unicode"))?
        }
        _ => {
            return Err(invalid_data(format!(
                "it is not text, but an array of {} with the shape {}; read it with `value`, \
                 `array` or `list`",
                header.dtype(),
                literal::tuple(header.shape())
            )));
        }
    };
    Ok(string.trim_end_matches('\0').to_owned())
}

fn utf8(bytes: Vec<u8>) -> io::Result<String> {
    String::from_utf8(bytes).map_err(|error| invalid_data(format!("it is not UTF-8 text: {error}")))
}
