//! The kubeconfig file. Nobody else's is ever replaced or removed.

use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use base64::Engine;
use rustc_hash::FxBuildHasher;

use super::credentials::Credentials;
use crate::failure::Failure;

const HEADING: &str = "# Written by `towtank serve`, which replaces or removes this file unless it has been edited.";
/// Each `?` stands for a value.
const TEMPLATE: &str = "\
apiVersion: v1
kind: Config
current-context: towtank
contexts:
- name: towtank
  context: {cluster: towtank, user: towtank}
clusters:
- name: towtank
  cluster:
    server: ?
    certificate-authority-data: ?
users:
- name: towtank
  user:
    ?
";
const LONGEST: u64 = 16 << 10;

/// The file of a running server, which holds a lock on it. It is removed when this is dropped.
pub(super) struct Kubeconfig {
    path: PathBuf,
    text: String,
    _locked: File,
}

fn with_heading(body: &str) -> String {
    format!("{HEADING} Checksum: {:016x}\n{body}", FxBuildHasher.hash_one(body))
}

fn is_as_written(text: &str) -> bool {
    text.split_once('\n').is_some_and(|(_, body)| text == with_heading(body))
}

/// Removes what a server that was killed has left, or an empty file such as `mktemp` makes. Fails on anything else.
pub(super) fn make_way(path: &Path) -> Result<(), Failure> {
    let refusal =
        |why: &str| Failure::Usage(format!("{} {why}; choose another file with --kubeconfig", path.display()));
    let foreign = || refusal("exists and is not as `towtank serve` wrote it");
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(Failure::writing(path)(error)),
        Ok(found) if !found.is_file() || found.len() > LONGEST => return Err(foreign()),
        Ok(_) => {}
    }
    let mut file = File::open(path).map_err(Failure::writing(path))?;
    let mut text = String::new();
    if file.read_to_string(&mut text).is_err() || !(text.is_empty() || is_as_written(&text)) {
        return Err(foreign());
    } else if matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) {
        return Err(refusal("belongs to a `towtank serve` that is still running"));
    }
    fs::remove_file(path).map_err(Failure::writing(path))
}

impl Kubeconfig {
    /// The file appears whole, and only its owner can read it. `login` is the one entry of its user.
    pub(super) fn write(path: &Path, url: &str, credentials: &Credentials, login: &str) -> io::Result<Kubeconfig> {
        let authority = base64::engine::general_purpose::STANDARD.encode(credentials.authority.pem());
        let body =
            [url, &authority, login].iter().fold(TEMPLATE.into(), |text: String, value| text.replacen('?', value, 1));
        let text = with_heading(&body);
        let mut file = tempfile::NamedTempFile::new_in(path.with_file_name("."))?;
        file.write_all(text.as_bytes())?;
        file.as_file().lock()?;
        Ok(Kubeconfig { path: path.into(), text, _locked: file.persist_noclobber(path)? })
    }
}

impl Drop for Kubeconfig {
    fn drop(&mut self) {
        if fs::read_to_string(&self.path).is_ok_and(|text| text == self.text) {
            _ = fs::remove_file(&self.path);
        }
    }
}
