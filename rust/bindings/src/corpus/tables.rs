//! The core's totals as Arrow tables.

use std::sync::Arc;

use arrow_array::builder::{Int64Builder, MapBuilder, StringBuilder};
use arrow_array::{ArrayRef, Int64Array, LargeStringArray, RecordBatch, StringArray, UInt64Array};
use arrow_schema::ArrowError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3_arrow::PyRecordBatch;
use repcore_core::corpus::{Entity, Sentence, Totals};

use crate::runtime::input_error;

type Column = (&'static str, ArrayRef);

pub fn convert<'py>(
    py: Python<'py>,
    entities: &[Entity],
    totals: Totals,
) -> PyResult<Bound<'py, PyDict>> {
    let result = PyDict::new(py);
    let set = |name: &str, columns: Vec<Column>| {
        let nullable = columns
            .into_iter()
            .map(|(name, column)| (name, column, true));
        let table = RecordBatch::try_from_iter_with_nullable(nullable).map_err(input_error)?;
        result.set_item(name, PyRecordBatch::new(table))
    };
    set("counts", counts(entities, &totals).map_err(input_error)?)?;
    set("sentences", mentions(entities, &totals.sentences))?;
    set(
        "ordinary",
        sentences(&totals.ordinary.iter().collect::<Vec<_>>()),
    )?;
    let words = LargeStringArray::from_iter_values(totals.words.iter().map(|(word, _)| word));
    let word_counts = integers(totals.words.iter().map(|&(_, count)| count));
    set(
        "words",
        vec![("word", Arc::new(words)), ("count", word_counts)],
    )?;
    result.set_item("documents", totals.documents)?;
    result.set_item("bytes", totals.bytes)?;
    Ok(result)
}

fn counts(entities: &[Entity], totals: &Totals) -> Result<Vec<Column>, ArrowError> {
    let mut spellings = MapBuilder::new(None, StringBuilder::new(), Int64Builder::new());
    let mut sums = Vec::with_capacity(entities.len());
    let mut alias_mentions = totals.alias_mentions.iter();
    for (entity, name_mentions) in entities.iter().zip(&totals.name_mentions) {
        let aliases = entity.aliases.iter().zip(&mut alias_mentions);
        let mut sum = 0;
        for (spelling, &count) in [(&entity.name, name_mentions)].into_iter().chain(aliases) {
            spellings.keys().append_value(spelling);
            spellings.values().append_value(count.cast_signed());
            sum += count;
        }
        spellings.append(true)?;
        sums.push(sum);
    }
    let names = StringArray::from_iter_values(entities.iter().map(|entity| &entity.name));
    Ok(vec![
        ("entity", Arc::new(names)),
        ("count", integers(sums.into_iter())),
        (
            "documents",
            integers(totals.entity_documents.iter().copied()),
        ),
        ("spellings", Arc::new(spellings.finish())),
        ("name_count", integers(totals.name_mentions.iter().copied())),
    ])
}

fn mentions(entities: &[Entity], samples: &[Vec<Sentence>]) -> Vec<Column> {
    let owners = entities.iter().zip(samples);
    let names: Vec<_> = owners
        .flat_map(|(entity, sample)| sample.iter().map(|_| &entity.name))
        .collect();
    let rows: Vec<_> = samples.iter().flatten().collect();
    let mut columns = sentences(&rows);
    columns.insert(
        0,
        ("entity", Arc::new(StringArray::from_iter_values(names))),
    );
    columns.insert(
        2,
        (
            "start",
            integers(rows.iter().map(|row| row.span.start.into())),
        ),
    );
    columns.insert(
        3,
        ("end", integers(rows.iter().map(|row| row.span.end.into()))),
    );
    columns
}

fn sentences(rows: &[&Sentence]) -> Vec<Column> {
    let rows = || rows.iter();
    vec![
        (
            "text",
            Arc::new(LargeStringArray::from_iter_values(
                rows().map(|row| &row.text),
            )),
        ),
        (
            "document",
            Arc::new(LargeStringArray::from_iter_values(
                rows().map(|row| &row.document),
            )),
        ),
        (
            "hash",
            Arc::new(UInt64Array::from_iter_values(rows().map(|row| row.hash))),
        ),
        (
            "tie_break",
            Arc::new(UInt64Array::from_iter_values(
                rows().map(|row| row.tie_break),
            )),
        ),
    ]
}

fn integers(values: impl Iterator<Item = u64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values.map(u64::cast_signed)))
}
