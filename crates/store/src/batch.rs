//! The one writer of Parquet: rows on their way into a file.
//!
//! Text is put in dictionaries as it arrives, which the `logs` benchmark shows to be far quicker
//! than building plain columns and letting polars find the repeats.

use std::borrow::Cow;

use itertools::izip;
use polars_arrow::array::{
    Array, BooleanArray, DictionaryArray, MutableBinaryViewArray, PrimitiveArray, new_null_array,
};
use polars_arrow::bitmap::MutableBitmap;
use polars_arrow::datatypes::{ArrowDataType, ArrowSchema, Field};
use polars_core::prelude::PolarsResult;
use polars_parquet::parquet::error::ParquetError;
use polars_parquet::write::{
    self as parquet, Compressor, DynIter, DynStreamingIterator, Encoding, FallibleStreamingIterator,
};
use strum::VariantArray;
use toolhone_core::text::{TextId, Texts};

use crate::columns::Column;
use crate::keys::{Keys, UNDATED};
use crate::rows::Row;

/// One column so far. Nulls are added late, so a column that is never used costs nothing.
#[derive(Default)]
struct Values {
    present: MutableBitmap,
    numbers: Vec<i64>,
    /// For text: each row's entry in the dictionary.
    keys: Vec<TextId>,
    dictionary: Texts,
}

pub struct Batch {
    columns: [Values; Column::VARIANTS.len()],
    pub rows: usize,
    /// About how much memory it takes.
    pub bytes: usize,
}

impl Default for Batch {
    fn default() -> Self {
        Batch { columns: std::array::from_fn(|_| Values::default()), rows: 0, bytes: 0 }
    }
}

impl Batch {
    /// Notes that the row in hand has a value, of so many bytes, in a column.
    #[inline]
    fn fill(&mut self, column: Column, size: usize) -> &mut Values {
        let values = &mut self.columns[column as usize];
        let gap = self.rows - values.present.len();
        if gap > 0 {
            values.present.extend_constant(gap, false);
        }
        values.present.push(true);
        self.bytes += size * (gap + 1);
        values
    }

    /// Empty text is null.
    #[inline]
    pub fn text(&mut self, column: Column, text: &str) -> &mut Self {
        if !text.is_empty() {
            let row = self.rows;
            let Values { keys, dictionary, .. } = self.fill(column, 4);
            let (last, known) = (keys.last().copied(), dictionary.last_id());
            let key = last
                .filter(|&last| dictionary.get(last) == text)
                .unwrap_or_else(|| dictionary.id(text));
            keys.resize(row, 0);
            keys.push(key);
            self.bytes += if key > known { text.len() + 32 } else { 0 };
        }
        self
    }

    /// It is stored by its bits, because Spark has no unsigned type.
    #[inline]
    pub fn number(&mut self, column: Column, number: Option<u64>) -> &mut Self {
        if let (Some(number), row) = (number, self.rows) {
            let numbers = &mut self.fill(column, 8).numbers;
            numbers.resize(row, 0);
            numbers.push(number as i64);
        }
        self
    }

    pub fn nonzero(&mut self, column: Column, number: u64) -> &mut Self {
        self.number(column, (number != 0).then_some(number))
    }

    pub fn flag(&mut self, column: Column, is_set: bool) -> &mut Self {
        if is_set {
            self.fill(column, 0);
        }
        self
    }

    pub fn end_row(&mut self) {
        self.rows += 1;
    }

    /// Adds a stored row as it is, but for what `edit` makes of its texts.
    pub fn copy<'a>(&mut self, row: Row<'a>, edit: impl Fn(Column, &'a str) -> Cow<'a, str>) {
        for &column in &row.rows.filled {
            self.text(column, &edit(column, row.text(column)));
            self.number(column, row.number(column)).flag(column, row.flag(column));
        }
        self.end_row();
    }

    /// In the order of their sections.
    pub fn keys(&self) -> [Keys; 4] {
        let of = |column: Column| &self.columns[column as usize];
        let ids = |column| {
            of(column).numbers.iter().filter(|id| **id != 0).map(|id| id.cast_unsigned()).collect()
        };
        let names = |column| of(column).dictionary.iter().skip(1);
        let undated = (!of(Column::Undated).present.is_empty()).then_some(UNDATED);
        [
            ids(Column::EventId),
            ids(Column::RequestId),
            Keys::of_names(names(Column::Session)),
            Keys::of_names(names(Column::Format).chain(names(Column::Kind)).chain(undated)),
        ]
    }

    pub fn into_parquet(self) -> PolarsResult<Vec<u8>> {
        let options = parquet::WriteOptions {
            // Days are told apart by folder, and statistics of text would copy requests into the footer.
            statistics: parquet::StatisticsOptions::empty(),
            version: parquet::Version::V1,
            compression: parquet::CompressionOptions::Zstd(Some(parquet::ZstdLevel::try_new(1)?)),
            data_page_size: None,
        };
        let field = |it: &Column| Field::new(it.into_str().into(), it.data_type(), true);
        let schema: ArrowSchema = Column::VARIANTS.iter().map(field).collect();
        let mut writer = parquet::FileWriter::try_new(Vec::new(), schema, options)?;
        let mut chunks = Vec::new();
        for (values, column, kind) in
            izip!(self.columns, Column::VARIANTS, writer.parquet_schema().fields())
        {
            // Most columns are empty, and setting zstd up for each is most of a small part's cost.
            let compression = match values.present.is_empty() {
                true => parquet::CompressionOptions::Uncompressed,
                false => options.compression,
            };
            let (array, encoding) = values.finish(column.data_type(), self.rows)?;
            for pages in parquet::array_to_columns(array, kind.clone(), options, &[encoding])? {
                let pages =
                    pages.map(|it| it.map_err(|it| ParquetError::OutOfSpec(it.to_string())));
                let compressed = Compressor::new(DynIter::new(pages), compression, Vec::new());
                chunks.push(Ok(DynStreamingIterator::new(compressed.map_err(Into::into))));
            }
        }
        writer.write(self.rows as u64, DynIter::new(chunks.into_iter()))?;
        writer.end(None)?;
        Ok(writer.into_inner())
    }
}

impl Values {
    fn finish(
        mut self,
        kind: ArrowDataType,
        rows: usize,
    ) -> PolarsResult<(Box<dyn Array>, Encoding)> {
        self.present.extend_constant(rows - self.present.len(), false);
        let present = self.present.freeze();
        let validity = (present.unset_bits() > 0).then(|| present.clone());
        let array = match kind {
            ArrowDataType::Boolean => BooleanArray::new(kind, present, None).boxed(),
            ArrowDataType::Utf8 if self.keys.is_empty() => {
                new_null_array(ArrowDataType::Utf8View, rows)
            }
            ArrowDataType::Utf8 => {
                self.keys.resize(rows, 0);
                let keys = PrimitiveArray::from_vec(self.keys).with_validity(validity);
                let entries =
                    MutableBinaryViewArray::<str>::from_values_iter(self.dictionary.iter())
                        .freeze();
                let array = DictionaryArray::try_from_keys(keys, entries.boxed(), false)?;
                return Ok((array.boxed(), Encoding::RleDictionary));
            }
            _ => {
                self.numbers.resize(rows, 0);
                PrimitiveArray::new(kind, self.numbers.into(), validity).boxed()
            }
        };
        Ok((array, Encoding::Plain))
    }
}
