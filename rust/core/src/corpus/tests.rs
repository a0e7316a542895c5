//! The fast paths against plain references, and any splitting against none.

use std::collections::BTreeMap;
use std::io::Cursor;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::blocks::LONG_LINE_BYTES;
use super::matcher::Matcher;
use super::words::WordCounts;
use super::*;

/// Few enough that names keep overlapping, with a member of each kind that the matcher tells apart.
const PIECES: [&str; 34] = [
    "a", "A", "b", "e", "E", "ab", "Abcdefg", "Abcdefgh", "1", " ", " ", " ", "\u{A0}", ".", "-",
    "'", "’", "_", "é", "É", "e\u{301}", "\u{301}", "ß", "я", "Я", "日", "本", "の", "マ", "リ",
    "😀", "𝐀", "\n", "\0",
];
const PROSE: [&str; 16] = [
    "Chad",
    "Chad",
    "Niger",
    "New Guinea",
    "Guinea",
    "Côte d’Ivoire",
    "The",
    "is",
    "far from",
    "big",
    "land.",
    "sea.",
    "St.",
    "\"no\"",
    "日本。",
    "\n",
];

fn joined(
    pieces: &'static [&str],
    sizes: std::ops::Range<usize>,
    glue: &'static str,
) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), sizes).prop_map(move |parts| parts.join(glue))
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || is_combining_mark(c)
}

/// Whether a name's outermost character runs on into its neighbour.
fn runs_on(outer: char, inner: char) -> bool {
    let (is_unspaced, is_katakana) = (|c| "日本の".contains(c), |c| "マリ".contains(c));
    if is_katakana(outer) {
        return is_katakana(inner);
    }
    is_word(outer) && !is_unspaced(outer) && !is_unspaced(inner) && !is_katakana(inner)
}

fn normal(text: &str, ignore_case: bool) -> String {
    let plain = text
        .nfc()
        .collect::<String>()
        .replace('’', "'")
        .replace('\u{A0}', " ");
    if ignore_case {
        plain.to_lowercase()
    } else {
        plain
    }
}

/// Tries every range of the text.
fn naive_mentions(names: &[String], text: &str, ignore_case: bool) -> Vec<(usize, usize, u32)> {
    let names: Vec<_> = names.iter().map(|name| normal(name, ignore_case)).collect();
    let edges: Vec<_> = (0..=text.len())
        .filter(|&at| text.is_char_boundary(at))
        .filter(|&at| at == 0 || !text[at..].starts_with(is_combining_mark))
        .collect();
    let around = |at: usize| {
        text[..at]
            .chars()
            .next_back()
            .zip(text[at..].chars().next())
    };
    let mut found: Vec<(usize, usize, u32)> = Vec::new();
    for &start in &edges {
        if found.last().is_some_and(|last| start < last.1)
            || around(start).is_some_and(|(outer, inner)| runs_on(outer, inner))
        {
            continue;
        }
        let ends = edges
            .iter()
            .rev()
            .filter(|&&end| end > start && end - start < 64);
        let mut ends =
            ends.filter(|&&end| !around(end).is_some_and(|(inner, outer)| runs_on(outer, inner)));
        found.extend(ends.find_map(|&end| {
            let candidate = normal(&text[start..end], ignore_case);
            Some((
                start,
                end,
                names.iter().position(|name| *name == candidate)? as u32,
            ))
        }));
    }
    found
}

fn naive_words(text: &str) -> BTreeMap<String, u64> {
    let script = |c| {
        ["日本の", "マリ"]
            .iter()
            .position(|script| script.contains(c))
    };
    let mut words = vec![String::new()];
    for c in text.chars() {
        let first = words[words.len() - 1].chars().next();
        let joins = first.is_some_and(|first| {
            is_combining_mark(c) || is_word(c) && script(c) == script(first) && script(c) != Some(0)
        });
        if !joins {
            words.push(String::new());
        }
        if is_word(c) {
            words.last_mut().unwrap().push(c);
        }
    }
    let mut counts = BTreeMap::new();
    for word in words.iter().filter(|word| !word.is_empty()) {
        *counts.entry(word.nfc().collect()).or_default() += 1;
    }
    counts
}

fn count(parts: &[String], format: Format, block_bytes: usize, threads: usize) -> Totals {
    let names = [
        "Chad",
        "Niger",
        "New Guinea",
        "Guinea",
        "Côte d'Ivoire",
        "日本",
    ];
    let entities = names.map(|name| Entity {
        name: name.into(),
        ..Entity::default()
    });
    let settings = Settings {
        sentences: 3,
        ordinary_sentences: 3,
        words: true,
        block_bytes,
        ..Settings::default()
    };
    let counter = Counter::new(Names::new(entities.into(), false).unwrap(), settings);
    let sources = parts.iter().map(|part| Source {
        name: "part".into(),
        content: Content::Stream(Box::new(Cursor::new(part.clone())), format),
    });
    counter.read(sources.collect(), threads).unwrap();
    counter.finish()
}

fn serialised(documents: &[String], format: Format) -> String {
    let record = |text: &String| match format {
        Format::Text => format!("{text}\n"),
        Format::Wrapped => format!("{text}\n\n"),
        Format::MediaWiki => format!(
            "<page><ns>0</ns><revision><text>Niger was here.</text></revision>\
             <revision><text>{text}</text></revision></page>\n"
        ),
        _ => format!("{}\n", serde_json::json!({ "text": text })),
    };
    let records: String = documents.iter().map(record).collect();
    match format {
        Format::MediaWiki => format!("<mediawiki>{records}</mediawiki>"),
        _ => records,
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_matcher_agrees_with_a_naive_one(
        names in prop::collection::vec(joined(&PIECES[..32], 1..4, ""), 1..12),
        fillers in prop::collection::vec((joined(&PIECES, 0..4, ""), 0usize..12), 0..25),
        ignore_case: bool,
    ) {
        let names: Vec<_> = names.into_iter()
            .filter(|name| !name.starts_with(|c: char| c.is_whitespace() || is_combining_mark(c)))
            .collect();
        let mut text = String::from(" ");
        for (filler, pick) in fillers {
            text += &filler;
            match (names.get(pick / 2), pick % 2) {
                (Some(name), 0) => text.extend(name.nfd()),
                (name, _) => text.extend(name.map(String::as_str)),
            }
        }
        let mut matcher = Matcher::new(names.len(), ignore_case);
        for (pattern, name) in (0..).zip(&names) {
            matcher.insert(name, pattern);
        }
        let mut mentions = Vec::new();
        matcher.find(&text, &mut mentions);
        let found: Vec<_> = mentions.iter().map(|m| (m.start, m.end, m.pattern)).collect();
        prop_assert_eq!(found, naive_mentions(&names, &text, ignore_case));
    }

    #[test]
    fn words_agree_with_a_naive_count(text in joined(&PIECES, 0..150, ""), long in 0usize..150) {
        let text = format!("{}é{text}{}", "x".repeat(long), "y".repeat(long));
        let mut words = WordCounts::default();
        words.add_text(&text);
        prop_assert_eq!(BTreeMap::from_iter(words.into_sorted(false)), naive_words(&text));
    }

    #[test]
    fn blocks_threads_and_files_change_nothing(
        documents in prop::collection::vec(joined(&PROSE, 0..40, " "), 1..10),
        format in select(&[Format::Text, Format::Wrapped, Format::JsonLines, Format::MediaWiki]),
        block_bytes in 1usize..200,
        per_file in 1usize..6,
        threads in 1usize..4,
    ) {
        let whole = count(&[serialised(&documents, format)], format, 1 << 16, 1);
        let files: Vec<_> = documents.rchunks(per_file).map(|part| serialised(part, format)).collect();
        prop_assert_eq!(count(&files, format, block_bytes, threads), whole);
    }
}

#[test]
fn a_line_of_any_length_is_cut_only_between_names() {
    for unit in ["New Guinea ", "New Guinea,", "日本", "Côte d’Ivoire. "] {
        let repeats = 2 * LONG_LINE_BYTES / unit.len() + 7;
        let line = [unit.repeat(repeats)];
        let totals = count(&line, Format::Text, 1 << 18, 2);
        assert_eq!(
            totals.name_mentions.iter().sum::<u64>(),
            repeats as u64,
            "{unit}"
        );
        assert_eq!(
            (totals.name_mentions[3], totals.documents),
            (0, 3),
            "{unit}"
        );
        assert_eq!(count(&line, Format::Text, 100_003, 1), totals);
    }
}
