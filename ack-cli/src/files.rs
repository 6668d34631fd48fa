//! Reading the user's files, and writing secret ones.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use ack_axum::proto::Token;
use tempfile::NamedTempFile;
use zeroize::Zeroizing;

use crate::failure::Failure;

const MIB: u64 = 1 << 20;

/// A whole file of up to `mebibytes`. `-` is standard input.
pub(crate) fn bytes(path: &Path, mebibytes: u64) -> Result<Vec<u8>, Failure> {
    let read = || -> io::Result<_> {
        let source: Box<dyn Read> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(mebibytes * MIB + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    match read() {
        Ok(bytes) if bytes.len() as u64 > mebibytes * MIB => {
            Err(Failure::file(path, format_args!("it is over the limit of {mebibytes} MiB")))
        }
        Ok(bytes) => Ok(bytes),
        Err(_) if looks_secret(&path.to_string_lossy()) => Err(Failure::usage(
            "give a file, or - for standard input: on the command line, a key or a token can be \
             seen by others",
        )),
        Err(cause) => Err(Failure::file(path, cause)),
    }
}

/// Whether a file's name is rather the key or token itself, which an error must not repeat.
fn looks_secret(name: &str) -> bool {
    let digits = name.trim_start_matches("0x");
    name.starts_with(['{', '"'])
        || name.contains("-----BEGIN")
        || name.contains("eyJ")
        || (digits.len() >= 32 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// A text file, without a byte order mark.
pub(crate) fn text(path: &Path) -> Result<Zeroizing<String>, Failure> {
    let bytes = Zeroizing::new(bytes(path, 4)?);
    match str::from_utf8(&bytes) {
        Ok(text) if !text.contains('\0') => {
            Ok(Zeroizing::new(text.trim_start_matches('\u{feff}').to_owned()))
        }
        _ => Err(Failure::file(path, "it is not text in UTF-8; save it in that encoding")),
    }
}

/// The token in a file.
pub(crate) fn token(path: &Path) -> Result<Token, Failure> {
    let found = ack_axum::inspect::find(&text(path)?);
    found.map(|(token, _)| token).map_err(|refusal| Failure::file(path, refusal.detail()))
}

/// A file that only its owner can read, and that is written whole or not at all. Making it early
/// shows that it can be written.
pub(crate) struct Draft<'a>(&'a Path, NamedTempFile);

impl<'a> Draft<'a> {
    pub(crate) fn new(path: &'a Path) -> Result<Self, Failure> {
        if path.exists() && !path.is_file() {
            return Err(Failure::file(path, "it is not an ordinary file"));
        }
        let folder = path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
        let draft = NamedTempFile::new_in(folder);
        draft.map(|draft| Self(path, draft)).map_err(|cause| Failure::file(path, cause.kind()))
    }

    /// The same for a file that is no secret, and that a web server is to read.
    pub(crate) fn publish(self, line: &str) -> Result<(), Failure> {
        #[cfg(unix)]
        (self.1.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644)))
            .map_err(|cause| Failure::file(self.0, cause))?;
        self.finish(line)
    }

    pub(crate) fn finish(self, line: &str) -> Result<(), Failure> {
        let Self(path, mut draft) = self;
        let written = writeln!(draft, "{line}").and_then(|()| draft.as_file().sync_all());
        let kept = written.and_then(|()| Ok(draft.persist(path)?));
        kept.map(drop).map_err(|cause| Failure::file(path, cause))
    }
}
