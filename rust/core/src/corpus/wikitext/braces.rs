//! The first pass: comments, extension tags and templates.

use std::fmt::Write;

use super::tags::{Kind, Tag};
use super::{HOLE, Openings, templates};
use crate::corpus::scan;

pub fn expand(text: &str, out: &mut String) {
    let bytes = text.as_bytes();
    let mut openings = Openings::default();
    let mut never_closed = Vec::new();
    let mut expansion = String::new();
    let (mut copied, mut from) = (0, 0);
    while let Some(at) = scan::find(bytes, from, |lanes| lanes.any_of(b"{}<")) {
        from = at + 1;
        match bytes[at..] {
            [b'{', b'{', ..] => {
                openings.open(out.len() + at - copied);
                from += 1;
                continue;
            }
            [b'}', b'}', ..] => {
                let Some((start, may_keep)) = openings.close() else {
                    continue;
                };
                // A template with nothing to expand inside it is read where it lies.
                let call = if start >= out.len() {
                    let opening = copied + start - out.len();
                    out.push_str(&text[copied..opening]);
                    &text[opening + 2..at]
                } else {
                    out.push_str(&text[copied..at]);
                    &out[start + 2..]
                };
                expansion.clear();
                if may_keep {
                    templates::expand(call, &mut expansion);
                } else {
                    expansion.push(HOLE);
                }
                out.truncate(start);
                out.push_str(&expansion);
                from += 1;
            }
            [b'<', b'!', b'-', b'-', ..] => {
                out.push_str(&text[copied..at]);
                let end = memchr::memmem::find(&bytes[at + 4..], b"-->");
                from = end.map_or(text.len(), |end| at + 4 + end + 3);
                // A comment on a line of its own does not split its paragraph.
                if out.ends_with('\n') && bytes.get(from) == Some(&b'\n') {
                    from += 1;
                }
            }
            [b'<', ..] => {
                let is_extension =
                    |tag: &Tag| matches!(tag.kind, Kind::Hidden | Kind::Opaque | Kind::Literal);
                let Some(tag) = Tag::at(&text[at..]).filter(is_extension) else {
                    continue;
                };
                out.push_str(&text[copied..at]);
                from = at + tag.length;
                from += extension(&tag, &text[from..], &mut never_closed, out);
            }
            _ => continue,
        }
        copied = from;
    }
    out.push_str(&text[copied..]);
}

/// Appends what shows of an extension tag, and returns how much of `rest` belongs to it.
fn extension<'a>(
    tag: &Tag<'a>,
    rest: &str,
    never_closed: &mut Vec<&'a str>,
    out: &mut String,
) -> usize {
    if tag.is_empty || tag.closes {
        return 0;
    }
    let is_hopeless = never_closed
        .iter()
        .any(|name| name.eq_ignore_ascii_case(tag.name));
    let Some((content_end, end)) = (!is_hopeless).then(|| tag.closing(rest)).flatten() else {
        never_closed.extend((!is_hopeless).then_some(tag.name));
        out.push(HOLE);
        return 0;
    };
    match tag.kind {
        Kind::Opaque => out.push(HOLE),
        // As references, its characters mean nothing to the later passes.
        Kind::Literal => rest[..content_end].chars().for_each(|c| match c {
            '[' | ']' | '\'' | '<' | '|' | '=' | '_' => _ = write!(out, "&#{};", u32::from(c)),
            _ => out.push(c),
        }),
        _ => {}
    }
    end
}
