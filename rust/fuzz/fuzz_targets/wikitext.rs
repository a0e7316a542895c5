//! Any wikitext renders, to prose of bounded size that does not depend on the page before it.
#![no_main]

use libfuzzer_sys::fuzz_target;
use repcore_core::corpus::Renderer;

fuzz_target!(|bytes: &[u8]| {
    let wikitext = String::from_utf8_lossy(bytes);
    let mut renderer = Renderer::default();
    let prose = renderer.render(&wikitext, &["datei".into()]);
    assert!(prose.len() <= 5 * wikitext.len());
    assert_eq!(renderer.render("''Togo'' is small.", &[]), "Togo is small.");
});
