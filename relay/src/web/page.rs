//! What a page link opens: the built-in join page, or the operator's own files.

use std::io;
use std::path::Path;
use std::sync::Arc;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use percent_encoding::percent_decode_str;
use tokio::task::spawn_blocking;

use super::http::Response;
use crate::{RelayError, secret};

const HTML: &str = "text/html; charset=utf-8";
const INDEX: &str = "index.html";

pub(crate) enum Page {
    BuiltIn,
    /// Nothing outside it can be opened, even through a symbolic link.
    Folder(Arc<Dir>),
}

impl Page {
    pub(crate) fn open(folder: Option<&Path>) -> Result<Self, RelayError> {
        let Some(path) = folder else {
            return Ok(Self::BuiltIn);
        };
        let open = || {
            let folder = Dir::open_ambient_dir(path, ambient_authority())?;
            folder.metadata(INDEX)?;
            Ok(Self::Folder(Arc::new(folder)))
        };
        open().map_err(|cause| RelayError::Page { path: path.to_owned(), cause })
    }

    pub(super) async fn get(&self, path: &str) -> Response {
        match self {
            Self::BuiltIn if path == "/" => join_page(),
            Self::BuiltIn => Response::not_found(),
            Self::Folder(folder) => {
                let (folder, path) = (folder.clone(), path.to_owned());
                match spawn_blocking(move || static_file(&folder, &path)).await {
                    Ok(Ok(response)) => response,
                    _ => Response::not_found(),
                }
            }
        }
    }
}

/// The page sees the room's key, so its policy lets it load nothing and send nothing.
fn join_page() -> Response {
    let nonce = secret();
    let head = format!("<style nonce=\"{nonce}\">\n{}</style>", include_str!("join.css"));
    let script = format!("<script nonce=\"{nonce}\">\n{}</script>", include_str!("join.js"));
    let html = include_str!("join.html").replace("<!-- style -->", &head).replace("<!-- script -->", &script);
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    );
    Response::ok(HTML, html).with("Content-Security-Policy", &policy)
}

fn static_file(folder: &Dir, request_path: &str) -> io::Result<Response> {
    let decoded = percent_decode_str(request_path).decode_utf8().map_err(io::Error::other)?;
    let mut path = decoded.trim_start_matches('/').to_owned();
    if decoded.ends_with('/') {
        path += INDEX;
    }
    // Hidden files, such as `.git` and `.env`, are never part of a page. Opening a pipe would hang.
    if path.split('/').any(|name| name.starts_with('.')) || !folder.metadata(&path)?.is_file() {
        return Err(io::ErrorKind::NotFound.into());
    }
    let file = folder.open(&path)?.into_std();
    let length = file.metadata()?.len();
    Ok(Response::file(content_type(&path), file, length)
        .with("Content-Security-Policy", "frame-ancestors 'none'"))
}

fn content_type(path: &str) -> &'static str {
    let extension = path.rsplit('.').next().unwrap_or_default();
    match extension.to_ascii_lowercase().as_str() {
        "html" | "htm" => HTML,
        "js" | "mjs" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "txt" | "md" => "text/plain; charset=utf-8",
        "json" | "map" => "application/json",
        "webmanifest" => "application/manifest+json",
        "wasm" => "application/wasm",
        "svg" => "image/svg+xml",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "webp" => "image/webp",
        "ico" => "image/x-icon",
        "ttf" => "font/ttf",
        "woff" => "font/woff",
        "woff2" => "font/woff2",
        _ => "application/octet-stream",
    }
}
