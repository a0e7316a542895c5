//! Finding whole-word names, leftmost and longest first.
//!
//! The prefilter picks the places where a name could start, and a trie decides. A step in the trie is
//! up to eight ASCII letters and digits, or one other character with its marks, so a typical name
//! takes one to three look-ups.

use hashbrown::HashMap;
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use super::characters::{Character, can_end_name, can_start_name, only};
use super::prefilter::{CASE_BITS, Prefilter, STRETCH, word_ends};
use super::scan::{self, STRIDE};

const ROOT: u32 = 0;
const NO_PATTERN: u32 = u32::MAX;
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
    prefilter: Prefilter,
}

impl Matcher {
    pub fn new(expected_patterns: usize, ignore_case: bool) -> Self {
        Self {
            ignore_case,
            edges: HashMap::with_capacity(expected_patterns),
            prefilter: Prefilter::new(expected_patterns, ignore_case),
        }
    }

    /// Adds a non-empty name as `pattern`. If an equivalent name is there, returns its pattern.
    pub fn insert(&mut self, name: &str, pattern: u32) -> Option<u32> {
        let (mut key, mut at) = self.step(name, 0);
        self.prefilter.insert(name);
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
        let mut offsets = [0; STRETCH + STRIDE];
        let mut resume = 0;
        for from in (0..text.len()).step_by(STRETCH) {
            for &offset in self
                .prefilter
                .candidates(text.as_bytes(), from, &mut offsets)
            {
                let start = from + usize::from(offset);
                if start >= resume
                    && let Some(mention) = self.longest(text, start)
                {
                    resume = mention.end;
                    mentions.push(mention);
                }
            }
        }
    }

    /// The longest whole-word name at `start`.
    fn longest(&self, text: &str, start: usize) -> Option<Mention> {
        if !can_start_name(text, start) {
            return None;
        }
        let (mut key, mut end) = self.step(text, start);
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
        found
    }

    /// The key of the step at `at`, and where it ends. Equivalent texts give equal keys.
    #[inline(always)]
    fn step(&self, text: &str, at: usize) -> (u64, usize) {
        let bytes = text.as_bytes();
        let eight = u64::from_le_bytes(scan::load(bytes, at));
        let mut length = word_ends(eight).trailing_zeros() as usize / 8;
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
        let folded = eight | (CASE_BITS * u64::from(self.ignore_case));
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
