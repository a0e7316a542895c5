//! The third pass: drops tables and headings, marks lists, and joins the lines of a paragraph.

use memchr::memmem::Finder;

use super::{HOLE, NOT_PROSE};

pub fn keep_prose(text: &str, out: &mut String) {
    let double_space = Finder::new("  ");
    let mut open_tables = 0usize;
    let mut in_paragraph = false;
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]) {
        let line = text[start..end].trim_ascii();
        start = end + 1;
        let continues = std::mem::take(&mut in_paragraph);
        let content = line.trim_start_matches([HOLE, ' ', ':', '*', '#', ';']);
        let is_item = line.starts_with([':', '*', '#', ';']);
        match content.as_bytes() {
            [b'{', b'|', ..] => open_tables += 1,
            [b'|', b'}', ..] => open_tables = open_tables.saturating_sub(1),
            [b'=', b'=', third, ..] if *third != b'=' && is_heading(content) => {
                // A template may have closed a table, and no table spans two main sections.
                open_tables = 0;
            }
            // Rows and cells also turn up in tables that a template opened.
            [] | [b'|' | b'!', ..] | [b'-', b'-', b'-', b'-', ..] => {}
            _ if open_tables > 0 || is_heading(content) => {}
            _ => {
                if !out.is_empty() {
                    out.push(if continues && !is_item { ' ' } else { '\n' });
                }
                if is_item {
                    out.push(char::from(NOT_PROSE));
                }
                let mut rest = if is_item { content } else { line };
                while let Some(at) = double_space.find(rest.as_bytes()) {
                    out.push_str(&rest[..=at]);
                    rest = rest[at..].trim_ascii_start();
                }
                out.push_str(rest);
                in_paragraph = !is_item;
            }
        }
    }
}

fn is_heading(line: &str) -> bool {
    line.starts_with('=') && line.trim_end_matches([HOLE, ' ']).ends_with('=')
}
