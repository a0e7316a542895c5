//! Which characters make words, and which characters count as the same one.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

pub const SOFT_HYPHEN: &str = "\u{AD}";

/// How a character joins its neighbours into a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Space, punctuation or a symbol.
    Other,
    /// A letter, digit or mark of a script that puts spaces between words.
    Spaced,
    /// A run of katakana is one word, or マリ (Mali) would be found in every マリア (Maria).
    Katakana,
    /// Of a script without spaces, where a word may start at any character.
    Unspaced,
}

#[derive(Clone, Copy)]
pub struct Character {
    pub class: Class,
    /// It belongs to the character before it, so nothing starts or ends between the two.
    pub is_mark: bool,
    /// What it is compared as, with case kept and with case ignored.
    folded: [char; 2],
    /// The same without its accents.
    base: [char; 2],
}

impl Character {
    #[inline]
    pub fn of(c: char) -> Self {
        static COMMON: LazyLock<Vec<Character>> = LazyLock::new(|| {
            let basic_plane = (0..=0xFFFF).map(|code| char::from_u32(code).unwrap_or_default());
            basic_plane.map(Character::look_up).collect()
        });
        match COMMON.get(c as usize) {
            Some(&known) => known,
            None => Self::look_up(c),
        }
    }

    pub fn folded(self, ignore_case: bool) -> char {
        self.folded[usize::from(ignore_case)]
    }

    pub fn base(self, ignore_case: bool) -> char {
        self.base[usize::from(ignore_case)]
    }

    fn look_up(c: char) -> Self {
        // A variation selector is a mark, but it mostly follows an emoji, and changes no word.
        let is_selector = matches!(c, '\u{FE00}'..='\u{FE0F}' | '\u{E0100}'..='\u{E01EF}');
        let is_later_jamo = matches!(c, '\u{1161}'..='\u{11FF}');
        let is_mark = (is_combining_mark(c) || is_later_jamo) && !is_selector;
        let class = match c as u32 {
            _ if !is_mark && !c.is_alphanumeric() => Class::Other,
            0x3099..=0x309A | 0x30A1..=0x30FF | 0x31F0..=0x31FF | 0xFF66..=0xFF9F => {
                Class::Katakana
            }
            // Thai, Lao and Tibetan; Myanmar; Khmer; hiragana; Han.
            0x0E00..=0x0FFF | 0x1000..=0x109F | 0x1780..=0x17FF | 0x3041..=0x309F => {
                Class::Unspaced
            }
            0x3005..=0x3007 | 0x3400..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x3FFFF => {
                Class::Unspaced
            }
            _ => Class::Spaced,
        };
        let plain = match c {
            '’' | '‘' | 'ʼ' => '\'',
            '\u{A0}' | '\u{2002}'..='\u{200A}' | '\u{202F}' => ' ',
            '\u{2010}' | '\u{2011}' => '-',
            _ if class == Class::Other => c,
            _ => only(std::iter::once(c).nfc()).unwrap_or(c),
        };
        let bare = |c| std::iter::once(c).nfd().next().unwrap_or(c);
        let lower = without_case(plain);
        Self {
            class,
            is_mark,
            folded: [plain, lower],
            base: [bare(plain), without_case(bare(lower))],
        }
    }
}

/// A soft hyphen does not show, and would make Niger of the "Niger-ia" of a web page or a PDF.
#[inline]
pub fn without_soft_hyphens(text: &str) -> Cow<'_, str> {
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(SOFT_HYPHEN));
    match FINDER.find(text.as_bytes()) {
        Some(_) => text.replace(SOFT_HYPHEN, "").into(),
        None => text.into(),
    }
}

/// Going through the capital makes the two Greek sigmas equal. Turkish ı stays apart from i.
pub fn without_case(c: char) -> char {
    let lower = only(only(c.to_uppercase()).unwrap_or(c).to_lowercase());
    lower.filter(|l| l.is_ascii() == c.is_ascii()).unwrap_or(c)
}

pub fn only(mut characters: impl Iterator<Item = char>) -> Option<char> {
    characters.next().filter(|_| characters.next().is_none())
}

/// Whether a name whose outermost character is `inner` is a whole word beside `outer`.
fn stands_apart(outer: Class, inner: Class) -> bool {
    match outer {
        Class::Other | Class::Unspaced => true,
        Class::Spaced => matches!(inner, Class::Katakana | Class::Unspaced),
        Class::Katakana => inner != Class::Katakana,
    }
}

/// The characters on both sides of `at`, unless it is an end of the text.
pub fn around(text: &str, at: usize) -> Option<(Character, Character)> {
    let (before, after) = text.split_at(at);
    let pair = before.chars().next_back().zip(after.chars().next());
    pair.map(|(before, after)| (Character::of(before), Character::of(after)))
}

#[inline]
pub fn can_start_name(text: &str, at: usize) -> bool {
    if let Some(&[outer @ 0..0x80, 0..0x80]) = text.as_bytes().get(at.wrapping_sub(1)..=at) {
        return !outer.is_ascii_alphanumeric();
    }
    around(text, at)
        .is_none_or(|(outer, inner)| !inner.is_mark && stands_apart(outer.class, inner.class))
}

#[inline]
pub fn can_end_name(text: &str, at: usize) -> bool {
    if let Some(&[0..0x80, outer @ 0..0x80]) = text.as_bytes().get(at.wrapping_sub(1)..=at) {
        return !outer.is_ascii_alphanumeric();
    }
    around(text, at)
        .is_none_or(|(inner, outer)| !outer.is_mark && stands_apart(outer.class, inner.class))
}

/// Whether `next` is part of the same word as `previous`.
pub fn continues_word(previous: Character, next: Character) -> bool {
    match previous.class {
        Class::Other => false,
        Class::Unspaced => next.is_mark,
        Class::Spaced | Class::Katakana => next.is_mark || next.class == previous.class,
    }
}
