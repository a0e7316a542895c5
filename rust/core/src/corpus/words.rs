//! The exact count of every word.

use hashbrown::HashMap;
use rayon::slice::ParallelSliceMut;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::characters::{Character, Class, continues_word, without_case};
use super::scan::{self, Lanes, STRIDE};

const BATCH: usize = 256;

/// Nearly every word fits in one or two integers, which hash and compare without a pointer.
#[derive(Default)]
pub struct WordCounts {
    up_to_8_bytes: HashMap<u64, u64>,
    up_to_16_bytes: HashMap<[u64; 2], u64>,
    longer: HashMap<String, u64>,
}

impl WordCounts {
    pub fn add_text(&mut self, text: &str) {
        scan::tuned(
            #[inline(always)]
            || self.add_in_batches(text),
        );
    }

    #[inline(always)]
    fn add_in_batches(&mut self, text: &str) {
        // Look-ups that run back to back overlap their cache misses, and sorting the words into
        // two lists takes no branch on their length.
        let (mut short, mut shorts) = ([0; BATCH], 0);
        let (mut long, mut longs) = ([(0, 0); BATCH], 0);
        let mut flush = |short: &[u64], long: &[(usize, usize)]| {
            for &word in short {
                *self.up_to_8_bytes.entry(word).or_default() += 1;
            }
            for &(start, end) in long {
                self.add(text, start, end, 1);
            }
        };
        for_each_word(
            text,
            #[inline(always)]
            |start, end| {
                let is_short = end - start <= 8;
                short[shorts % BATCH] = packed(text, start, (end - start).min(8));
                long[longs % BATCH] = (start, end);
                shorts += usize::from(is_short);
                longs += usize::from(!is_short);
                if shorts + longs == BATCH {
                    flush(&short[..shorts], &long[..longs]);
                    (shorts, longs) = (0, 0);
                }
            },
        );
        flush(&short[..shorts], &long[..longs]);
    }

    #[inline(always)]
    fn add(&mut self, text: &str, start: usize, end: usize, count: u64) {
        let length = end - start;
        let total = if length <= 8 {
            self.up_to_8_bytes
                .entry(packed(text, start, length))
                .or_default()
        } else if length <= 16 {
            let key = [packed(text, start, 8), packed(text, start + 8, length - 8)];
            self.up_to_16_bytes.entry(key).or_default()
        } else {
            self.longer.entry_ref(&text[start..end]).or_default()
        };
        *total += count;
    }

    pub fn absorb(&mut self, other: Self) {
        fn add_all<K: Eq + std::hash::Hash>(into: &mut HashMap<K, u64>, mut from: HashMap<K, u64>) {
            if from.len() > into.len() {
                std::mem::swap(into, &mut from);
            }
            for (key, count) in from {
                *into.entry(key).or_default() += count;
            }
        }
        add_all(&mut self.up_to_8_bytes, other.up_to_8_bytes);
        add_all(&mut self.up_to_16_bytes, other.up_to_16_bytes);
        add_all(&mut self.longer, other.longer);
    }

    /// The words in normal form (NFC), commonest first and then in order of their bytes.
    pub fn into_sorted(self, ignore_case: bool) -> Vec<(String, u64)> {
        let mut words: Vec<_> = self.into_words().collect();
        let mut changed = false;
        for (word, _) in &mut words {
            if !word.is_ascii() && !is_nfc(word) {
                *word = word.nfc().collect();
                changed = true;
            }
            if ignore_case {
                *word = word.chars().map(without_case).collect();
            }
        }
        if changed || ignore_case {
            let mut joined = Self::default();
            for (word, count) in words.drain(..) {
                joined.add(&word, 0, word.len(), count);
            }
            words.extend(joined.into_words());
        }
        words.par_sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        words
    }

    fn into_words(self) -> impl Iterator<Item = (String, u64)> {
        let short = self
            .up_to_8_bytes
            .into_iter()
            .map(|(key, count)| ([key, 0], count));
        let packed = short.chain(self.up_to_16_bytes).map(|(key, count)| {
            let bytes = key.map(u64::to_le_bytes);
            let padded = String::from_utf8_lossy(bytes.as_flattened());
            (padded.trim_end_matches('\0').to_owned(), count)
        });
        packed.chain(self.longer)
    }
}

/// One to eight bytes as an integer.
#[inline(always)]
fn packed(text: &str, at: usize, length: usize) -> u64 {
    u64::from_le_bytes(scan::load(text.as_bytes(), at)) & (u64::MAX >> (64 - 8 * length))
}

/// Calls `visit` with the byte range of each word.
#[inline(always)]
pub fn for_each_word(text: &str, mut visit: impl FnMut(usize, usize)) {
    // A run is letters, digits and anything outside ASCII. Only runs with the last need decoding.
    let mut open: Option<(usize, bool)> = None;
    for base in (0..=text.len()).step_by(STRIDE) {
        let chunk = scan::load(text.as_bytes(), base);
        let non_ascii = scan::mask(&chunk, Lanes::non_ascii);
        let in_run = scan::mask(&chunk, Lanes::alphanumeric) | non_ascii;
        let follows_run = in_run << 1 | u64::from(open.is_some());
        let mut starts = scan::bits(in_run & !follows_run);
        let mut unseen = non_ascii;
        for end in scan::bits(!in_run & follows_run) {
            let opened_here = || (base + starts.next().unwrap_or_default(), false);
            let (start, decode) = open.take().unwrap_or_else(opened_here);
            let before_end = (1 << end) - 1;
            if decode || unseen & before_end != 0 {
                unseen &= !before_end;
                split_run(&text[start..base + end], &mut |from, to| {
                    visit(start + from, start + to)
                });
            } else {
                visit(start, base + end);
            }
        }
        let unfinished = open.or(starts.next().map(|start| (base + start, false)));
        open = unfinished.map(|(start, decode)| (start, decode || unseen != 0));
    }
}

#[inline(never)]
fn split_run(run: &str, visit: &mut dyn FnMut(usize, usize)) {
    let mut word: Option<(usize, Character)> = None;
    for (at, c) in run.char_indices() {
        let next = Character::of(c);
        if let Some((start, first)) = word {
            if continues_word(first, next) {
                continue;
            }
            visit(start, at);
        }
        word = (next.class != Class::Other).then_some((at, next));
    }
    if let Some((start, _)) = word {
        visit(start, run.len());
    }
}
