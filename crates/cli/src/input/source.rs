//! The bytes of a file or of standard input, and what kind of file they are.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, anyhow, bail, ensure};
use image::ImageFormat;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Text,
    Npy,
    Picture,
}

impl Kind {
    /// That of a file that starts with these `bytes`.
    fn of(bytes: &[u8]) -> Self {
        match image::guess_format(bytes) {
            Ok(ImageFormat::Png | ImageFormat::Jpeg) => Self::Picture,
            _ if bytes.starts_with(b"\x93NUMPY") => Self::Npy,
            _ => Self::Text,
        }
    }
}

pub(crate) struct Source {
    /// What messages call it.
    pub(crate) name: String,
    pub(super) bytes: Vec<u8>,
    pub(crate) kind: Kind,
}

impl Source {
    /// Reads `path`, or standard input if that is `-`.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let name = name_of(path);
        let bytes = read(path).with_context(|| name.clone())?;
        let source = Self::of(name, bytes);
        let is_misnamed = has_extension(path, "npy") && source.kind != Kind::Npy;
        ensure!(!is_misnamed, "{}: it is not a .npy file", source.name);
        Ok(source)
    }

    pub(super) fn of(name: String, bytes: Vec<u8>) -> Self {
        Self { name, kind: Kind::of(&bytes), bytes }
    }

    /// Runs `read` on this file, and names it in any error.
    pub(crate) fn named<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        read().with_context(|| self.name.clone())
    }

    /// The text, with each line ended by LF or CRLF.
    pub(crate) fn text(&self) -> Result<Cow<'_, str>> {
        let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&self.bytes);
        ensure!(
            !text.contains('\0'),
            "it is not text; save it as UTF-8, or as .npy if it is an array"
        );
        if is_garbled {
            let line = text.lines().take_while(|line| !line.contains('\u{fffd}')).count() + 1;
            bail!("line {line} is not UTF-8; save the file in that encoding");
        }
        let has_bare_return =
            text.match_indices('\r').any(|(at, _)| !text[at..].starts_with("\r\n"));
        Ok(if has_bare_return {
            text.replace("\r\n", "\n").replace('\r', "\n").into()
        } else {
            text
        })
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    static IS_INPUT_READ: AtomicBool = AtomicBool::new(false);

    if !is_standard_input(path) {
        check_room("the file", path.metadata()?.len().into(), "use a part of it")?;
        return Ok(std::fs::read(path)?);
    }
    ensure!(!IS_INPUT_READ.swap(true, Ordering::Relaxed), "it can stand for only one file");
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn is_standard_input(path: &Path) -> bool {
    path == "-"
}

pub(crate) fn name_of(path: &Path) -> String {
    if is_standard_input(path) { "standard input".to_owned() } else { path.display().to_string() }
}

/// Whether `path` ends in this `extension`, whatever the letter case.
pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// Fails unless the system would grant `bytes` for `what`. A failed allocation would end the process.
pub(crate) fn check_room(what: &'static str, bytes: u128, remedy: &str) -> Result<()> {
    reserve::<u8>(what, bytes, remedy).map(drop)
}

/// An empty vector with room for `count` items, or an error where the system would not grant it.
pub(super) fn reserve<T>(what: &'static str, count: u128, remedy: &str) -> Result<Vec<T>> {
    let room = sinkbridge::kernels::Error::reserve(what, count);
    room.map_err(|error| anyhow!("{error} within the limit of memory; {remedy}"))
}
