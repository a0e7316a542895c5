//! The articles in a MediaWiki XML export, of any schema from 0.3 to 0.11.
//!
//! An export escapes every `<` of its content, so searching for a tag finds exactly that tag.

use memchr::memmem::{self, Finder};

use super::error::{Fault, Located};
use super::wikitext::{push_unescaped, starts_with_ignoring_case};

/// Every wiki understands these, besides its own names.
const CANONICAL_NAMESPACES: [&str; 12] = [
    "Talk",
    "User",
    "Project",
    "Wikipedia",
    "File",
    "Image",
    "MediaWiki",
    "Template",
    "Help",
    "Category",
    "Portal",
    "Module",
];

/// What the head of a dump says about its wiki.
#[derive(Default)]
pub struct Site {
    pub language: Option<String>,
    namespaces: Vec<String>,
    /// The wiki's own names for File and Category, in lower case. Links to those show no prose.
    pub hidden_namespaces: Vec<String>,
}

pub struct Article<'a> {
    pub id: Option<&'a str>,
    /// The wikitext, still escaped for XML.
    pub escaped: &'a str,
}

impl Site {
    pub fn read(first_block: &[u8]) -> Self {
        let head = &first_block[..memmem::find(first_block, b"<page>").unwrap_or_default()];
        let head = String::from_utf8_lossy(head);
        let language = between(&head, "xml:lang=\"", "\"").map(str::to_owned);
        let mut site = Self {
            language,
            ..Self::default()
        };
        for element in head.split("<namespace ").skip(1).take(1000) {
            let mut name = String::new();
            push_unescaped(
                between(element, ">", "</namespace>").unwrap_or_default(),
                &mut name,
            );
            if matches!(between(element, "key=\"", "\""), Some("6" | "14")) {
                site.hidden_namespaces.push(name.to_lowercase());
            }
            site.namespaces.push(name);
        }
        site
    }

    /// Calls `visit` for each article in a block of whole pages.
    pub fn for_each_article(
        &self,
        block: &str,
        mut visit: impl FnMut(Article),
    ) -> Result<(), Located> {
        let mut from = 0;
        let opening = Finder::new("<page>");
        for end in memmem::find_iter(block.as_bytes(), "</page>") {
            let mut starts = opening
                .find_iter(&block.as_bytes()[from..end])
                .map(|at| from + at);
            let start = starts
                .next()
                .ok_or((end, Fault::DamagedDump("a page has no start")))?;
            if starts.next().is_some() {
                return Err((start, Fault::DamagedDump("a page has no end")));
            }
            if let Some(article) = self
                .article(&block[start..end])
                .map_err(|fault| (start, fault))?
            {
                visit(article);
            }
            from = end;
        }
        Ok(())
    }

    fn article<'a>(&self, page: &'a str) -> Result<Option<Article<'a>>, Fault> {
        let Some((head, mut revision)) = split_once(page, "<revision>") else {
            return Ok(None);
        };
        let namespace = between(head, "<ns>", "</ns>");
        let is_article = match namespace {
            Some(number) => number.trim() == "0",
            None => self.is_article_title(between(head, "<title>", "</title>").unwrap_or_default()),
        };
        if !is_article || head.contains("<redirect") {
            return Ok(None);
        }
        while let Some((_, later)) = split_once(revision, "<revision>") {
            revision = later;
        }
        let Some((fields, text)) = split_once(revision, "<text") else {
            return Ok(None);
        };
        let damaged = || Fault::DamagedDump("a page's text has no end");
        let (attributes, text) = text.split_once('>').ok_or_else(damaged)?;
        let model = between(fields, "<model>", "</model>");
        if attributes.ends_with('/') || model.is_some_and(|model| model != "wikitext") {
            return Ok(None);
        }
        let (escaped, _) = split_once(text, "</text>").ok_or_else(damaged)?;
        let id = between(head, "<id>", "</id>");
        Ok((!is_redirect(escaped, namespace.is_none())).then_some(Article { id, escaped }))
    }

    /// Schemas before 0.6 give the namespace only as part of the title.
    fn is_article_title(&self, title: &str) -> bool {
        title.split_once(':').is_none_or(|(prefix, _)| {
            let subject = prefix.strip_suffix(" talk").unwrap_or(prefix);
            let is_canonical =
                self.namespaces.is_empty() && CANONICAL_NAMESPACES.contains(&subject);
            !is_canonical && !self.namespaces.iter().any(|name| name == prefix)
        })
    }
}

/// Old schemas do not mark redirects, and each language has its own word for them.
fn is_redirect(text: &str, in_any_language: bool) -> bool {
    let Some((word, _)) = text
        .trim_start()
        .strip_prefix('#')
        .and_then(|rest| rest.split_once("[["))
    else {
        return false;
    };
    let word = word.trim_end_matches([' ', ':', '\n']);
    starts_with_ignoring_case(word, "redirect")
        || in_any_language && !word.is_empty() && word.chars().all(char::is_alphabetic)
}

fn split_once<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let at = memmem::find(text.as_bytes(), separator.as_bytes())?;
    Some((&text[..at], &text[at + separator.len()..]))
}

fn between<'a>(text: &'a str, opening: &str, closing: &str) -> Option<&'a str> {
    Some(split_once(split_once(text, opening)?.1, closing)?.0)
}
