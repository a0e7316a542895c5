//! Character references, such as `&amp;` and `&#233;`.

/// `&CounterClockwiseContourIntegral;`
const LONGEST_REFERENCE: usize = 33;

/// Appends `text` with its references decoded.
pub fn push_unescaped(text: &str, out: &mut String) {
    let mut copied = 0;
    for at in memchr::memchr_iter(b'&', text.as_bytes()) {
        out.push_str(&text[copied..at]);
        copied = at + push_reference(&text[at..], out);
    }
    out.push_str(&text[copied..]);
}

/// Appends the reference that starts `text`, or else its `&`, and returns the bytes used.
#[inline]
pub fn push_reference(text: &str, out: &mut String) -> usize {
    // A dump has one of these four in every few dozen bytes.
    let (character, length) = match text.as_bytes()[1..] {
        [b'l', b't', b';', ..] => ('<', 4),
        [b'g', b't', b';', ..] => ('>', 4),
        [b'q', b'u', b'o', b't', b';', ..] => ('"', 6),
        [b'a', b'm', b'p', b';', ..] => ('&', 5),
        _ => {
            let name = text.bytes().take(LONGEST_REFERENCE).skip(1);
            let end = 1 + name
                .take_while(|b| b.is_ascii_alphanumeric() || *b == b'#')
                .count();
            if text.as_bytes().get(end) == Some(&b';') {
                out.push_str(&html_escape::decode_html_entities(&text[..=end]));
                return end + 1;
            }
            ('&', 1)
        }
    };
    out.push(character);
    length
}
