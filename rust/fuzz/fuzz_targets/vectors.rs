//! Any bytes are read or refused alike in blocks of any size, and what was read survives writing.
#![no_main]

use libfuzzer_sys::fuzz_target;
use repcore_core::vectors::Matrix;
use repcore_core::vectors::files::{Parser, Vectors, check_keys, encode_binary, encode_text};

fn parse(mut parser: Parser, bytes: &[u8], block: usize) -> Option<Vectors> {
    for block in bytes.chunks(block) {
        parser.feed(block).ok()?;
    }
    parser.finish().ok()
}

fuzz_target!(|input: &[u8]| {
    let Some((block, bytes)) = input.split_first() else {
        return;
    };
    let hasty = || Parser::new(None, None).with_head_bytes(32);
    let in_blocks = parse(hasty(), bytes, usize::from(*block) + 1);
    assert_eq!(in_blocks, parse(hasty(), bytes, usize::MAX));
    let Some(read) = parse(
        Parser::new(Some(bytes.len() as u64), None),
        bytes,
        usize::MAX,
    ) else {
        return;
    };
    let keys: Vec<&str> = read.keys().collect();
    let matrix = Matrix::new(&read.values, read.dimension);
    assert_eq!(keys.len(), matrix.len());
    assert!(read.values.iter().all(|value| value.is_finite()));
    let header = format!("{} {}\n", keys.len(), read.dimension).into_bytes();
    let read_back = |body| {
        parse(
            Parser::new(None, None),
            &[header.clone(), body].concat(),
            4096,
        )
    };
    if check_keys(&keys, false).is_ok() {
        assert_eq!(read_back(encode_text(&keys, matrix)).as_ref(), Some(&read));
    }
    // The bytes of a few floats can spell a line of text, so only the writing is tried here.
    if check_keys(&keys, true).is_ok() {
        read_back(encode_binary(&keys, matrix));
    }
});
