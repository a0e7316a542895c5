//! One line of JSON Lines or of a CirrusSearch dump, reduced to its text and its identity.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

use super::error::Fault;

#[derive(Default)]
pub struct Record {
    pub text: String,
    pub id: String,
}

impl Record {
    /// Reads `line`. The text is left empty if it is null, or if the line is no article.
    pub fn read(&mut self, line: &str, text_field: &str, is_cirrus: bool) -> Result<(), Fault> {
        self.text.clear();
        self.id.clear();
        let mut parser = serde_json::Deserializer::from_str(line);
        let fields = Fields {
            record: self,
            text_field,
            is_cirrus,
        };
        let parsed = parser
            .deserialize_map(fields)
            .and_then(|found| parser.end().map(|()| found));
        match parsed {
            Ok(has_text) if has_text || is_cirrus => Ok(()),
            Ok(_) => Err(Fault::MissingField(
                text_field.to_owned(),
                field_names(line),
            )),
            Err(error) => {
                // The line that the parser names is always 1.
                let cause = error.to_string().replace(" at line 1 column", " at column");
                Err(Fault::Json(cause.chars().take(200).collect()))
            }
        }
    }
}

fn field_names(line: &str) -> String {
    let object: serde_json::Map<String, Value> = serde_json::from_str(line).unwrap_or_default();
    format!("{:?}", object.keys().take(20).collect::<Vec<_>>())
}

struct Fields<'a> {
    record: &'a mut Record,
    text_field: &'a str,
    is_cirrus: bool,
}

impl<'de> Visitor<'de> for Fields<'_> {
    /// Whether the text field is there.
    type Value = bool;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<bool, A::Error> {
        let id_field = if self.is_cirrus { "page_id" } else { "id" };
        let (mut has_text, mut is_article) = (false, true);
        while let Some(key) = map.next_key::<String>()? {
            if key == self.text_field {
                map.next_value_seed(Text(&mut self.record.text))?;
                has_text = true;
            } else if key == id_field {
                self.record.id = match map.next_value()? {
                    Value::String(id) => id,
                    Value::Number(id) => id.to_string(),
                    _ => String::new(),
                };
            } else if self.is_cirrus && key == "namespace" {
                is_article = map.next_value::<Value>()? == 0;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        if !is_article {
            self.record.text.clear();
        }
        Ok(has_text)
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
