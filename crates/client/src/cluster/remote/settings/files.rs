//! Reading the small files that settings name.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use lagtop_common::model::text::printable;

use crate::document;

/// Several times a system's whole bundle of certificate authorities.
const MAX_FILE_BYTES: u64 = 4 << 20;

pub fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}

/// A leading `~/` is the home folder, as no shell has seen the path.
pub fn expand(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

/// A file that holds one secret, without the space around it.
pub fn read_secret(path: &Path) -> Result<String, String> {
    let text = document::decode(&read(path)?).map_err(|why| format!("{}: {why}", shown(path)))?;
    Ok(text.trim().to_owned())
}

pub fn read(path: &Path) -> Result<Vec<u8>, String> {
    let mut contents = Vec::new();
    File::open(expand(path))
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut contents))
        .map_err(|error| format!("cannot read {}: {error}", shown(path)))?;
    if contents.len() as u64 > MAX_FILE_BYTES {
        return Err(format!(
            "{} is over the limit of 4 MiB; is it the right file?",
            shown(path)
        ));
    }
    Ok(contents)
}
