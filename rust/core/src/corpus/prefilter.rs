//! Finding the few places in a text at which a name may start.
//!
//! Whether a word is a name cannot be predicted, so a branch on it costs more than the test itself.
//! Each stage therefore writes its survivors to a list without branching, and the next reads that.

use std::sync::OnceLock;

use super::characters::Character;
use super::scan::{self, Lanes, STRIDE};

/// The text is taken in stretches whose lists stay in the nearest cache.
pub const STRETCH: usize = 2048;
/// Offsets written at a time, needed or not. A stride of prose seldom has more capitals.
const GROUP: usize = 6;
const ONES: u64 = u64::MAX / 0xFF;
const HIGH_BITS: u64 = ONES * 0x80;
/// Makes ASCII letters small, and leaves digits alone.
pub const CASE_BITS: u64 = ONES * 0x20;

/// Offsets in a stretch, with room for the writes that overshoot.
pub type Offsets = [u16; STRETCH + STRIDE];

type Pairs = [u64; 1 << 10];

pub struct Prefilter {
    ignore_case: bool,
    /// The least and the greatest ASCII byte with which a name starts.
    first_bytes: (u8, u8),
    /// Hashes of the first eight bytes of each name or, if it is shorter, of its first word.
    beginnings: Vec<u64>,
    /// By character of the basic plane: whether a name starts with it, accents and case aside.
    first_letters: Vec<bool>,
    /// For text that is not all ASCII, a bit for each pair of bytes with which a name may start.
    first_pairs: OnceLock<Box<Pairs>>,
}

impl Prefilter {
    pub fn new(expected_names: usize, ignore_case: bool) -> Self {
        let words = expected_names.next_power_of_two().clamp(1 << 9, 1 << 18);
        Self {
            ignore_case,
            first_bytes: (b'Z', b'Z'),
            beginnings: vec![0; words],
            first_letters: vec![false; 1 << 16],
            first_pairs: OnceLock::new(),
        }
    }

    pub fn insert(&mut self, name: &str) {
        let mut characters = name.chars().map(Character::of).peekable();
        let Some(base) = characters.peek().map(|first| first.base(self.ignore_case)) else {
            return;
        };
        self.first_pairs.take();
        if let Some(is_first) = self.first_letters.get_mut(base as usize) {
            *is_first = true;
        }
        if base.is_ascii() {
            let least = if self.ignore_case {
                base.to_ascii_uppercase()
            } else {
                base
            };
            let (low, high) = self.first_bytes;
            self.first_bytes = (low.min(least as u8), high.max(base as u8));
        }
        let (mut eight, mut length) = ([0; 8], 0);
        for (byte, character) in eight.iter_mut().zip(characters) {
            let folded = character.folded(false);
            if !folded.is_ascii() {
                return;
            }
            (*byte, length) = (folded as u8, length + 1);
        }
        let (whole, first_word) = self.keys(u64::from_le_bytes(eight));
        let (word, bit) = self.place(if length == 8 { whole } else { first_word });
        self.beginnings[word] |= 1 << bit;
    }

    /// The offsets from `from`, within one stretch, at which a name may start.
    pub fn candidates<'a>(&self, bytes: &[u8], from: usize, offsets: &'a mut Offsets) -> &'a [u16] {
        let first_pairs = self.first_pairs.get_or_init(|| self.list_first_pairs());
        let kept = scan::tuned(
            #[inline(always)]
            || {
                let starts = self.word_starts(bytes, from, offsets);
                self.keep_beginnings(&bytes[from..], first_pairs, &mut offsets[..starts])
            },
        );
        &offsets[..kept]
    }

    /// Moves the offsets at which a name's beginning stands to the front, and counts them.
    #[inline(always)]
    fn keep_beginnings(&self, bytes: &[u8], first_pairs: &Pairs, offsets: &mut [u16]) -> usize {
        let has = |key| {
            let (word, bit) = self.place(key);
            self.beginnings[word] >> bit
        };
        let mut kept = 0;
        for index in 0..offsets.len() {
            let offset = offsets[index];
            let sixteen = u128::from_le_bytes(scan::load(bytes, usize::from(offset)));
            let (eight, ninth) = (sixteen as u64, (sixteen >> 64) as u8);
            // A mark in the ninth byte would change the eighth.
            let is_ascii = (eight | u64::from(ninth)) & HIGH_BITS == 0;
            let (whole, first_word) = self.keys(eight);
            let pair = usize::from(eight as u16);
            let may_start = std::hint::select_unpredictable(
                is_ascii,
                has(whole) | has(first_word),
                first_pairs[pair / 64] >> (pair % 64),
            );
            offsets[kept] = offset;
            kept += (may_start & 1) as usize;
        }
        kept
    }

    /// Lists the likely first bytes that follow no ASCII letter or digit, and all other characters.
    #[inline(always)]
    fn word_starts(&self, bytes: &[u8], from: usize, offsets: &mut Offsets) -> usize {
        let (low, high) = self.first_bytes;
        let mut in_word = u64::from(from > 0 && bytes[from - 1].is_ascii_alphanumeric());
        let mut listed = 0;
        for base in (0..STRETCH.min(bytes.len() - from)).step_by(STRIDE) {
            let chunk = scan::load(bytes, from + base);
            let alphanumeric = scan::mask(&chunk, Lanes::alphanumeric);
            let mut starts = scan::mask(&chunk, |lanes| lanes.between(low.max(1), high))
                & !(alphanumeric << 1 | in_word)
                | scan::mask(&chunk, Lanes::leading);
            in_word = alphanumeric >> (STRIDE - 1);
            let mut slot = listed;
            listed += starts.count_ones() as usize;
            loop {
                for offset in &mut offsets[slot..slot + GROUP] {
                    *offset = (base as u32 + starts.trailing_zeros()) as u16;
                    starts &= starts.wrapping_sub(1);
                }
                slot += GROUP;
                if starts == 0 {
                    break;
                }
            }
        }
        listed
    }

    /// All eight ASCII bytes, and only the letters and digits with which they start.
    #[inline(always)]
    fn keys(&self, eight: u64) -> (u64, u64) {
        let folded = eight | (CASE_BITS * u64::from(self.ignore_case));
        let ends = word_ends(eight);
        (
            folded,
            folded & ((ends & ends.wrapping_neg()) >> 7).wrapping_sub(1),
        )
    }

    #[inline(always)]
    fn place(&self, key: u64) -> (usize, u64) {
        let hash = key.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (
            (hash >> 40) as usize & (self.beginnings.len() - 1),
            hash >> 58,
        )
    }

    fn list_first_pairs(&self) -> Box<Pairs> {
        let mut pairs = Box::new([0; 1 << 10]);
        let mut add = |first: u8, second: u8| {
            let pair = usize::from(u16::from_le_bytes([first, second]));
            pairs[pair / 64] |= 1 << (pair % 64);
        };
        let is_first = |c| {
            let base = Character::of(c).base(self.ignore_case);
            self.first_letters.get(base as usize) != Some(&false)
        };
        for c in ('\0'..='\u{FFFF}').filter(|&c| is_first(c)) {
            match *c.encode_utf8(&mut [0; 4]).as_bytes() {
                [first, second, ..] => add(first, second),
                _ => (0..=u8::MAX).for_each(|second| add(c as u8, second)),
            }
        }
        // Characters beyond the basic plane are too rare to tell apart.
        for first in 0xF0..=0xF4 {
            (0x80..=0xBF).for_each(|second| add(first, second));
        }
        pairs
    }
}

/// The high bit of each of the eight bytes that is not an ASCII letter or digit.
#[inline(always)]
pub fn word_ends(eight: u64) -> u64 {
    let between = |bytes: u64, low: u8, high: u8| {
        (bytes + ONES * u64::from(0x80 - low)) & !(bytes + ONES * u64::from(0x7F - high))
    };
    let ascii = eight & !HIGH_BITS;
    let found = between(ascii | CASE_BITS, b'a', b'z') | between(ascii, b'0', b'9');
    (!found | eight) & HIGH_BITS
}
