//! The parallel pass over sources.
//!
//! A thread takes a source that nobody is reading, reads one piece, puts the source back and then
//! counts the piece. So many files are decoded side by side, one file keeps every thread busy, and
//! memory holds one piece per thread.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::error::Error;
use super::names::Names;
use super::sample::{Sample, Sentence};
use super::settings::Settings;
use super::source::{Buffers, OpenSource, Piece, Source};
use super::tally::{Job, Tally};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub documents: u64,
    /// Of the prose.
    pub bytes: u64,
    /// By entity.
    pub name_mentions: Vec<u64>,
    /// By alias, entity after entity.
    pub alias_mentions: Vec<u64>,
    /// By entity.
    pub entity_documents: Vec<u64>,
    /// By entity, each in hash order. Empty if nothing was sampled.
    pub sentences: Vec<Vec<Sentence>>,
    pub ordinary: Vec<Sentence>,
    pub words: Vec<(String, u64)>,
}

/// Adds up any number of sources. Other threads may watch or cancel it while it reads.
pub struct Counter {
    job: Job,
    tallies: Mutex<Vec<Tally>>,
    file_bytes: AtomicU64,
    cancelled: AtomicBool,
}

impl Counter {
    pub fn new(names: Names, settings: Settings) -> Self {
        let sampled = names.entities().iter().filter(|_| settings.sentences > 0);
        let samples = sampled.map(|_| Sample::new(settings.sentences)).collect();
        let ordinary = Sample::new(settings.ordinary_sentences);
        Self {
            job: Job {
                names,
                settings,
                samples,
                ordinary,
            },
            tallies: Mutex::default(),
            file_bytes: AtomicU64::new(0),
            cancelled: AtomicBool::new(false),
        }
    }

    pub fn names(&self) -> &Names {
        &self.job.names
    }

    /// How much of the sources that are files has been read.
    pub fn file_bytes(&self) -> u64 {
        self.file_bytes.load(Relaxed)
    }

    /// Makes `read` return soon, for good. An error does so too. The totals are then incomplete.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Counts `sources`. Its threads are its own, since they spend time waiting for their input.
    pub fn read(&self, sources: Vec<Source>, threads: usize) -> Result<(), Error> {
        let shelf = Shelf {
            unopened: sources.into_iter(),
            idle: Vec::new(),
            in_use: 0,
        };
        let queue = Queue {
            shelf: Mutex::new(shelf),
            returned: Condvar::new(),
        };
        let work = || self.work(&queue).inspect_err(|_| self.cancel());
        std::thread::scope(|scope| {
            // If the system has no more threads to give, those that started do all the work.
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: Vec<_> = (1..threads).map_while(spawn).collect();
            helpers.into_iter().fold(work(), |outcome, helper| {
                outcome.and(
                    helper
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                )
            })
        })
    }

    fn work(&self, queue: &Queue) -> Result<(), Error> {
        let mut buffers = Buffers::default();
        let mut tally = lock(&self.tallies).pop();
        while let Some(piece) = self.next_piece(queue, &mut buffers)? {
            let tally = tally.get_or_insert_with(|| Tally::new(self.names()));
            piece.count(&self.job, &mut buffers, tally)?;
        }
        lock(&self.tallies).extend(tally);
        Ok(())
    }

    fn next_piece(&self, queue: &Queue, buffers: &mut Buffers) -> Result<Option<Piece>, Error> {
        while !self.cancelled.load(Relaxed) {
            let mut shelf = lock(&queue.shelf);
            let idle = shelf.idle.pop();
            let unopened = if idle.is_none() {
                shelf.unopened.next()
            } else {
                None
            };
            if idle.is_none() && unopened.is_none() {
                if shelf.in_use == 0 {
                    break;
                }
                drop(queue.returned.wait(shelf));
                continue;
            }
            shelf.in_use += 1;
            drop(shelf);
            let mut loan = Loan {
                queue,
                unfinished: None,
            };
            let opened =
                unopened.map(|source| OpenSource::new(source, self.job.settings.block_bytes));
            if let Some(mut source) = idle.or(opened.transpose()?)
                && let Some(piece) = source.next_piece(&self.job, buffers, &self.file_bytes)?
            {
                loan.unfinished = Some(source);
                return Ok(Some(piece));
            }
        }
        Ok(None)
    }

    /// Returns all that was read so far, and starts afresh.
    pub fn finish(&self) -> Totals {
        let mut sum = Tally::new(self.names());
        for tally in lock(&self.tallies).drain(..) {
            sum.documents += tally.documents;
            sum.bytes += tally.bytes;
            sum.words.absorb(tally.words);
            for (sum, part) in sum.mentions.iter_mut().zip(tally.mentions) {
                *sum += part;
            }
            for (sum, part) in sum.presence.iter_mut().zip(tally.presence) {
                sum.documents += part.documents;
            }
        }
        let entities = self.names().entities();
        let mut alias_mentions = sum.mentions.split_off(entities.len());
        alias_mentions.truncate(entities.iter().map(|entity| entity.aliases.len()).sum());
        Totals {
            documents: sum.documents,
            bytes: sum.bytes,
            name_mentions: sum.mentions,
            alias_mentions,
            entity_documents: sum
                .presence
                .iter()
                .map(|presence| presence.documents)
                .collect(),
            sentences: self.job.samples.iter().map(Sample::take).collect(),
            ordinary: self.job.ordinary.take(),
            words: sum.words.into_sorted(self.names().ignore_case),
        }
    }
}

struct Queue {
    shelf: Mutex<Shelf>,
    returned: Condvar,
}

struct Shelf {
    unopened: std::vec::IntoIter<Source>,
    idle: Vec<OpenSource>,
    in_use: usize,
}

/// A source in a thread's hands. However the reading ends, those who wait for it are woken.
struct Loan<'a> {
    queue: &'a Queue,
    unfinished: Option<OpenSource>,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let mut shelf = lock(&self.queue.shelf);
        shelf.in_use -= 1;
        match self.unfinished.take() {
            Some(source) => {
                shelf.idle.push(source);
                self.queue.returned.notify_one();
            }
            None => self.queue.returned.notify_all(),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
