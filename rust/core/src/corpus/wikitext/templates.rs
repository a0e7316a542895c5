//! What a template shows. A dump's templates are programs, so only the common ones are known.

use super::HOLE;

enum Shows {
    /// Nothing in the sentence: a footnote, a tag for editors, an anchor.
    Nothing,
    Text(&'static str),
    /// Its n-th unnamed argument, from 1.
    Argument(usize),
    /// That argument, and more that is not known.
    ArgumentAndMore(usize),
    /// Its last unnamed argument.
    Last,
    /// A link to an article that only another language's wiki has.
    ForeignLink,
    /// A paragraph of its own.
    Quotation,
    Unknown,
}

/// Appends the output of `{{call}}`.
pub fn expand(call: &str, out: &mut String) {
    let name_end = call
        .bytes()
        .position(|b| b == b'|' || b == b':')
        .unwrap_or(call.len());
    let arguments = call.get(name_end + 1..).unwrap_or_default();
    let mut buffer = [0; 32];
    let shown = match shows(normalised(&call[..name_end], &mut buffer)) {
        Shows::Nothing => Some(""),
        Shows::Text(text) => Some(text),
        Shows::Argument(number) => argument(arguments, number, &[]),
        Shows::ArgumentAndMore(number) => {
            out.push_str(argument(arguments, number, &[]).unwrap_or_default());
            None
        }
        Shows::Last => split(arguments)
            .filter(|(key, _)| key.is_none())
            .last()
            .map(|(_, value)| value),
        Shows::ForeignLink => {
            let label = split(arguments)
                .find(|(key, _)| *key == Some("lt"))
                .map(|(_, value)| value);
            // An older form puts the language code first.
            label.or(argument(arguments, 1, &[]).filter(|title| title.trim_ascii().len() > 3))
        }
        Shows::Quotation => {
            let quotation = argument(arguments, 1, &["text", "quote"]).unwrap_or_default();
            out.extend(["\n\n", quotation, "\n\n"]);
            Some("")
        }
        Shows::Unknown => None,
    };
    match shown {
        // In an outer template, an equals sign would turn the text before it into a name.
        Some(text) if text.contains('=') => out.push_str(&text.replace('=', "&#61;")),
        Some(text) => out.push_str(text),
        None => out.push(HOLE),
    }
}

/// The name in lower case, with spaces for underscores, cut to the buffer's length.
fn normalised<'a>(name: &str, buffer: &'a mut [u8; 32]) -> &'a [u8] {
    let name = name.trim_ascii().as_bytes();
    for (normal, &byte) in buffer.iter_mut().zip(name) {
        *normal = if byte == b'_' {
            b' '
        } else {
            byte.to_ascii_lowercase()
        };
    }
    &buffer[..name.len().min(buffer.len())]
}

fn shows(name: &[u8]) -> Shows {
    match name {
        b"sfn"
        | b"sfnp"
        | b"sfnm"
        | b"efn"
        | b"efn-ua"
        | b"efn-lr"
        | b"refn"
        | b"r"
        | b"rp"
        | b"ref"
        | b"#tag"
        | b"ref label"
        | b"note"
        | b"anchor"
        | b"cn"
        | b"fact"
        | b"citation needed"
        | b"clarify"
        | b"dubious"
        | b"when"
        | b"who"
        | b"whom"
        | b"by whom"
        | b"which"
        | b"where"
        | b"why"
        | b"according to whom"
        | b"vague"
        | b"page needed"
        | b"dead link"
        | b"better source"
        | b"better source needed"
        | b"failed verification"
        | b"verify source"
        | b"update inline"
        | b"unreliable source?"
        | b"full citation needed"
        | b"flagicon"
        | b"shy"
        | b"wbr"
        | b"defaultsort"
        | b"displaytitle"
        | b"short description"
        | b"use dmy dates"
        | b"use mdy dates" => Shows::Nothing,
        b"nbsp" | b"spaces" | b"space" | b"thinsp" => Shows::Text(" "),
        b"ndash" | b"en dash" | b"--" => Shows::Text("–"),
        b"mdash" | b"em dash" | b"mdashb" => Shows::Text("—"),
        b"snd" | b"snds" | b"spnd" | b"spaced ndash" | b"spaced en dash" => Shows::Text(" – "),
        b"'" => Shows::Text("&#39;"),
        b"'s" => Shows::Text("&#39;s"),
        b"=" => Shows::Text("="),
        b"formatnum"
        | b"nowrap"
        | b"nobr"
        | b"small"
        | b"smaller"
        | b"big"
        | b"em"
        | b"strong"
        | b"sc"
        | b"smallcaps"
        | b"small caps"
        | b"abbr"
        | b"tooltip"
        | b"vanchor"
        | b"nobold"
        | b"noitalic"
        | b"not a typo"
        | b"proper name"
        | b"citation needed span"
        | b"flag"
        | b"flagcountry"
        | b"flagu" => Shows::Argument(1),
        b"lang" | b"rtl-lang" | b"script" | b"color" => Shows::Argument(2),
        b"transl" | b"transliteration" | b"w" => Shows::Last,
        b"ill" | b"interlanguage link" | b"interlanguage link multi" => Shows::ForeignLink,
        b"quote" | b"blockquote" | b"cquote" | b"quotation" | b"bquote" | b"poemquote"
        | b"poem quote" | b"zitat" | b"citazione" => Shows::Quotation,
        b"nihongo" => Shows::ArgumentAndMore(1),
        b"langx" => Shows::ArgumentAndMore(2),
        [b'l', b'a', b'n', b'g', b'-', ..] => Shows::ArgumentAndMore(1),
        _ => Shows::Unknown,
    }
}

/// The unnamed argument `number`, which may also be given by that number or by one of `names`.
fn argument<'a>(arguments: &'a str, number: usize, names: &[&str]) -> Option<&'a str> {
    let mut unnamed = 0;
    let mut found = split(arguments).filter(|(key, _)| match key {
        Some(key) => {
            key.parse() == Ok(number) || names.iter().any(|name| name.eq_ignore_ascii_case(key))
        }
        None => {
            unnamed += 1;
            unnamed == number
        }
    });
    found
        .next()
        .map(|(_, value)| value)
        .filter(|value| !value.is_empty())
}

/// Each argument's name and value. A `|` or `=` inside a link belongs to the link.
fn split(arguments: &str) -> impl Iterator<Item = (Option<&str>, &str)> {
    let mut rest = Some(arguments);
    std::iter::from_fn(move || {
        let text = rest?;
        let (mut depth, mut equals) = (0usize, None);
        let end = text.bytes().enumerate().position(|(at, byte)| {
            match byte {
                b'[' => depth += 1,
                b']' => depth = depth.saturating_sub(1),
                b'=' if depth == 0 => equals = equals.or(Some(at)),
                _ => {}
            }
            byte == b'|' && depth == 0
        });
        rest = end.map(|end| &text[end + 1..]);
        let value = &text[equals.map_or(0, |at| at + 1)..end.unwrap_or(text.len())];
        // MediaWiki keeps the spaces around an unnamed argument, and they may part two words.
        Some(match equals {
            Some(at) => (Some(text[..at].trim_ascii()), value.trim_ascii()),
            None => (None, value),
        })
    })
}
