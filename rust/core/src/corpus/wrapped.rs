//! Text that was wrapped at a fixed width, as books and mail are.
//!
//! Read line by line, "Papua New⏎Guinea" would be a mention of Guinea, and the tail of a sentence
//! would pass for a whole one. So such text is recognised, and its paragraphs are joined.

use std::ops::RangeInclusive;

use super::characters::{Character, Class, SOFT_HYPHEN};
use super::sentences::ends_sentence;

/// In characters. A shorter line is a heading or ends its paragraph, and a longer one is a paragraph.
const WRAPPED_LINE: RangeInclusive<usize> = 24..=130;
const USUAL_WIDTH: usize = 80;
const JUDGED_BYTES: usize = 64 << 10;
/// Scripts without spaces are wrapped anywhere, so their "next word" must not count in full.
const LONGEST_WORD: usize = 15;

/// Whether the lines at the start of `text` mostly end in mid-sentence, because they are full.
pub fn is_wrapped(text: &str) -> bool {
    if starts_with_long_lines(text) {
        return false;
    }
    let head = text[..text.floor_char_boundary(JUDGED_BYTES)].lines();
    let lines = head.map(str::trim).map(|line| (line, line.chars().count()));
    let lines: Vec<_> = lines.collect();
    let mut lengths: Vec<_> = lines.iter().map(|line| line.1).filter(|&n| n > 0).collect();
    if lengths.is_empty() {
        return false;
    }
    let rank = lengths.len() * 9 / 10;
    let width = *lengths.select_nth_unstable(rank).1;

    // The characters of lines that would be joined: with reason, and without.
    let (mut full, mut ragged) = (0, 0);
    let (mut breaks, mut continued) = (0, 0);
    for (&(line, length), &(next, _)) in lines.iter().zip(&lines[1..]) {
        let is_complete = next.is_empty() || ends_sentence(line) || line.ends_with(':');
        if is_complete || !WRAPPED_LINE.contains(&length) {
            continue;
        }
        let next_word = next.chars().take(LONGEST_WORD).take_while(|&c| c != ' ');
        if 10 * (length + 1 + next_word.count()) < 9 * width {
            ragged += length;
        } else {
            full += length;
            breaks += 1;
            continued += usize::from(!next.starts_with(char::is_uppercase));
        }
    }
    // Headlines and log entries can be of one length too, but they end or continue no sentence.
    let ended = || lines.iter().filter(|line| ends_sentence(line.0)).count();
    // A few lines can be full by chance, so they are trusted alone only at a usual width.
    let on_trust = if width <= USUAL_WIDTH { 3 } else { 0 };
    3 * full >= lengths.iter().sum()
        && full >= 4 * ragged
        && 4 * continued + on_trust >= breaks
        && 50 * ended() >= lengths.len()
}

/// Settles most documents from their first lines. A wrapped book's header may have a long line too.
fn starts_with_long_lines(text: &str) -> bool {
    let start = &text[..text.floor_char_boundary(4096)];
    let tolerated = (start.len() / 2).min(600);
    let widest = *WRAPPED_LINE.end();
    let (mut from, mut long) = (0, 0);
    for end in memchr::memchr_iter(b'\n', start.as_bytes()) {
        let line = &start[from..end];
        if line.len() > widest && (line.is_ascii() || line.chars().count() > widest) {
            long += line.len();
        }
        if long > tolerated {
            return true;
        }
        from = end + 1;
    }
    from == 0 || start.len() - from > 4 * widest
}

/// Whether `line` continues on the next one, unless that is blank.
fn runs_on(line: &str) -> bool {
    WRAPPED_LINE.contains(&line.chars().count())
}

/// The last place in `data` after which no line is joined to an earlier one.
pub fn last_paragraph_end(data: &[u8]) -> Option<usize> {
    let mut end = memchr::memrchr(b'\n', data)?;
    for line in data[..end].rsplit(|&byte| byte == b'\n') {
        if !runs_on(String::from_utf8_lossy(line).trim()) {
            return Some(end + 1);
        }
        end = end.saturating_sub(line.len() + 1);
    }
    None
}

/// `text` with a paragraph on each line, in `out`.
pub fn unwrap<'a>(text: &str, out: &'a mut String) -> &'a str {
    let is_unspaced = |c| matches!(Character::of(c).class, Class::Unspaced | Class::Katakana);
    out.clear();
    let mut previous = "";
    for line in text.lines().map(str::trim) {
        let is_hyphenated = previous.ends_with(SOFT_HYPHEN)
            || (previous.strip_suffix('-'))
                .is_some_and(|word| word.ends_with(char::is_alphanumeric));
        if line.is_empty() || !runs_on(previous) {
            out.push('\n');
        } else if !is_hyphenated && !line.starts_with(is_unspaced) {
            out.push(' ');
        }
        out.push_str(line);
        previous = line;
    }
    out.trim_start()
}

/// The text of one document, unwrapped into `buffer` if it is wrapped.
pub fn as_paragraphs<'a>(text: &'a str, buffer: &'a mut String) -> &'a str {
    if is_wrapped(text) {
        unwrap(text, buffer)
    } else {
        text
    }
}
