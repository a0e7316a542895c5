//! What one thread does with documents of prose: count them, and offer their sentences.

use std::cell::OnceCell;
use std::ops::Range;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::characters::without_soft_hyphens;
use super::matcher::Mention;
use super::names::{Names, Role};
use super::sample::{Sample, Sentence};
use super::sentences::{MAX_SENTENCE_BYTES, clean_sentence, core_around, next_stop, trim};
use super::settings::Settings;
use super::words::WordCounts;

/// What all threads share.
pub struct Job {
    pub names: Names,
    pub settings: Settings,
    /// One for each entity, or none at all.
    pub samples: Vec<Sample>,
    pub ordinary: Sample,
}

#[derive(Clone, Copy, Default)]
pub struct Presence {
    pub documents: u64,
    last_document: u64,
}

pub struct Tally {
    /// By spelling.
    pub mentions: Vec<u64>,
    /// By entity.
    pub presence: Vec<Presence>,
    pub documents: u64,
    pub bytes: u64,
    pub words: WordCounts,
    found: Vec<Mention>,
}

struct Document<'a> {
    text: &'a str,
    id: Option<&'a str>,
    language: &'a str,
    mentions: &'a [Mention],
    text_hash: OnceCell<u64>,
}

impl Tally {
    pub fn new(names: &Names) -> Self {
        Self {
            mentions: vec![0; names.spellings.len()],
            presence: vec![Presence::default(); names.entities().len()],
            documents: 0,
            bytes: 0,
            words: WordCounts::default(),
            found: Vec::new(),
        }
    }

    pub fn add_document(&mut self, job: &Job, text: &str, id: Option<&str>, language: &str) {
        let text = &*without_soft_hyphens(text);
        let mut found = std::mem::take(&mut self.found);
        job.names.matcher.find(text, &mut found);
        let document = Document::new(text, id, language, &found);
        if self.record(job, &document) && job.settings.words {
            self.words.add_text(text);
        }
        self.found = found;
    }

    /// Adds each line as a document. Scanning them together is faster, and no name spans two.
    pub fn add_lines(&mut self, job: &Job, text: &str) {
        let text = &*without_soft_hyphens(text);
        let mut found = std::mem::take(&mut self.found);
        job.names.matcher.find(text, &mut found);
        let keeps_all = job.settings.skip_documents.is_empty();
        let mut rest = found.as_mut_slice();
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]) {
            let inside = rest
                .iter()
                .take_while(|mention| mention.start < end)
                .count();
            let mentions;
            (mentions, rest) = rest.split_at_mut(inside);
            for mention in mentions.iter_mut() {
                mention.start -= start;
                mention.end = mention.end.min(end) - start;
            }
            let line = Document::new(&text[start..end], None, &job.settings.language, mentions);
            if self.record(job, &line) && job.settings.words && !keeps_all {
                self.words.add_text(line.text);
            }
            start = end + 1;
        }
        if job.settings.words && keeps_all {
            self.words.add_text(text);
        }
        self.found = found;
    }

    /// Returns whether the document counts.
    #[inline(always)]
    fn record(&mut self, job: &Job, document: &Document) -> bool {
        let skipped = &job.settings.skip_documents;
        if document.text.trim_ascii_start().is_empty()
            || !skipped.is_empty() && skipped.contains(&document.identity())
        {
            return false;
        }
        self.documents += 1;
        self.bytes += document.text.len() as u64;
        for mention in document.mentions {
            for (number, spelling) in job.names.credited(mention.pattern) {
                self.mentions[number] += 1;
                let presence = &mut self.presence[spelling.entity as usize];
                presence.documents += u64::from(presence.last_document != self.documents);
                presence.last_document = self.documents;
                if spelling.role == Role::Name && !job.samples.is_empty() {
                    document.offer_mention(job, mention, spelling.entity);
                }
            }
        }
        if job.settings.ordinary_sentences > 0 {
            document.offer_ordinary(job);
        }
        true
    }
}

impl<'a> Document<'a> {
    fn new(text: &'a str, id: Option<&'a str>, language: &'a str, mentions: &'a [Mention]) -> Self {
        let id = id.filter(|id| !id.is_empty());
        Self {
            text,
            id,
            language,
            mentions,
            text_hash: OnceCell::new(),
        }
    }

    fn text_hash(&self) -> u64 {
        *self.text_hash.get_or_init(|| xxh3_64(self.text.as_bytes()))
    }

    fn identity(&self) -> String {
        self.id
            .map_or_else(|| format!("{:016x}", self.text_hash()), str::to_owned)
    }

    fn offer_mention(&self, job: &Job, mention: &Mention, entity: u32) -> Option<()> {
        let span = mention.start..mention.end;
        let core = core_around(self.text, &span)?;
        // The mention's place keeps the samples of two entities in one sentence independent. Its
        // own bytes are left out, so that equivalent spellings make the same sentence.
        let hash_of = |range, seed| xxh3_64_with_seed(&self.text.as_bytes()[range], seed);
        let name = &job.names.entities()[entity as usize].name;
        let seed = xxh3_64_with_seed(name.as_bytes(), job.settings.seed);
        let hash = hash_of(span.end..core.end, hash_of(core.start..span.start, seed));
        self.offer(&job.samples[entity as usize], hash, &core, |sentence| {
            let names_entity = |other: &&Mention| {
                job.names
                    .credited(other.pattern)
                    .any(|(_, spelling)| spelling.entity == entity)
            };
            if self
                .mentions_in(&sentence)
                .iter()
                .filter(names_entity)
                .count()
                > 1
            {
                return None;
            }
            let before = &self.text[sentence.start..span.start];
            let spelled = if job.names.ignore_case {
                &self.text[span.clone()]
            } else {
                name
            };
            let start = before.chars().count() as u32;
            let text = [before, spelled, &self.text[span.end..sentence.end]].concat();
            Some((text, start..start + spelled.chars().count() as u32))
        })
    }

    fn offer_ordinary(&self, job: &Job) {
        let longest_core =
            |sentence: Range<usize>| cores(self.text, sentence).max_by_key(Range::len);
        for core in cores(self.text, 0..self.text.len()).filter(|c| c.len() < MAX_SENTENCE_BYTES) {
            let hash = xxh3_64_with_seed(&self.text.as_bytes()[core.clone()], job.settings.seed);
            self.offer(&job.ordinary, hash, &core, |sentence| {
                let names_entity =
                    |mention: &Mention| job.names.credited(mention.pattern).count() > 0;
                // A sentence of several cores must have one chance, like any other.
                let is_wanted = !self.mentions_in(&sentence).iter().any(names_entity)
                    && longest_core(sentence.clone()).as_ref() == Some(&core);
                is_wanted.then(|| (self.text[sentence].to_owned(), 0..0))
            });
        }
    }

    /// Segments and keeps the sentence around `core`, if the sample wants it and `accept` does too.
    #[inline(always)]
    fn offer(
        &self,
        sample: &Sample,
        hash: u64,
        core: &Range<usize>,
        accept: impl FnOnce(Range<usize>) -> Option<(String, Range<u32>)>,
    ) -> Option<()> {
        if !sample.has_room_for(hash) {
            return None;
        }
        let tie_break = xxh3_64_with_seed(self.id.unwrap_or_default().as_bytes(), self.text_hash());
        if sample.has_better(hash, tie_break) {
            return None;
        }
        let (text, span) = accept(clean_sentence(self.text, core, self.language)?)?;
        let (text, document) = (text.into(), self.identity().into());
        sample.insert(Sentence {
            text,
            span,
            document,
            hash,
            tie_break,
        });
        Some(())
    }

    fn mentions_in(&self, range: &Range<usize>) -> &[Mention] {
        let first = self
            .mentions
            .partition_point(|mention| mention.end <= range.start);
        &self.mentions[first
            ..self
                .mentions
                .partition_point(|mention| mention.start < range.end)]
    }
}

fn cores(text: &str, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut start = range.start;
    let between_stops = std::iter::from_fn(move || {
        (start < range.end).then(|| {
            let end = next_stop(text, start + 1..range.end).unwrap_or(range.end);
            std::mem::replace(&mut start, end)..end
        })
    });
    between_stops
        .map(|range| trim(text, range))
        .filter(|core| !core.is_empty())
}
