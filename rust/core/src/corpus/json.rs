//! The lines of JSON Lines or of a CirrusSearch dump, each reduced to its text and its identity.

use std::fmt;

use memchr::memmem;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

use super::error::{Fault, Located};

const BYTE_ORDER_MARK: &str = "\u{FEFF}";

#[derive(Default)]
pub struct Record {
    pub text: String,
    pub id: String,
}

/// How the records of one source are read.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    pub text_field: &'a str,
    pub is_cirrus: bool,
}

impl Layout<'_> {
    /// Reads each line of `block` into `record`, and visits it. The text is empty if it is null, or
    /// if the line is no article.
    pub fn for_each_record(
        self,
        block: &str,
        record: &mut Record,
        mut visit: impl FnMut(&Record),
    ) -> Result<(), Located> {
        // Joining files leaves their byte-order marks inside.
        let marks = memmem::find_iter(block.as_bytes(), BYTE_ORDER_MARK);
        let marks = marks.filter(|&at| at == 0 || block[..at].ends_with('\n'));
        let mut start = 0;
        for end in marks.chain([block.len()]) {
            let part = &block[start..end];
            if self.read_lines(part, record, &mut visit).is_none() {
                let (at, fault) = self.first_fault(part, record);
                return Err((start + at, fault));
            }
            start = end + BYTE_ORDER_MARK.len();
        }
        Ok(())
    }

    /// One parser for all the lines keeps its buffer, which would otherwise grow anew for each.
    fn read_lines(
        self,
        text: &str,
        record: &mut Record,
        visit: &mut impl FnMut(&Record),
    ) -> Option<()> {
        let mut parser = serde_json::Deserializer::from_str(text);
        for (_, line) in lines(text) {
            let is_sound = line.starts_with('{')
                && line.ends_with('}')
                && parser
                    .deserialize_map(Fields {
                        record,
                        layout: self,
                    })
                    .ok()?;
            is_sound.then(|| visit(record))?;
        }
        parser.end().ok()
    }

    fn first_fault(self, text: &str, record: &mut Record) -> Located {
        let found = lines(text).find_map(|(start, line)| {
            let mut parser = serde_json::Deserializer::from_str(line);
            let has_text = parser.deserialize_map(Fields {
                record,
                layout: self,
            });
            let fault = match has_text.and_then(|has_text| parser.end().map(|()| has_text)) {
                Ok(true) => return None,
                Ok(false) => Fault::MissingField(self.text_field.to_owned(), field_names(line)),
                Err(error) => {
                    // The line that the parser names is always 1.
                    let cause = error.to_string().replace(" at line 1 column", " at column");
                    Fault::Json(cause.chars().take(200).collect())
                }
            };
            Some((start, fault))
        });
        found.unwrap_or_else(|| (0, Fault::Json("a record does not end with its line".into())))
    }
}

/// The lines that are not blank, each with its offset.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    ends.map(move |end| {
        let start = std::mem::replace(&mut next, end + 1);
        (start, text[start..end].trim_matches([' ', '\t', '\r']))
    })
    .filter(|(_, line)| !line.is_empty())
}

fn field_names(line: &str) -> String {
    let object: serde_json::Map<String, Value> = serde_json::from_str(line).unwrap_or_default();
    format!("{:?}", object.keys().take(20).collect::<Vec<_>>())
}

struct Fields<'a> {
    record: &'a mut Record,
    layout: Layout<'a>,
}

impl<'de> Visitor<'de> for Fields<'_> {
    /// Whether the text field is there, or need not be.
    type Value = bool;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<bool, A::Error> {
        let Layout {
            text_field,
            is_cirrus,
        } = self.layout;
        self.record.text.clear();
        self.record.id.clear();
        let id_field = if is_cirrus { "page_id" } else { "id" };
        let (mut has_text, mut is_article) = (false, true);
        while let Some(key) = map.next_key::<String>()? {
            if key == text_field {
                map.next_value_seed(Text(&mut self.record.text))?;
                has_text = true;
            } else if key == id_field {
                self.record.id = match map.next_value()? {
                    Value::String(id) => id,
                    Value::Number(id) => id.to_string(),
                    _ => String::new(),
                };
            } else if is_cirrus && key == "namespace" {
                is_article = map.next_value::<Value>()? == 0;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        if !is_article {
            self.record.text.clear();
        }
        Ok(has_text || is_cirrus)
    }
}

/// A string or null. It is read as bytes, because web text is full of halved surrogate pairs, which
/// the parser refuses in a string.
struct Text<'a>(&'a mut String);

impl<'de> DeserializeSeed<'de> for Text<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        self.0.clear();
        parser.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for Text<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string in the text field")
    }

    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_some<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_bytes(self)
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<(), E> {
        match simdutf8::basic::from_utf8(bytes) {
            Ok(text) => self.0.push_str(text),
            Err(_) => self.0.push_str(&String::from_utf8_lossy(bytes)),
        }
        Ok(())
    }
}
