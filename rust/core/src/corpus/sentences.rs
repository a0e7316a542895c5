//! Where a sentence lies, and whether it is clean prose.
//!
//! Real segmentation is far too slow to run on every mention. So a sentence is known by its *core*:
//! the text between the nearest likely stops, which is quick to find and is the same wherever the
//! sentence is repeated. Only the few cores whose hash enters a sample are segmented.

use std::ops::Range;

use super::characters::{Character, Class};
use super::scan::{self, Lanes};
use super::wikitext::NOT_PROSE;
use super::words::for_each_word;

pub const MAX_SENTENCE_BYTES: usize = 1000;
const MIN_SENTENCE_WORDS: usize = 3;
const CLOSERS: [char; 10] = ['"', '\'', ')', '”', '’', '»', '“', '」', '』', '）'];

fn is_terminator(c: char) -> bool {
    matches!(
        c,
        '.' | '!' | '?' | '。' | '！' | '？' | '।' | '؟' | '۔' | '։' | '።' | '။' | '។' | '།'
    )
}

pub fn ends_sentence(text: &str) -> bool {
    text.trim_end_matches(CLOSERS).ends_with(is_terminator)
}

/// Thai and Lao end their sentences with nothing but a space.
fn needs_no_terminator(c: char) -> bool {
    matches!(c, '\u{0E00}'..='\u{0EFF}')
}

fn may_stop(lanes: Lanes) -> wide::i8x16 {
    lanes.any_of(b".!?\n\r") | lanes.leading()
}

fn is_stop(text: &str, at: usize) -> bool {
    let (before, after) = text.as_bytes().split_at(at);
    match after {
        [b'\n' | b'\r', ..] => true,
        [0x80..=0xFF, ..] => text[at..].starts_with(is_terminator),
        [_, b' ', b'a'..=b'z', ..] | [_, b',' | b';' | b':', ..] => false,
        [_, next, ..] if next.is_ascii_alphanumeric() => false,
        [b'.', b' ', ..] => {
            let letters = before
                .iter()
                .rev()
                .take(4)
                .take_while(|b| b.is_ascii_alphanumeric());
            let word = &before[at - letters.count()..];
            !matches!(
                word,
                [b'A'..=b'Z'] | b"St" | b"Mt" | b"Mr" | b"Mrs" | b"Dr" | b"No" | b"vs"
            )
        }
        _ => true,
    }
}

/// The first stop in `range`.
pub fn next_stop(text: &str, mut range: Range<usize>) -> Option<usize> {
    loop {
        let at = scan::find(&text.as_bytes()[..range.end], range.start, may_stop)?;
        if is_stop(text, at) {
            return Some(at);
        }
        range.start = at + 1;
    }
}

/// The last stop in `range`.
fn previous_stop(text: &str, mut range: Range<usize>) -> Option<usize> {
    loop {
        range.end = range.start + scan::rfind(&text.as_bytes()[range.clone()], may_stop)?;
        if is_stop(text, range.end) {
            return Some(range.end);
        }
    }
}

/// As far on both sides of `span` as a sentence could reach.
fn reach(text: &str, span: &Range<usize>) -> Range<usize> {
    text.ceil_char_boundary(span.start.saturating_sub(MAX_SENTENCE_BYTES))
        ..text.floor_char_boundary(span.end + MAX_SENTENCE_BYTES)
}

/// `range` from its first letter or digit to its last.
pub fn trim(text: &str, range: Range<usize>) -> Range<usize> {
    let is_punctuation = |c| Character::of(c).class == Class::Other;
    let rest = text[range.clone()].trim_start_matches(is_punctuation);
    let start = range.end - rest.len();
    start..start + rest.trim_end_matches(is_punctuation).len()
}

/// The core around a mention, unless it is too long for a sentence.
pub fn core_around(text: &str, mention: &Range<usize>) -> Option<Range<usize>> {
    let reach = reach(text, mention);
    let start = previous_stop(text, reach.start..mention.start).unwrap_or(reach.start);
    let end = next_stop(text, mention.end..reach.end).unwrap_or(reach.end);
    let core = trim(text, start..end);
    (end - start < MAX_SENTENCE_BYTES)
        .then(|| core.start.min(mention.start)..core.end.max(mention.end))
}

/// The sentence that holds all of `core`, if there is one and it is clean.
pub fn clean_sentence(text: &str, core: &Range<usize>, language: &str) -> Option<Range<usize>> {
    let reach = reach(text, core);
    let bytes = text.as_bytes();
    let line_start = memchr::memrchr2(b'\n', b'\r', &bytes[reach.start..core.start]);
    let line_end = memchr::memchr2(b'\n', b'\r', &bytes[core.end..reach.end]);
    let line = line_start.map_or(reach.start, |at| reach.start + at + 1)
        ..line_end.map_or(reach.end, |at| core.end + at);
    if bytes[line.start] == NOT_PROSE || has_markup(&text[core.clone()]) {
        return None;
    }
    // A few words on each side nearly always settle both ends, at a fraction of the line's cost.
    const MARGIN: usize = 32;
    let near = text
        .ceil_char_boundary(core.start.saturating_sub(MARGIN))
        .max(line.start)..text.floor_char_boundary(core.end + MARGIN).min(line.end);
    let is_whole = |sentence: &Range<usize>, window: &Range<usize>| {
        let starts_line = window.start == line.start && (line_start.is_some() || line.start == 0);
        let ends_line = window.end == line.end && (line_end.is_some() || line.end == text.len());
        (sentence.start > window.start || starts_line) && (sentence.end < window.end || ends_line)
    };
    let segmenter = sentencex::language_factory(language);
    let sentence = [near, line.clone()].into_iter().find_map(|window| {
        let mut sentences = segmenter
            .segment(&text[window.clone()])
            .into_iter()
            .map(|sentence| {
                let start = sentence.as_ptr().addr() - text.as_ptr().addr();
                start..start + sentence.len()
            });
        let sentence = sentences.find(|sentence| sentence.end > core.start)?;
        is_whole(&sentence, &window).then_some(sentence)
    })?;
    let start = sentence.end - text[sentence.clone()].trim_start().len();
    let end = start + text[sentence].trim().len();
    (start <= core.start && core.end <= end && is_clean(&text[start..end], &text[line]))
        .then_some(start..end)
}

fn has_markup(text: &str) -> bool {
    let is_markup = |lanes: Lanes| lanes.between(1, b' ' - 1) | lanes.any_of(b"{}|<>\\");
    scan::find(text.as_bytes(), 0, is_markup).is_some() || text.contains('\0')
}

fn is_clean(sentence: &str, line: &str) -> bool {
    let is_lower_cased = || !line.chars().any(char::is_uppercase);
    let opens = sentence.starts_with(|c: char| match c {
        '"' | '\'' | '“' | '‘' | '„' | '«' | '¿' | '¡' | '「' | '『' => true,
        _ => c.is_alphanumeric() && (!c.is_lowercase() || is_lower_cased()),
    });
    let ends = ends_sentence(sentence)
        || (sentence.trim_end_matches(CLOSERS)).ends_with(needs_no_terminator);
    let mut words = 0;
    for_each_word(sentence, |_, _| words += 1);
    opens
        && ends
        && words >= MIN_SENTENCE_WORDS
        && sentence.len() <= MAX_SENTENCE_BYTES
        && !has_markup(sentence)
        && is_balanced(sentence)
        && !has_scars(sentence, line)
}

fn is_balanced(sentence: &str) -> bool {
    let count = |byte| memchr::memchr_iter(byte, sentence.as_bytes()).count();
    count(b'(') == count(b')') && count(b'[') == count(b']') && count(b'"') % 2 == 0
}

/// The traces of markup, or of words that another tool removed: "Chad () covers , of land ."
fn has_scars(sentence: &str, line: &str) -> bool {
    // Corpora that were split into tokens put a space before all their punctuation.
    let is_tokenized = || {
        let punctuation = line
            .as_bytes()
            .windows(2)
            .filter(|pair| matches!(pair[1], b',' | b'.'));
        let (spaced, all) = punctuation.fold((0, 0), |(spaced, all), pair| {
            (spaced + usize::from(pair[0] == b' '), all + 1)
        });
        spaced >= 2 && 4 * spaced >= 3 * all
    };
    let starts_with_any = |at, scars: &[&str]| scars.iter().any(|s| sentence[at..].starts_with(s));
    let mut loose_punctuation = false;
    let bytes = sentence.as_bytes();
    let mut from = 0;
    while let Some(at) = scan::find(bytes, from, |lanes| lanes.any_of(b"['=\"_:(),;.&\xEF")) {
        from = at + 1;
        match bytes[at..] {
            [b'[', b'[' | b']', ..] | [b':', b'/', b'/', ..] => return true,
            [first @ (b'\'' | b'=' | b'"' | b'_'), second, ..] if first == second => return true,
            [b'(' | b',' | b';', b')' | b',' | b';', ..] => return true,
            [b'&', ..] if starts_with_any(at, &["&#", "&amp;", "&nbsp;", "&quot;"]) => return true,
            [0xEF, ..] if starts_with_any(at, &["\u{FFFD}", "（）"]) => return true,
            [b'.', b'.' | b'0'..=b'9' | b'A'..=b'Z', ..] => {}
            [b',' | b'.' | b')', ..] => loose_punctuation |= bytes[..at].ends_with(b" "),
            [b'(', b' ', ..] => loose_punctuation = true,
            _ => {}
        }
    }
    sentence.contains("  ") || loose_punctuation && !is_tokenized()
}
