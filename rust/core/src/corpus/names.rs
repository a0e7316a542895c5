//! An entity set, compiled: which spelling of which entity a mention is.

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::error::Error;
use super::matcher::Matcher;

pub const MAX_NAME_BYTES: usize = 2000;

#[derive(Clone, Debug, Default)]
pub struct Entity {
    pub name: String,
    pub aliases: Vec<String>,
    /// Phrases that swallow a match, as "New Mexico" does Mexico.
    pub exclude: Vec<String>,
}

/// Of equivalent spellings, those of the earliest role get the mention.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Name,
    Alias,
    Excluded,
}

pub(super) struct Spelling {
    pub entity: u32,
    pub role: Role,
    /// Another entity's equivalent spelling, which gets the same mentions.
    twin: Option<u32>,
}

/// Spellings are numbered: every name, then every alias, then the excluded phrases.
pub struct Names {
    entities: Vec<Entity>,
    pub(super) spellings: Vec<Spelling>,
    pub(super) matcher: Matcher,
    pub(super) ignore_case: bool,
}

impl Names {
    pub fn new(mut entities: Vec<Entity>, ignore_case: bool) -> Result<Self, Error> {
        // Results of one set must line up, in whatever order it lists an entity's aliases.
        for entity in &mut entities {
            entity.aliases.sort_unstable();
        }
        let mut matcher = Matcher::new(entities.len(), ignore_case);
        let mut spellings: Vec<Spelling> = Vec::with_capacity(entities.len());
        for (role, entity, text) in in_order(&entities) {
            if text.len() > MAX_NAME_BYTES {
                return Err(Error::LongName(
                    text.chars().take(40).collect(),
                    MAX_NAME_BYTES,
                ));
            }
            let (id, entity) = (spellings.len() as u32, entity as u32);
            let mut twin = None;
            if !text.is_empty()
                && let Some(first) = matcher.insert(text, id)
            {
                // The newest twin comes second, so a repeat within one entity is found at once.
                let newest = spellings[first as usize].twin.unwrap_or(first);
                let is_repeat = spellings[newest as usize].entity == entity;
                if spellings[first as usize].role == role && !is_repeat {
                    twin = spellings[first as usize].twin.replace(id);
                }
            }
            spellings.push(Spelling { entity, role, twin });
        }
        Ok(Self {
            entities,
            spellings,
            matcher,
            ignore_case,
        })
    }

    pub fn entities(&self) -> &[Entity] {
        &self.entities
    }

    /// Equal for two sets that count alike, whatever their order.
    pub fn digest(&self) -> u128 {
        let hashes = in_order(&self.entities).map(|(role, entity, text)| {
            let owner = xxh3_64(self.entities[entity].name.as_bytes());
            xxh3_128_with_seed(text.as_bytes(), owner ^ role as u64)
        });
        hashes.fold(0, u128::wrapping_add)
    }

    /// The spellings, with their numbers, that a mention of `pattern` counts for.
    pub(super) fn credited(&self, pattern: u32) -> impl Iterator<Item = (usize, &Spelling)> {
        std::iter::successors(Some(pattern), |&id| self.spellings[id as usize].twin)
            .map(|id| (id as usize, &self.spellings[id as usize]))
            .filter(|(_, spelling)| spelling.role != Role::Excluded)
    }
}

fn in_order(entities: &[Entity]) -> impl Iterator<Item = (Role, usize, &str)> {
    [Role::Name, Role::Alias, Role::Excluded]
        .into_iter()
        .flat_map(move |role| {
            entities
                .iter()
                .enumerate()
                .flat_map(move |(index, entity)| {
                    let texts = match role {
                        Role::Name => std::slice::from_ref(&entity.name),
                        Role::Alias => &entity.aliases,
                        Role::Excluded => &entity.exclude,
                    };
                    texts.iter().map(move |text| (role, index, text.as_str()))
                })
        })
}
