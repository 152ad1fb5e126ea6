//! The rules that need only a name.
//!
//! The list of directories is that of the other Selvage clients, which enforce it on guests too.
//! Sharing a `build/` that holds source would list files that they cannot edit.

use std::{
    borrow::Cow,
    hash::{BuildHasher, RandomState},
    time::{SystemTime, UNIX_EPOCH},
};

use super::{LeftOut, secrets::has_secret_name};

pub(super) const IGNORE_FILE: &str = ".gitignore";

const MAX_NAME_BYTES: usize = 255;
const MAX_DEPTH: usize = 256;
const STALE_AFTER_SECONDS: u64 = 600;

/// Whether the shape and the names of a file's path allow sharing it, whatever the disk holds.
pub fn admits_name(path: &str) -> Result<(), LeftOut> {
    let (directories, name) = path.rsplit_once('/').map_or((None, path), |(above, name)| (Some(above), name));
    for (depth, directory) in directories.into_iter().flat_map(|above| above.split('/')).enumerate() {
        check_directory(directory, depth)?;
    }
    check_file(name)?;
    if has_secret_name(path) { Err(LeftOut::Secret) } else { Ok(()) }
}

/// Whether changing the file at `path` changes which other files are shared.
pub(crate) fn is_ignore_file(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| folded(name) == IGNORE_FILE)
}

/// Judges a directory that has `depth` others between it and the root.
#[rustfmt::skip]
pub(super) fn check_directory(name: &str, depth: usize) -> Result<(), LeftOut> {
    const DEPENDENCIES: &[&str] = &[
        ".gradle", ".idea", ".vscode-test", "node_modules", "vendor", "target", "dist", "build", "out",
        "coverage", ".next", ".cache", "__pycache__", ".venv", "venv", ".tox", ".terraform", "Pods",
        "_build", "deps", ".dart_tool",
    ];
    let matches = |listed: &&str| {
        if cfg!(target_os = "linux") { name == *listed } else { name.eq_ignore_ascii_case(listed) }
    };
    check_shape(name)?;
    match &*folded(name) {
        ".git" | ".hg" | ".svn" => Err(LeftOut::VersionControl),
        _ if DEPENDENCIES.iter().any(matches) => Err(LeftOut::Dependency),
        _ if depth >= MAX_DEPTH => Err(LeftOut::BadName),
        _ => Ok(()),
    }
}

pub(super) fn check_file(name: &str) -> Result<(), LeftOut> {
    check_shape(name)?;
    let lower = folded(name);
    let extension = lower.rsplit_once('.').map_or("", |(_, extension)| extension);
    if lower == ".git" {
        Err(LeftOut::VersionControl)
    } else if is_temporary(name, extension) {
        Err(LeftOut::Temporary)
    } else if is_binary(extension) {
        Err(LeftOut::Binary)
    } else {
        Ok(())
    }
}

fn check_shape(name: &str) -> Result<(), LeftOut> {
    if matches!(name, "" | "." | "..") || name.len() > MAX_NAME_BYTES || name.contains(is_forbidden) {
        return Err(LeftOut::BadName);
    }
    Ok(())
}

/// Whether `character` could disguise a name, or act on a terminal.
pub(super) fn is_forbidden(character: char) -> bool {
    character.is_control()
        || matches!(character, '\\' | '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{206f}' | '\u{feff}')
}

/// The name as a file system that ignores case sees it.
pub(super) fn folded(name: &str) -> Cow<'_, str> {
    if name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        return Cow::Borrowed(name);
    }
    // Going through upper case catches letters such as the long s. HFS+ skips the two joiners.
    Cow::Owned(name.to_uppercase().to_lowercase().replace(['\u{200c}', '\u{200d}'], ""))
}

/// Extensions that are sometimes text, such as `pdf`, `obj` and `dat`, are judged at the read.
#[rustfmt::skip]
fn is_binary(extension: &str) -> bool {
    matches!(
        extension,
        "png" | "jpg" | "jpeg" | "gif" | "bmp" | "ico" | "icns" | "webp" | "avif" | "heic" | "heif"
            | "tif" | "tiff" | "psd" | "xcf" | "jxl" | "exr" | "dds" | "tga" | "cr2" | "nef" | "dng"
            | "mp3" | "wav" | "flac" | "ogg" | "oga" | "opus" | "aac" | "m4a" | "wma" | "aiff" | "mid"
            | "mp4" | "m4v" | "mov" | "avi" | "mkv" | "webm" | "wmv" | "flv" | "mpg" | "mpeg" | "ogv"
            | "zip" | "tar" | "gz" | "tgz" | "bz2" | "xz" | "zst" | "lz4" | "lzma" | "7z" | "rar" | "br"
            | "cab" | "jar" | "war" | "ear" | "aar" | "apk" | "ipa" | "whl" | "egg" | "gem" | "crate"
            | "deb" | "rpm" | "dmg" | "iso" | "msi" | "vsix" | "nupkg" | "qcow2" | "vmdk"
            | "exe" | "dll" | "so" | "dylib" | "o" | "a" | "ko" | "rlib" | "rmeta" | "wasm" | "node"
            | "class" | "dex" | "pyc" | "pyo" | "pyd" | "beam" | "elc" | "swf"
            | "ttf" | "otf" | "ttc" | "woff" | "woff2" | "eot"
            | "docx" | "xls" | "xlsx" | "ppt" | "pptx" | "odt" | "ods" | "odp" | "epub"
            | "sqlite" | "sqlite3" | "parquet" | "avro" | "npy" | "npz" | "pkl" | "h5" | "onnx"
            | "safetensors" | "gguf" | "glb" | "blend" | "ds_store"
    )
}

fn is_temporary(name: &str, extension: &str) -> bool {
    let is_vim_swap =
        name.starts_with('.') && (extension == "swpx" || extension.len() == 3 && extension.starts_with("sw"));
    // Six random characters; `sediments` and `sedParser` are somebody's files.
    let is_sed = name.strip_prefix("sed").is_some_and(|random| {
        random.len() == 6
            && random.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && !random.bytes().skip(1).all(|byte| byte.is_ascii_lowercase())
    });
    // `notes.md.tmp.1234.1700000000000`, as Claude Code saves.
    let is_numbered = || {
        name.rsplit_once(".tmp.").and_then(|(_, rest)| rest.split_once('.')).is_some_and(|(pid, _)| {
            pid.parse::<u32>().is_ok()
                && extension.len() >= 8
                && extension.bytes().all(|byte| byte.is_ascii_hexdigit())
        })
    };
    name == "4913"
        || name.ends_with('~')
        || name.starts_with(".#")
        || (name.len() > 2 && name.starts_with('#') && name.ends_with('#'))
        || name.ends_with("___jb_tmp___")
        || name.ends_with("___jb_old___")
        || name.ends_with("___jb_bak___")
        || name.starts_with(".goutputstream-")
        || matches!(extension, "bck" | "crswap" | "kate-swp")
        || is_vim_swap
        || is_sed
        || (extension.len() >= 8 && is_numbered())
        || is_our_temporary(name)
}

pub(super) fn is_our_temporary(name: &str) -> bool {
    birth_of_our_temporary(name).is_some() || super::recovery::inode_in(name).is_some()
}

/// A fresh name for a file of ours. It holds the time, since a file that is swapped under this
/// name brings its own dates along.
pub(super) fn temporary_name() -> String {
    format!(".selvage-{}-{:016x}.tmp", seconds_now(), RandomState::new().hash_one(0))
}

/// Whether `name` is a file of ours that a killed process left behind.
pub(super) fn is_stale_temporary(name: &str) -> bool {
    birth_of_our_temporary(name)
        .is_some_and(|birth| seconds_now().saturating_sub(birth) > STALE_AFTER_SECONDS)
}

fn birth_of_our_temporary(name: &str) -> Option<u64> {
    let (birth, random) = name.strip_prefix(".selvage-")?.strip_suffix(".tmp")?.split_once('-')?;
    birth.parse().ok().filter(|_| random.len() == 16)
}

fn seconds_now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}
