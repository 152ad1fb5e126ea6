//! Parameters in a link's query or fragment.

use percent_encoding::percent_decode_str;

/// Every value of the parameter `name` in `query`, which has no leading `?` or `#`.
///
/// Names and values are decoded by RFC 3986, so `+` is a plus and not a space. A parameter with
/// no `=` has the empty value.
pub fn query_values(query: &str, name: &str) -> Vec<String> {
    query
        .split('&')
        .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
        .filter(|(key, _)| percent_decode_str(key).eq(name.bytes()))
        .map(|(_, value)| percent_decode_str(value).decode_utf8_lossy().into_owned())
        .collect()
}
