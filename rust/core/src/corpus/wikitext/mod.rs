//! Wikitext to the prose that a reader sees, with a paragraph on each line.
//!
//! Three passes run in MediaWiki's own order: `braces` (comments, references, templates), `inline`
//! (links, emphasis, HTML) and `lines` (tables, headings, lists). Each takes linear time: what nests
//! is kept on a stack of bounded depth, and a search that fails is never repeated.

mod braces;
mod entities;
mod inline;
mod lines;
mod tags;
mod templates;
#[cfg(test)]
mod tests;

pub use entities::push_unescaped;

/// Stands where a reader sees something that is not known here, such as a template's output. It is
/// part of no word, and no sentence that holds it is sampled.
pub const HOLE: char = '\u{1A}';
/// Starts a line that is counted but never sampled: a list's item.
pub const NOT_PROSE: u8 = 0x1F;
/// Templates or links that nest deeper are dropped.
const MAX_DEPTH: usize = 40;

/// Keeps its buffers from page to page.
#[derive(Default)]
pub struct Renderer {
    first: String,
    second: String,
}

impl Renderer {
    /// `hidden_namespaces` are the wiki's own names for File and Category, in lower case.
    pub fn render(&mut self, wikitext: &str, hidden_namespaces: &[String]) -> &str {
        self.first.clear();
        braces::expand(wikitext, &mut self.first);
        self.second.clear();
        inline::strip(&self.first, hidden_namespaces, &mut self.second);
        self.first.clear();
        lines::keep_prose(&self.second, &mut self.first);
        &self.first
    }
}

pub fn starts_with_ignoring_case(text: &str, prefix: &str) -> bool {
    let start = text.as_bytes().get(..prefix.len());
    start.is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
}

/// Where in the output the unclosed `{{` or `[[` begin.
#[derive(Default)]
struct Openings {
    starts: Vec<usize>,
}

impl Openings {
    fn open(&mut self, start: usize) {
        self.starts.push(start);
    }

    /// The innermost opening, and whether its content may be kept. Content is copied once for each
    /// level that keeps it, so the limit on depth is what keeps the time linear.
    fn close(&mut self) -> Option<(usize, bool)> {
        self.starts
            .pop()
            .map(|start| (start, self.starts.len() < MAX_DEPTH))
    }
}
