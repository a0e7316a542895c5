//! The first line lists names and the rest is text. Every sampled span must hold its name.
#![no_main]

use std::io::Cursor;

use libfuzzer_sys::fuzz_target;
use repcore_core::corpus::{Content, Counter, Entity, Format, Names, Settings, Source};

fuzz_target!(|bytes: &[u8]| {
    let input = String::from_utf8_lossy(bytes);
    let Some((list, text)) = input.split_once('\n') else {
        return;
    };
    let ignore_case = list.len() % 2 == 1;
    let name = |name: &str| Entity {
        name: name.into(),
        ..Entity::default()
    };
    let Ok(names) = Names::new(list.split('|').map(name).collect(), ignore_case) else {
        return;
    };
    let language = ["en", "de", "ja", "ru", "hi"][list.len() % 5].into();
    let settings = Settings {
        sentences: 3,
        ordinary_sentences: 3,
        words: true,
        language,
        block_bytes: 1 << 12,
        ..Settings::default()
    };
    let counter = Counter::new(names, settings);
    let format = Format::of(text.as_bytes()).filter(|&format| format == Format::Wrapped);
    let stream = Box::new(Cursor::new(text.to_owned()));
    let content = Content::Stream(stream, format.unwrap_or(Format::Text));
    counter
        .read(
            vec![Source {
                name: String::new(),
                content,
            }],
            1,
        )
        .unwrap();
    for (entity, sample) in counter
        .names()
        .entities()
        .iter()
        .zip(counter.finish().sentences)
    {
        for sentence in sample {
            let characters = sentence.text.chars().skip(sentence.span.start as usize);
            let spelled: String = characters.take(sentence.span.len()).collect();
            assert!(ignore_case || spelled == entity.name);
        }
    }
});
