//! One line of the text formats: a key, which may hold spaces, and then its numbers.

use memchr::memchr2;

use super::error::{Fault, excerpt};
use super::{MAX_KEY_BYTES, MAX_LINE_BYTES, usable};

pub fn is_gap(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r')
}

pub fn fields(line: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    line.split(is_gap).filter(|field| !field.is_empty())
}

fn number(field: &[u8]) -> Option<f32> {
    fast_float2::parse(field).ok()
}

fn is_whole(field: &[u8]) -> bool {
    field.iter().all(u8::is_ascii_digit)
}

/// The numbers that a line ends with, its first field left out.
pub fn trailing_numbers(line: &[u8]) -> usize {
    let mut fields = fields(line);
    fields.next();
    fields.rev().map_while(number).count()
}

/// Fills `values` and returns the key.
pub fn parse_line<'a>(line: &'a [u8], values: &mut [f32]) -> Result<&'a str, Fault> {
    if line.len() > MAX_LINE_BYTES {
        return Err(Fault::LongLine);
    }
    let key = match parse_plain(line, values) {
        Some(key) => key,
        None => parse_from_end(line, values)?,
    };
    checked_key(key, values)
}

/// The key as text, if it and its vector are usable.
pub fn checked_key<'a>(key: &'a [u8], values: &[f32]) -> Result<&'a str, Fault> {
    // Without an early exit, this loop is vectorised.
    if !values.iter().fold(true, |all, value| all & usable(*value)) {
        let culprit = values.iter().find(|value| !usable(**value));
        return Err(Fault::value(*culprit.unwrap_or(&f32::NAN)));
    }
    if key.len() > MAX_KEY_BYTES {
        return Err(Fault::LongKey);
    }
    str::from_utf8(key).map_err(|_| Fault::KeyEncoding(excerpt(key)))
}

/// The usual line: a key without spaces, and one separator before each number.
fn parse_plain<'a>(line: &'a [u8], values: &mut [f32]) -> Option<&'a [u8]> {
    let (key, mut rest) = line.split_at(memchr2(b' ', b'\t', line)?);
    for slot in values {
        let (_, digits) = rest.split_first().filter(|(gap, _)| is_gap(gap))?;
        let (value, used) = fast_float2::parse_partial(digits).ok()?;
        *slot = value;
        rest = &digits[used..];
    }
    rest.iter().all(is_gap).then_some(key)
}

fn parse_from_end<'a>(line: &'a [u8], values: &mut [f32]) -> Result<&'a [u8], Fault> {
    let expected = values.len();
    let wrong_length = || Fault::Length {
        expected,
        found: trailing_numbers(line),
    };
    if fields(line).count() <= expected {
        return Err(wrong_length());
    }
    let (mut rest, mut field) = (line, line);
    for slot in values.iter_mut().rev() {
        rest = trim_end(rest);
        (rest, field) = rest.split_at(rest.iter().rposition(is_gap).map_or(0, |gap| gap + 1));
        *slot = number(field).ok_or_else(|| Fault::NotANumber(excerpt(field)))?;
    }
    let key = trim_end(rest).trim_ascii_start();
    if swallows_a_value(key, field) {
        return Err(wrong_length());
    }
    Ok(key)
}

/// `Apollo 11 0.5 0.25` has a key of two words, but `moon 0.75 0.5 0.25` has a value too many.
pub fn swallows_a_value(key: &[u8], first_value: &[u8]) -> bool {
    let mut words = fields(key);
    words.next();
    words.next_back().is_some_and(|last| {
        let is_value = number(last).is_some() && last.iter().any(u8::is_ascii_digit);
        let unsigned = first_value.strip_prefix(b"-").unwrap_or(first_value);
        is_value && (!is_whole(last) || is_whole(unsigned))
    })
}

fn trim_end(text: &[u8]) -> &[u8] {
    &text[..text
        .iter()
        .rposition(|byte| !is_gap(byte))
        .map_or(0, |last| last + 1)]
}
