//! The text of a file, in short parts that each end with a row. The whole of it is never held.

use std::io::Read;

use anyhow::{Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Source, check_room};

/// A thread takes about this many bytes at a time, which outweighs setting up its reader. In unit
/// tests, short files must have many parts.
const PART_BYTES: usize = if cfg!(test) { 24 } else { 1 << 16 };

/// Whole rows of a file, which can be read without the rest. Each line ends with LF or CRLF.
#[derive(Default)]
pub(super) struct Part {
    pub(super) text: String,
    pub(super) first_line: usize,
}

impl Part {
    fn new(bytes: Vec<u8>, first_line: usize) -> Result<Self> {
        ensure!(!has(&bytes, 0), "it is not text; save it as UTF-8, or as .npy if it is an array");
        let mut text = String::from_utf8(bytes).or_else(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            bail!(
                "line {} is not UTF-8; save the file in that encoding",
                first_line + count(valid, b'\n')
            )
        })?;
        if has_bare_return(text.as_bytes()) {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        Ok(Self { text, first_line })
    }

    /// This part without the lines before `line`.
    pub(super) fn starting_at(mut self, line: usize) -> Self {
        let earlier = self.text.split_inclusive('\n').take(line.saturating_sub(self.first_line));
        self.text.drain(..earlier.map(str::len).sum::<usize>());
        Self { first_line: self.first_line.max(line), ..self }
    }
}

/// Whether some CR has no LF after it. The loop has no early end, so that it is compiled to vector code.
fn has_bare_return(bytes: &[u8]) -> bool {
    let pairs = bytes.iter().zip(bytes.get(1..).unwrap_or_default());
    let is_last = bytes.ends_with(b"\r");
    pairs.fold(is_last, |found, (&byte, &next)| found | (byte == b'\r') & (next != b'\n'))
}

/// One pass over the text of `source`.
pub(super) fn parts(source: &Source) -> Result<impl Iterator<Item = Result<Part>>> {
    let mut reader =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source.reader()?);
    let (mut rest, mut line) = (Vec::new(), 1);
    let mut next = move || {
        let bytes = next_rows(&mut reader, &mut rest)?;
        if bytes.is_empty() {
            return source.check_unchanged().map(|()| None);
        }
        let part = Part::new(bytes, line)?;
        line += count(&part.text, b'\n');
        Ok(Some(part))
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

/// Some whole rows, or none at the end. They begin with the `rest` of the last call, and leave a new one.
fn next_rows(reader: &mut impl Read, rest: &mut Vec<u8>) -> Result<Vec<u8>> {
    let mut bytes = std::mem::take(rest);
    loop {
        // A long row doubles the bytes in each turn, so that searching them all again takes linear time.
        let wanted = PART_BYTES.max(bytes.len());
        check_room("reading it", bytes.len() + wanted, "use a part of it")?;
        bytes.reserve_exact(wanted);
        if reader.take(wanted as u64).read_to_end(&mut bytes)? < wanted {
            return Ok(bytes);
        }
        if let Some(end) = last_end_of_row(&bytes) {
            *rest = bytes.split_off(end + 1);
            return Ok(bytes);
        }
    }
}

/// The place of the last end of a line that is outside quotes.
fn last_end_of_row(bytes: &[u8]) -> Option<usize> {
    // A CR at the very end may be half of a CRLF.
    let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
    let mut is_quoted = count(bytes, b'"') % 2 == 1;
    memchr::memchr3_iter(b'"', b'\n', b'\r', bytes).rfind(|&at| {
        is_quoted ^= bytes[at] == b'"';
        !is_quoted && bytes[at] != b'"'
    })
}

pub(super) fn count(text: impl AsRef<[u8]>, byte: u8) -> usize {
    memchr::memchr_iter(byte, text.as_ref()).count()
}

pub(super) fn has(text: impl AsRef<[u8]>, byte: u8) -> bool {
    memchr::memchr(byte, text.as_ref()).is_some()
}
