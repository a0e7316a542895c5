//! Finding whole-word names, leftmost and longest first.
//!
//! Vector instructions pick the places where a name could start, a bit table rejects most of those by
//! their first step, and a trie decides the rest. A step is up to eight ASCII letters and digits, or
//! one other character with its marks, so a typical name takes one to three look-ups.

use hashbrown::HashMap;
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use super::characters::{Character, can_end_name, can_start_name, only};
use super::scan::{self, Lanes, STRIDE};

const ROOT: u32 = 0;
const NO_PATTERN: u32 = u32::MAX;
const ONES: u64 = u64::MAX / 0xFF;
const HIGH_BITS: u64 = ONES * 0x80;
/// Set in the key of every step that is not ASCII.
const NOT_ASCII: u64 = 1 << 63;
/// No combining mark starts with a lower byte.
const FIRST_MARK_BYTE: u8 = 0xCC;

/// A pattern found in a text, with its range in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mention {
    pub start: usize,
    pub end: usize,
    pub pattern: u32,
}

#[derive(Clone, Copy)]
struct Node {
    id: u32,
    pattern: u32,
    has_children: bool,
}

pub struct Matcher {
    ignore_case: bool,
    edges: HashMap<(u32, u64), Node>,
    /// One bit per hash of a first step. Its length is a power of two.
    first_steps: Vec<u64>,
    /// Some name starts with a small letter or punctuation. Other sets skip most words unseen.
    starts_anywhere: bool,
}

impl Matcher {
    pub fn new(expected_patterns: usize, ignore_case: bool) -> Self {
        let words = expected_patterns.next_power_of_two().clamp(1 << 9, 1 << 18);
        Self {
            ignore_case,
            edges: HashMap::with_capacity(expected_patterns),
            first_steps: vec![0; words],
            starts_anywhere: false,
        }
    }

    /// Adds a non-empty name as `pattern`. If an equivalent name is there, returns its pattern.
    pub fn insert(&mut self, name: &str, pattern: u32) -> Option<u32> {
        let (mut key, mut at) = self.step(name, 0);
        let (word, bit) = self.first_step_bit(key);
        self.first_steps[word] |= bit;
        let first = key as u8;
        self.starts_anywhere |=
            key & NOT_ASCII == 0 && !first.is_ascii_uppercase() && !first.is_ascii_digit();
        // A composed letter may be written as an ASCII letter and a mark.
        self.starts_anywhere |= key & NOT_ASCII != 0
            && name.nfd().next().is_some_and(|base| {
                base.is_ascii() && (self.ignore_case || !base.is_ascii_uppercase())
            });
        let mut parent = ROOT;
        loop {
            let fresh = Node {
                id: self.edges.len() as u32 + 1,
                pattern: NO_PATTERN,
                has_children: false,
            };
            let node = self.edges.entry((parent, key)).or_insert(fresh);
            if at == name.len() {
                if node.pattern != NO_PATTERN {
                    return Some(node.pattern);
                }
                node.pattern = pattern;
                return None;
            }
            node.has_children = true;
            parent = node.id;
            (key, at) = self.step(name, at);
        }
    }

    /// Replaces `mentions` with those in `text`, in order.
    pub fn find(&self, text: &str, mentions: &mut Vec<Mention>) {
        mentions.clear();
        if self.starts_anywhere {
            self.find_from(text, mentions, |lanes| lanes.between(b'!', b'~'));
        } else {
            self.find_from(text, mentions, |lanes| {
                lanes.between(b'A', b'Z') | lanes.between(b'0', b'9')
            });
        }
    }

    #[inline(always)]
    fn find_from(
        &self,
        text: &str,
        mentions: &mut Vec<Mention>,
        starts_name: impl Fn(Lanes) -> wide::i8x16 + Copy,
    ) {
        let mut in_word = 0;
        let mut resume = 0;
        for base in (0..text.len()).step_by(STRIDE) {
            let chunk = scan::load(text.as_bytes(), base);
            let alphanumeric = scan::mask(&chunk, Lanes::alphanumeric);
            let candidates = scan::mask(&chunk, starts_name) & !(alphanumeric << 1 | in_word)
                | scan::mask(&chunk, Lanes::leading);
            in_word = alphanumeric >> (STRIDE - 1);
            for start in scan::bits(candidates).map(|offset| base + offset) {
                let (key, end) = self.step(text, start);
                let (word, bit) = self.first_step_bit(key);
                if self.first_steps[word] & bit != 0
                    && start >= resume
                    && let Some(mention) = self.longest(text, start, key, end)
                {
                    resume = mention.end;
                    mentions.push(mention);
                }
            }
        }
    }

    /// The longest whole-word name at `start`, whose first step has been taken.
    #[inline(never)]
    fn longest(&self, text: &str, start: usize, mut key: u64, mut end: usize) -> Option<Mention> {
        let mut parent = ROOT;
        let mut found = None;
        while let Some(node) = self.edges.get(&(parent, key)) {
            if node.pattern != NO_PATTERN && can_end_name(text, end) {
                let pattern = node.pattern;
                found = Some(Mention {
                    start,
                    end,
                    pattern,
                });
            }
            if !node.has_children || end == text.len() {
                break;
            }
            parent = node.id;
            (key, end) = self.step(text, end);
        }
        found.filter(|_| can_start_name(text, start))
    }

    #[inline(always)]
    fn first_step_bit(&self, key: u64) -> (usize, u64) {
        let hash = key.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let word = (hash >> 40) as usize & (self.first_steps.len() - 1);
        (word, 1 << (hash >> 58))
    }

    /// The key of the step at `at`, and where it ends. Equivalent texts give equal keys.
    #[inline(always)]
    fn step(&self, text: &str, at: usize) -> (u64, usize) {
        let bytes = text.as_bytes();
        let eight = u64::from_le_bytes(scan::load(bytes, at));
        let mut length = alphanumeric_prefix(eight);
        let after = at + length.max(1);
        if bytes.get(after).is_some_and(|&b| b >= FIRST_MARK_BYTE) && starts_mark(text, after) {
            // The last letter belongs with its mark.
            length = length.saturating_sub(1);
        } else if length == 0 && bytes[at].is_ascii() {
            return (u64::from(bytes[at]), at + 1);
        }
        if length == 0 {
            return self.character_step(text, at);
        }
        let folded = eight | (ONES * 0x20 * u64::from(self.ignore_case));
        (folded & (u64::MAX >> (64 - 8 * length)), at + length)
    }

    #[inline(never)]
    fn character_step(&self, text: &str, at: usize) -> (u64, usize) {
        let fold = |c| Character::of(c).folded(self.ignore_case);
        let key_of = |c: char| u64::from(c) | if c.is_ascii() { 0 } else { NOT_ASCII };
        let mut characters = text[at..].chars();
        let first = characters.next().unwrap_or_default();
        // Real text never stacks this many, and the limit keeps a run of marks linear.
        let marks = characters
            .take(30)
            .take_while(|&c| Character::of(c).is_mark);
        let marks: usize = marks.map(char::len_utf8).sum();
        let end = at + first.len_utf8() + marks;
        if marks == 0 && !matches!(first, '\u{0958}'..='\u{0B5D}' | '\u{FB1D}'..='\u{FB4E}') {
            return (key_of(fold(first)), end);
        }
        // The ranges above hold letters whose normal form is a letter and a mark.
        let normal: String = text[at..end].nfc().map(fold).collect();
        let hashed = || xxh3_64(normal.as_bytes()) | NOT_ASCII;
        (only(normal.chars()).map_or_else(hashed, key_of), end)
    }
}

#[inline(never)]
fn starts_mark(text: &str, at: usize) -> bool {
    text[at..].starts_with(|c| Character::of(c).is_mark)
}

/// How many of the eight bytes, from the lowest, are ASCII letters or digits.
#[inline(always)]
fn alphanumeric_prefix(eight: u64) -> usize {
    let between = |bytes: u64, low: u8, high: u8| {
        (bytes + ONES * u64::from(0x80 - low)) & !(bytes + ONES * u64::from(0x7F - high))
    };
    let ascii = eight & !HIGH_BITS;
    let found = between(ascii | (ONES * 0x20), b'a', b'z') | between(ascii, b'0', b'9');
    ((!found | eight) & HIGH_BITS).trailing_zeros() as usize / 8
}
