//! Writing files whole, and never over an input.

use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;

use super::Sink;
use crate::input::{has_extension, is_standard_input};

// The extensions that each kind of result may have.
pub(crate) const NUMBERS: &[&str] = &["csv", "tsv", "npy"];
pub(crate) const TABLE: &[&str] = &["csv", "tsv"];
pub(crate) const PLOT: &[&str] = &["svg"];

/// Fails unless `path` ends in one of these `extensions`. If none is listed, any will do.
pub(crate) fn check_extension(path: &Path, extensions: &[&str]) -> Result<()> {
    let is_known = extensions.iter().any(|extension| has_extension(path, extension));
    let known = extensions.join(" or .");
    ensure!(is_known || known.is_empty(), "{}: it must end in .{known}", path.display());
    Ok(())
}

/// Fails if one of `outputs` lacks the extensions beside it, or a folder, or would replace one of `inputs`, another
/// output, or something that is no file.
pub(crate) fn check_destinations<'a>(
    inputs: impl IntoIterator<Item = &'a PathBuf>,
    outputs: &[(Option<&PathBuf>, &[&str])],
) -> Result<()> {
    // The shell may have opened a file as standard input.
    let file_of =
        |input: &'a PathBuf| if is_standard_input(input) { Path::new("/dev/stdin") } else { input };
    let mut taken =
        Vec::from_iter(inputs.into_iter().flat_map(|path| file_of(path).canonicalize()));
    for &(output, extensions) in outputs {
        let Some(output) = output else { continue };
        check_extension(output, extensions)?;
        let folder = output.parent().filter(|folder| !folder.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new(".")).canonicalize();
        let folder = folder.with_context(|| format!("the folder of {}", output.display()))?;
        let place = output
            .canonicalize()
            .unwrap_or_else(|_| folder.join(output.file_name().unwrap_or_default()));
        ensure!(!place.is_dir(), "{} is a folder", output.display());
        let is_new = output.symlink_metadata().is_err();
        ensure!(is_new || place.is_file(), "{} exists, but is no regular file", output.display());
        ensure!(!taken.contains(&place), "{} is already an input or an output", output.display());
        taken.push(place);
    }
    Ok(())
}

/// Writes `path` whole or not at all.
pub(crate) fn write_file(path: &Path, write: impl FnOnce(Sink<'_>) -> Result<()>) -> Result<()> {
    let attempt = || {
        // A link would itself be replaced, by a file with the permissions of a link.
        let place = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut file = BufWriter::with_capacity(1 << 16, AtomicWriteFile::open(place)?);
        write(Sink { file: &mut file, path })?;
        file.into_inner().map_err(std::io::IntoInnerError::into_error)?.commit()?;
        anyhow::Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
