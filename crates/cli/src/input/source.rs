//! A file or standard input, and what kind of file it is.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, ensure};
use image::ImageFormat;
use sinkbridge::kernels::memory;

/// The first so many bytes of a file tell its kind.
const SIGNATURE_BYTES: u64 = 16;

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
    pub(crate) kind: Kind,
    content: Content,
}

pub(super) enum Content {
    /// A regular file is read anew in each pass, so it must keep this time of its last change.
    File(File, SystemTime),
    /// A pipe can be read only once, so its bytes are held.
    Held(Vec<u8>),
}

impl Content {
    fn open(path: &Path) -> Result<Self> {
        static IS_INPUT_READ: AtomicBool = AtomicBool::new(false);

        if is_standard_input(path) {
            ensure!(!IS_INPUT_READ.swap(true, Ordering::Relaxed), "it can stand for only one file");
            return read_to_end(std::io::stdin()).map(Self::Held);
        }
        let file = File::open(path)?;
        Ok(match file.metadata()? {
            facts if facts.is_file() => Self::File(file, facts.modified()?),
            _ => Self::Held(read_to_end(file)?),
        })
    }
}

impl Source {
    /// Opens `path`, or reads standard input if that is `-`.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let opened = Content::open(path).and_then(|content| Self::of(name_of(path), content));
        let source = opened.with_context(|| name_of(path))?;
        let is_misnamed = has_extension(path, "npy") && source.kind != Kind::Npy;
        ensure!(!is_misnamed, "{}: it is not a .npy file", source.name);
        Ok(source)
    }

    pub(super) fn of(name: String, content: Content) -> Result<Self> {
        let source = Self { name, kind: Kind::Text, content };
        let start = read_to_end(source.reader()?.take(SIGNATURE_BYTES))?;
        Ok(Self { kind: Kind::of(&start), ..source })
    }

    /// Runs `read` on this file, and names it in any error.
    pub(crate) fn named<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        read().with_context(|| self.name.clone())
    }

    /// Begins a pass over the bytes. It spoils any other pass that has not ended.
    pub(super) fn reader(&self) -> Result<Box<dyn Read + Send + '_>> {
        Ok(match &self.content {
            Content::Held(bytes) => Box::new(bytes.as_slice()),
            Content::File(file, _) => {
                (&*file).rewind()?;
                Box::new(file)
            }
        })
    }

    /// Fails if two passes could have seen different bytes.
    pub(super) fn check_unchanged(&self) -> Result<()> {
        if let Content::File(file, changed) = &self.content {
            ensure!(file.metadata()?.modified()? == *changed, "it changed while it was read");
        }
        Ok(())
    }

    pub(super) fn bytes(&self) -> Result<Vec<u8>> {
        read_to_end(self.reader()?)
    }
}

fn read_to_end(mut reader: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while read_more(&mut reader, &mut bytes, 1 << 16)? {}
    Ok(bytes)
}

/// Adds as many `bytes` again as there are, and at least so `many`. Gives whether there may be more.
pub(super) fn read_more(reader: &mut impl Read, bytes: &mut Vec<u8>, many: usize) -> Result<bool> {
    let wanted = many.max(bytes.len());
    check_room("reading it", bytes.len() + wanted, "use a part of it")?;
    bytes.reserve_exact(wanted);
    Ok(reader.take(wanted as u64).read_to_end(bytes)? == wanted)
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

/// Fails, with this `remedy`, unless there is room for `what`, which takes so many `bytes`.
pub(crate) fn check_room(what: &'static str, bytes: usize, remedy: &str) -> Result<()> {
    memory::check(what, bytes as u128).map_err(|error| anyhow!("{error}; {remedy}"))
}
