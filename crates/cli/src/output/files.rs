//! Writing files whole, and never over an input.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;

use crate::input::{has_extension, is_standard_input};

pub(crate) fn check_extension(path: &Path, extensions: &[&str]) -> Result<()> {
    let is_known = extensions.iter().any(|extension| has_extension(path, extension));
    ensure!(is_known, "{}: it must end in .{}", path.display(), extensions.join(" or ."));
    Ok(())
}

/// Fails if one of `outputs` has no folder, or would replace one of `inputs`, another output, or what is no file.
pub(crate) fn check_destinations<'a>(
    inputs: impl Iterator<Item = &'a PathBuf>,
    outputs: impl Iterator<Item = &'a PathBuf>,
) -> Result<()> {
    // The shell may have opened a file as standard input.
    let file_of =
        |input: &'a PathBuf| if is_standard_input(input) { Path::new("/dev/stdin") } else { input };
    let mut taken = Vec::from_iter(inputs.filter_map(|input| file_of(input).canonicalize().ok()));
    for output in outputs {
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
pub(crate) fn write_file(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let attempt = || {
        // A link would itself be replaced, by a file with the permissions of a link.
        let place = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut file = BufWriter::with_capacity(1 << 16, AtomicWriteFile::open(place)?);
        write(&mut file)?;
        file.into_inner().map_err(std::io::IntoInnerError::into_error)?.commit()?;
        anyhow::Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
