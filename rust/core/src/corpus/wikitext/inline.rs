//! The second pass: links, emphasis, HTML tags and character references.

use super::entities::push_reference;
use super::tags::{Kind, Tag};
use super::{HOLE, Openings, starts_with_ignoring_case};
use crate::corpus::scan;

const HIDDEN_NAMESPACES: [&str; 3] = ["file", "image", "category"];
/// A dump does not list a namespace's other names (Bild for Datei), but a file gives itself away.
const MEDIA_ENDINGS: [&str; 14] = [
    "jpg", "jpeg", "png", "svg", "gif", "tif", "tiff", "webp", "ogg", "oga", "ogv", "webm", "pdf",
    "mid",
];
const PROTOCOLS: [&str; 5] = ["http://", "https://", "//", "ftp://", "mailto:"];

pub fn strip(text: &str, hidden_namespaces: &[String], out: &mut String) {
    let bytes = text.as_bytes();
    let mut links = Openings::default();
    let mut label = String::new();
    // Where the `]` of the external link that is being read lies, or where none was found up to.
    let (mut external_end, mut searched) = (None, 0);
    let mut from = 0;
    while let Some(at) = scan::find(bytes, from, |lanes| lanes.any_of(b"[]'<&_:")) {
        out.push_str(&text[from..at]);
        let rest = &text[at..];
        let mut keep = |length: usize| {
            out.push_str(&rest[..length]);
            length
        };
        from = at
            + match bytes[at..] {
                [b']', ..] if external_end == Some(at) => 1,
                [b'[', b'[', b'[', ..] => keep(1),
                [b'[', b'[', ..] => {
                    let plain_end = scan::find(bytes, at + 2, |lanes| lanes.any_of(b"[]'<&:\n"));
                    if let Some(end) = plain_end.filter(|&end| bytes[end..].starts_with(b"]]")) {
                        // Most links hold no other markup, and need no stack.
                        out.push_str(shown_part(&text[at + 2..end]));
                        end + 2 - at
                    } else {
                        links.open(out.len());
                        out.push_str("[[");
                        2
                    }
                }
                [b']', b']', ..] => match links.close() {
                    Some((start, may_keep)) => {
                        let link = &out[start + 2..];
                        label.clear();
                        if may_keep && !is_hidden(link, hidden_namespaces) {
                            label.push_str(shown_part(link).trim_start_matches(':'));
                        }
                        out.truncate(start);
                        out.push_str(&label);
                        2
                    }
                    None => keep(2),
                },
                [b'[', ..] if at >= searched && is_address(&rest[1..]) => {
                    let end = external_link_end(bytes, at + 1);
                    searched = end;
                    if bytes.get(end) == Some(&b']') {
                        external_end = Some(end);
                        rest[..end - at]
                            .find(' ')
                            .map_or(end - at, |space| space + 1)
                    } else {
                        keep(1)
                    }
                }
                [b':', b'/', b'/', ..] => {
                    // A bare address is shown, but its parts are not words.
                    let scheme = ["https", "http", "ftp"]
                        .iter()
                        .find(|scheme| out.ends_with(*scheme));
                    out.truncate(out.len() - scheme.map_or(0, |scheme| scheme.len()));
                    out.push(HOLE);
                    rest.find([' ', '\n', '<', '|', '[', ']'])
                        .unwrap_or(rest.len())
                }
                [b'\'', b'\'', ..] => {
                    let run = rest.bytes().take_while(|&byte| byte == b'\'').count();
                    keep(if run == 4 { 1 } else { run.saturating_sub(5) });
                    run
                }
                [b'_', b'_', ..] => switch_length(rest).unwrap_or_else(|| keep(1)),
                [b'&', ..] => push_reference(rest, out),
                [b'<', ..] => match Tag::at(rest) {
                    Some(tag) => {
                        push_tag(&tag, out);
                        tag.length
                    }
                    None => keep(1),
                },
                _ => keep(1),
            };
    }
    out.push_str(&text[from..]);
}

fn shown_part(link: &str) -> &str {
    match link.bytes().position(|byte| byte == b'|') {
        Some(bar) if bar + 1 < link.len() => &link[bar + 1..],
        Some(bar) => &link[..bar],
        None => link,
    }
}

/// Whether a link is a picture, a category or another language's article.
fn is_hidden(link: &str, hidden_namespaces: &[String]) -> bool {
    let target = link.split('|').next().unwrap_or_default().trim();
    let Some((prefix, title)) = target
        .split_once(':')
        .filter(|(prefix, _)| !prefix.is_empty())
    else {
        return false;
    };
    let lower = prefix.trim_end().to_lowercase().replace('_', " ");
    let ending = title.rsplit_once('.').map_or("", |(_, ending)| ending);
    HIDDEN_NAMESPACES.contains(&lower.as_str())
        || hidden_namespaces.contains(&lower)
        || lower != "media"
            && MEDIA_ENDINGS
                .iter()
                .any(|known| known.eq_ignore_ascii_case(ending))
        || !link.contains('|') && is_language_code(prefix)
}

fn is_language_code(prefix: &str) -> bool {
    let language = prefix.split('-').next().unwrap_or_default();
    (matches!(language.len(), 2 | 3) || language == "simple")
        && prefix
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte == b'-')
}

fn is_address(text: &str) -> bool {
    PROTOCOLS
        .iter()
        .any(|protocol| starts_with_ignoring_case(text, protocol))
}

/// The `]` that ends an external link, past any links in its label, or else the end of the line.
fn external_link_end(bytes: &[u8], mut from: usize) -> usize {
    let mut in_link = false;
    while let Some(at) = scan::find(bytes, from, |lanes| lanes.any_of(b"[]\n")) {
        from = at + 1;
        match bytes[at..] {
            [b'[', b'[', ..] => in_link = true,
            [b'[', ..] => {}
            [b']', b']', ..] if in_link => (in_link, from) = (false, at + 2),
            _ => return at,
        }
    }
    bytes.len()
}

/// The length of a behaviour switch such as `__NOTOC__`.
fn switch_length(text: &str) -> Option<usize> {
    let name = text[2..].chars().take(32).take_while(|c| c.is_uppercase());
    let end = 2 + name.map(char::len_utf8).sum::<usize>();
    (end > 2 && text[end..].starts_with("__")).then_some(end + 2)
}

/// Appends the wikitext that means the same as `tag`, for the next pass.
fn push_tag(tag: &Tag, out: &mut String) {
    match (tag.kind, tag.closes) {
        (Kind::Table, false) => out.push_str("\n{|\n"),
        (Kind::Table, true) => out.push_str("\n|}\n"),
        (Kind::Heading, false) => out.push_str("\n==="),
        (Kind::Heading, true) => out.push_str("===\n"),
        (Kind::ListItem, false) => out.push_str("\n*"),
        // A new line would move the rest of a list's item or a table's cell into the prose.
        (Kind::Block, _) if tag.name.eq_ignore_ascii_case("br") => out.extend([' ', HOLE, ' ']),
        (Kind::Block | Kind::ListItem, _) => out.push_str("\n\n"),
        (Kind::Shifted, false) => out.push(HOLE),
        _ => {}
    }
}
