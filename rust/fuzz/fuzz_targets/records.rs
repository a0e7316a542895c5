//! Any bytes, as a dump, JSON Lines or text, are counted or refused alike in blocks of any size.
#![no_main]

use std::io::Cursor;

use libfuzzer_sys::fuzz_target;
use repcore_core::corpus::{Content, Counter, Entity, Format, Names, Settings, Source, Totals};

fn count(bytes: &[u8], format: Format, block_bytes: usize) -> Option<Totals> {
    let name = |name: &str| Entity {
        name: name.into(),
        ..Entity::default()
    };
    let names = Names::new(vec![name("Chad"), name("United States")], false).unwrap();
    let settings = Settings {
        sentences: 2,
        ordinary_sentences: 2,
        block_bytes,
        ..Settings::default()
    };
    let counter = Counter::new(names, settings);
    let content = Content::Stream(Box::new(Cursor::new(bytes.to_vec())), format);
    counter
        .read(
            vec![Source {
                name: String::new(),
                content,
            }],
            1,
        )
        .ok()?;
    Some(counter.finish())
}

fuzz_target!(|bytes: &[u8]| {
    if let Some(format) = Format::of(bytes)
        && let Some(whole) = count(bytes, format, 1 << 14)
    {
        assert_eq!(count(bytes, format, 1 + bytes.len() % 97), Some(whole));
    }
});
