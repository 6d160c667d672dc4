//! New events on their way into Parquet.
//!
//! Text is put in dictionaries as it arrives. That is far quicker than building plain columns
//! and letting the writer find the repeats.

use std::hash::BuildHasher;

use foldhash::HashMap;
use polars::prelude::{ArrowSchema, PolarsResult, StatisticsOptions};
use polars_arrow::array::{Array, BooleanArray, DictionaryArray, PrimitiveArray, Utf8ViewArray};
use polars_arrow::bitmap::MutableBitmap;
use polars_arrow::datatypes::{ArrowDataType, Field, TimeUnit};
use polars_parquet::parquet::error::ParquetError;
use polars_parquet::write::{self as parquet, Compressor, DynIter, DynStreamingIterator, Encoding};

use super::columns::{Access, COLUMNS};
use crate::model::Event;

/// One column so far. Nulls are added late, so a column that is never used costs nothing.
#[derive(Default)]
struct Values {
    present: MutableBitmap,
    numbers: Vec<i64>,
    /// For text: each row's entry in the dictionary.
    keys: Vec<u32>,
    dictionary: String,
    /// Where each entry starts; the last ends with the dictionary.
    starts: Vec<usize>,
    by_hash: HashMap<u64, u32>,
}

impl Values {
    /// Returns about how much memory the value took.
    #[inline(always)]
    fn push(&mut self, access: &Access, event: &Event<'_>, row: usize) -> usize {
        match access {
            Access::Text(get, _) if get(event).is_empty() => 0,
            Access::Text(get, _) => self.push_text(get(event), row),
            Access::Number(get, _) => get(event).map_or(0, |number| {
                self.numbers.resize(row, 0);
                self.numbers.push(number);
                8 * self.mark(row)
            }),
            Access::Flag(get, _) if get(event) => self.mark(row) / 8,
            Access::Flag(..) => 0,
        }
    }

    /// Returns by how many rows the column grew.
    #[inline]
    fn mark(&mut self, row: usize) -> usize {
        let gap = row - self.present.len();
        if gap > 0 {
            self.present.extend_constant(gap, false);
        }
        self.present.push(true);
        gap + 1
    }

    #[inline]
    fn entry(&self, key: u32) -> &[u8] {
        let end = self.starts.get(key as usize + 1).copied().unwrap_or(self.dictionary.len());
        &self.dictionary.as_bytes()[self.starts[key as usize]..end]
    }

    fn push_text(&mut self, text: &str, row: usize) -> usize {
        let mut bytes = 4 * self.mark(row);
        let holds_text = |key: &u32| self.entry(*key) == text.as_bytes();
        let key = self.keys.last().copied().filter(holds_text).ok_or(()).or_else(|()| {
            let hash = self.by_hash.hasher().hash_one(text);
            self.by_hash.get(&hash).copied().filter(holds_text).ok_or(hash)
        });
        let key = key.unwrap_or_else(|hash| {
            self.by_hash.insert(hash, self.starts.len() as u32);
            self.starts.push(self.dictionary.len());
            self.dictionary.push_str(text);
            bytes += text.len() + 32;
            self.starts.len() as u32 - 1
        });
        if self.keys.len() < row {
            self.keys.resize(row, 0);
        }
        self.keys.push(key);
        bytes
    }

    fn finish(
        mut self,
        kind: &ArrowDataType,
        rows: usize,
    ) -> PolarsResult<(Box<dyn Array>, Encoding)> {
        self.present.extend_constant(rows - self.present.len(), false);
        let present = self.present.freeze();
        let validity = (present.unset_bits() > 0).then(|| present.clone());
        Ok(match kind {
            ArrowDataType::Boolean => {
                (BooleanArray::new(kind.clone(), present, None).boxed(), Encoding::Plain)
            }
            _ if present.unset_bits() == rows => {
                (polars_arrow::array::new_null_array(kind.clone(), rows), Encoding::Plain)
            }
            ArrowDataType::Utf8View => {
                self.keys.resize(rows, 0);
                self.starts.push(self.dictionary.len());
                let entries: Vec<&str> =
                    self.starts.windows(2).map(|ends| &self.dictionary[ends[0]..ends[1]]).collect();
                let keys = PrimitiveArray::from_vec(self.keys).with_validity(validity);
                (
                    DictionaryArray::try_from_keys(
                        keys,
                        Utf8ViewArray::from_slice_values(entries).boxed(),
                        false,
                    )?
                    .boxed(),
                    Encoding::RleDictionary,
                )
            }
            _ => {
                self.numbers.resize(rows, 0);
                (
                    PrimitiveArray::new(kind.clone(), self.numbers.into(), validity).boxed(),
                    Encoding::Plain,
                )
            }
        })
    }
}

pub struct Batch {
    columns: [Values; COLUMNS.len()],
    pub rows: usize,
}

impl Default for Batch {
    fn default() -> Self {
        Batch { columns: std::array::from_fn(|_| Values::default()), rows: 0 }
    }
}

impl Batch {
    /// Adds a row, and returns about how much memory it took.
    pub fn push(&mut self, event: &Event<'_>) -> usize {
        // Unrolled, so that each column's accessor is inlined.
        const { assert!(COLUMNS.len() == 36) };
        let mut bytes = 0;
        seq_macro::seq!(N in 0..36 {
            bytes += self.columns[N].push(&COLUMNS[N].1, event, self.rows);
        });
        self.rows += 1;
        bytes
    }

    pub fn into_parquet(self) -> PolarsResult<Vec<u8>> {
        let schema = schema(&ArrowDataType::Utf8View);
        let options = parquet::WriteOptions {
            statistics: StatisticsOptions::empty(),
            version: parquet::Version::V1,
            compression: parquet::CompressionOptions::Zstd(Some(parquet::ZstdLevel::try_new(1)?)),
            data_page_size: None,
        };
        let mut writer = parquet::FileWriter::try_new(Vec::new(), schema.clone(), options)?;
        let mut chunks = Vec::new();
        for ((values, field), kind) in
            self.columns.into_iter().zip(schema.iter_values()).zip(writer.parquet_schema().fields())
        {
            let (array, encoding) = values.finish(&field.dtype, self.rows)?;
            for pages in parquet::array_to_columns(array, kind.clone(), options, &[encoding])? {
                let pages =
                    DynIter::new(pages.map(|page| {
                        page.map_err(|cause| ParquetError::OutOfSpec(cause.to_string()))
                    }));
                let compressed = parquet::FallibleStreamingIterator::map_err(
                    Compressor::new(pages, options.compression, Vec::new()),
                    Into::into,
                );
                chunks.push(Ok(DynStreamingIterator::new(compressed)));
            }
        }
        writer.write(self.rows as u64, DynIter::new(chunks.into_iter()))?;
        writer.end(Some(vec![plain_schema()]))?;
        Ok(writer.into_inner())
    }
}

fn schema(text: &ArrowDataType) -> ArrowSchema {
    let field = |(name, access): &(&str, Access)| {
        let kind = match access {
            Access::Text(..) => text.clone(),
            Access::Flag(..) => ArrowDataType::Boolean,
            Access::Number(..) if *name == "time" => {
                ArrowDataType::Timestamp(TimeUnit::Millisecond, Some("UTC".into()))
            }
            Access::Number(..) => ArrowDataType::Int64,
        };
        Field::new((*name).into(), kind, true)
    };
    COLUMNS.iter().map(field).collect()
}

/// For a file's footer. polars would declare its text as views, which pyarrow cannot filter.
pub fn plain_schema() -> parquet::KeyValue {
    parquet::schema_to_metadata_key(&schema(&ArrowDataType::Utf8))
}
