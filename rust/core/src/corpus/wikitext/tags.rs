//! HTML and extension tags, and what each means for the prose.

use super::starts_with_ignoring_case;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Its content is no part of the prose: a footnote, a gallery.
    Hidden,
    /// Its content is part of a sentence but is not words: a formula, code.
    Opaque,
    /// Its content is shown as typed.
    Literal,
    Table,
    /// It breaks the line.
    Block,
    Heading,
    ListItem,
    /// Raised or lowered text, which must not fuse with the word before it.
    Shifted,
    Inline,
}

pub struct Tag<'a> {
    pub name: &'a str,
    pub kind: Kind,
    pub closes: bool,
    pub is_empty: bool,
    pub length: usize,
}

impl<'a> Tag<'a> {
    /// The tag that starts `text`. MediaWiki shows one that it does not know as typed.
    pub fn at(text: &'a str) -> Option<Self> {
        let bytes = text.as_bytes();
        let closes = bytes.get(1) == Some(&b'/');
        let start = 1 + usize::from(closes);
        let end = start
            + bytes[start..]
                .iter()
                .take(16)
                .take_while(|b| b.is_ascii_alphanumeric())
                .count();
        let name = &text[start..end];
        let mut lower = [0; 16];
        lower[..name.len()].copy_from_slice(name.as_bytes());
        lower.make_ascii_lowercase();
        let kind = kind_of(&lower[..name.len()])?;
        if !matches!(bytes.get(end)?, b'>' | b'/' | b' ' | b'\t' | b'\n') {
            return None;
        }
        // Stopping at the next `<` keeps a run of unfinished tags linear.
        let last = end + memchr::memchr2(b'<', b'>', &bytes[end..])?;
        let is_empty = bytes[last - 1] == b'/';
        (bytes[last] == b'>').then_some(Self {
            name,
            kind,
            closes,
            is_empty,
            length: last + 1,
        })
    }

    /// Where this tag's closing tag starts and ends in `rest`.
    pub fn closing(&self, rest: &str) -> Option<(usize, usize)> {
        memchr::memchr_iter(b'<', rest.as_bytes()).find_map(|start| {
            let name = rest[start + 1..]
                .strip_prefix('/')
                .filter(|n| starts_with_ignoring_case(n, self.name))?;
            let after = name[self.name.len()..]
                .trim_ascii_start()
                .strip_prefix('>')?;
            Some((start, rest.len() - after.len()))
        })
    }
}

fn kind_of(name: &[u8]) -> Option<Kind> {
    Some(match name {
        b"ref" | b"references" | b"gallery" | b"imagemap" | b"timeline" | b"graph"
        | b"mapframe" | b"includeonly" | b"templatestyles" | b"templatedata" | b"inputbox"
        | b"categorytree" | b"indicator" | b"dynamicpagelist" | b"rt" | b"rp" => Kind::Hidden,
        b"math" | b"chem" | b"ce" | b"score" | b"hiero" | b"source" | b"syntaxhighlight"
        | b"pre" | b"maplink" => Kind::Opaque,
        b"nowiki" => Kind::Literal,
        b"table" => Kind::Table,
        b"p" | b"div" | b"blockquote" | b"center" | b"poem" | b"br" | b"hr" | b"ul" | b"ol"
        | b"dl" | b"tr" | b"td" | b"th" | b"caption" | b"tbody" | b"thead" => Kind::Block,
        [b'h', b'1'..=b'6'] => Kind::Heading,
        b"li" | b"dd" | b"dt" => Kind::ListItem,
        b"sup" | b"sub" => Kind::Shifted,
        b"b" | b"i" | b"u" | b"s" | b"em" | b"strong" | b"small" | b"big" | b"span" | b"font"
        | b"abbr" | b"cite" | b"code" | b"tt" | b"var" | b"kbd" | b"samp" | b"del" | b"ins"
        | b"q" | b"strike" | b"mark" | b"dfn" | b"bdi" | b"bdo" | b"ruby" | b"rb" | b"time"
        | b"data" | b"wbr" | b"noinclude" | b"onlyinclude" | b"section" | b"translate" => {
            Kind::Inline
        }
        _ => return None,
    })
}
