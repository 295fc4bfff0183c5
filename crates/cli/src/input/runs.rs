//! Runs of whole lines, of a text in memory or of a file that is never held whole.

use std::fs::{File, Metadata};
use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;

use super::source::{Kind, has_bare_return, has_extension, is_standard_input};

/// A thread takes about so many bytes at a time. In unit tests, short files must have many runs.
const RUN_BYTES: usize = if cfg!(test) { 24 } else { 1 << 16 };
/// No more of a file is held in one buffer, so that endless lines cannot exhaust the memory.
const MOST_BYTES: usize = 1 << 24;

pub(super) const BYTE_ORDER_MARK: &str = "\u{feff}";

pub(super) struct Run {
    /// The number of lines before it.
    pub(super) lines: usize,
    pub(super) bytes: Range<usize>,
}

/// Bytes that any thread can read at any offset.
pub(super) trait Content: Sync {
    fn length(&self) -> usize;

    /// The bytes in `range`, which are put in `buffer` unless they are in memory already.
    fn part<'a>(&'a self, range: Range<usize>, buffer: &'a mut Vec<u8>) -> Option<&'a [u8]>;

    /// That part, if it is text that needs no decoding and no change of its line ends.
    fn text<'a>(&'a self, range: Range<usize>, buffer: &'a mut Vec<u8>) -> Option<&'a str> {
        let bytes = self.part(range, buffer)?;
        (memchr::memchr(0, bytes).is_none() && !has_bare_return(bytes)).then_some(())?;
        str::from_utf8(bytes).ok()
    }

    /// All the runs, in order. Each but the last ends at the last line end in a part of fixed size.
    fn runs(&self) -> Option<Vec<Run>> {
        let survey = |buffer: &mut Vec<u8>, index: usize| {
            let start = index * RUN_BYTES;
            let part = self.part(start..start + RUN_BYTES, buffer)?;
            let end = memchr::memrchr(b'\n', part).map(|at| start + at + 1);
            Some(end.map(|end| (end, memchr::memchr_iter(b'\n', part).count())))
        };
        let parts = (0..self.length().saturating_sub(1) / RUN_BYTES).into_par_iter();
        let ends: Vec<_> = parts.map_init(Vec::new, survey).collect::<Option<_>>()?;
        let (mut runs, mut start, mut lines) = (Vec::new(), 0, 0);
        for (end, count) in ends.into_iter().flatten().chain([(self.length(), 0)]) {
            runs.push(Run { lines, bytes: start..end });
            (start, lines) = (end, lines + count);
        }
        Some(runs)
    }
}

impl Content for str {
    fn length(&self) -> usize {
        self.len()
    }

    fn part<'a>(&'a self, range: Range<usize>, _: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        self.as_bytes().get(range)
    }
}

/// A regular file that seems to hold text, less its byte-order mark.
pub(super) struct TextFile {
    file: File,
    opened: Metadata,
    bytes: Range<usize>,
}

impl TextFile {
    pub(super) fn open(path: &Path) -> Option<Self> {
        // A pipe is not even opened, since its writer would see it close.
        (!is_standard_input(path) && !has_extension(path, "npy") && path.is_file()).then_some(())?;
        let (file, mut first) = (File::open(path).ok()?, [0; 8]);
        let opened = file.metadata().ok()?;
        read_at(&file, &mut first, 0).filter(|()| Kind::of(&first) == Kind::Text)?;
        let mark = BYTE_ORDER_MARK.as_bytes();
        let start = if first.starts_with(mark) { mark.len() } else { 0 };
        Some(Self { bytes: start..opened.len().try_into().ok()?, file, opened })
    }

    /// Whether all that was read since it was opened is of one version.
    pub(super) fn is_unchanged(&self) -> bool {
        let version = |metadata: &Metadata| (metadata.len(), metadata.modified().ok());
        self.file.metadata().is_ok_and(|now| version(&now) == version(&self.opened))
    }
}

impl Content for TextFile {
    fn length(&self) -> usize {
        self.bytes.len()
    }

    fn part<'a>(&'a self, range: Range<usize>, buffer: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        buffer.resize(Some(range.len()).filter(|&length| length <= MOST_BYTES)?, 0);
        read_at(&self.file, buffer, (self.bytes.start + range.start) as u64)?;
        Some(buffer)
    }
}

/// Fills `buffer` from `offset`.
#[cfg(unix)]
fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> Option<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset).ok()
}

/// Elsewhere, files are read whole.
#[cfg(not(unix))]
fn read_at(_: &File, _: &mut [u8], _: u64) -> Option<()> {
    None
}
