//! A Parquet file of someone else's, as rows of JSON values. It is read below polars'
//! data frames, which this build has for only the store's own types.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use chrono::{DateTime, SecondsFormat};
use itertools::Itertools;
use polars_arrow::array::{
    Array, BinaryViewArray, BooleanArray, FixedSizeBinaryArray, ListArray, MapArray,
    PrimitiveArray, StructArray, Utf8ViewArray, get_display,
};
use polars_arrow::datatypes::{ArrowDataType, ArrowSchema, Field, TimeUnit};
use polars_core::error::PolarsResult;
use polars_parquet::read::{
    BasicDecompressor, FileMetadata, PageReader, RowGroupMetadata, column_iter_to_arrays,
    read_metadata, schema,
};
use serde_json::Value;
use toolhone_base::warn;
use toolhone_core::json::Lenient;

pub struct Table {
    file: File,
    metadata: FileMetadata,
    schema: ArrowSchema,
    next_group: usize,
    /// Of the group in hand, and the rows of it that are left.
    columns: Vec<Box<dyn Array>>,
    rows: std::ops::Range<usize>,
}

impl Table {
    pub fn open(path: &Path) -> io::Result<Table> {
        let mut file = File::open(path)?;
        let metadata = read_metadata(&mut file).map_err(io::Error::other)?;
        // By Parquet's own types, and not by those that its writer had in memory.
        let mut schema = schema::parquet_to_arrow_schema(metadata.schema().fields());
        schema.retain(|name, field| {
            let is_too_wide = matches!(field.dtype(), ArrowDataType::Decimal(39.., _));
            if is_too_wide {
                warn!("{}: the column `{name}` is left out, since it has decimals of over 38 digits. Export it as a narrower type if it is needed", path.display());
            }
            !is_too_wide
        });
        let (next_group, columns, rows) = Default::default();
        Ok(Table { file, metadata, schema, next_group, columns, rows })
    }

    pub fn names(&self) -> Vec<String> {
        self.schema.iter_names().map(ToString::to_string).collect()
    }
}

fn column(
    mut file: &File,
    group: &RowGroupMetadata,
    field: &Field,
) -> PolarsResult<Box<dyn Array>> {
    let (mut pages, mut types) = (Vec::new(), Vec::new());
    for chunk in group.columns_under_root_iter(&field.name).into_iter().flatten() {
        let (range, mut bytes) = (chunk.byte_range(), Vec::new());
        file.seek(SeekFrom::Start(range.start))?;
        file.take(range.end.saturating_sub(range.start)).read_to_end(&mut bytes)?;
        pages.push(BasicDecompressor::new(
            PageReader::new(Cursor::new(bytes.into()), chunk, vec![], usize::MAX),
            vec![],
        ));
        types.push(&chunk.descriptor().descriptor.primitive_type);
    }
    let (arrays, _) = column_iter_to_arrays(pages, types, field.clone(), None)?;
    polars_arrow::compute::concatenate::concatenate(&arrays.iter().map(AsRef::as_ref).collect_vec())
}

impl Iterator for Table {
    type Item = io::Result<Vec<Value>>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(row) = self.rows.next() {
                return Some(Ok(self.columns.iter().map(|column| cell(&**column, row)).collect()));
            }
            let group = self.metadata.row_groups.get(self.next_group)?;
            self.next_group += 1;
            let columns = self.schema.iter_values().map(|field| column(&self.file, group, field));
            match columns.try_collect() {
                Ok(columns) => self.columns = columns,
                Err(cause) => return Some(Err(io::Error::other(cause))),
            }
            self.rows = 0..self.columns.iter().map(|column| column.len()).min().unwrap_or(0);
        }
    }
}

fn items(array: &dyn Array) -> impl Iterator<Item = Value> {
    (0..array.len()).map(|row| cell(array, row))
}

fn cell(array: &dyn Array, row: usize) -> Value {
    let any = array.as_any();
    if array.is_null(row) {
        Value::Null
    } else if let Some(texts) = any.downcast_ref::<Utf8ViewArray>() {
        texts.value(row).into()
    } else if let Some(texts) = any.downcast_ref::<BinaryViewArray>() {
        String::from_utf8_lossy(texts.value(row)).into()
    } else if let Some(ids) = any.downcast_ref::<FixedSizeBinaryArray>() {
        // Nearly always a UUID, which must be spelt as in the logs that it joins.
        let hyphen = |at| if ids.size() == 16 && [4, 6, 8, 10].contains(&at) { "-" } else { "" };
        let bytes = ids.value(row).iter().enumerate();
        bytes.map(|(at, byte)| format!("{}{byte:02x}", hyphen(at))).join("").into()
    } else if let Some(flags) = any.downcast_ref::<BooleanArray>() {
        flags.value(row).into()
    } else if let (ArrowDataType::Timestamp(unit, _), Some(times)) =
        (array.dtype(), any.downcast_ref::<PrimitiveArray<i64>>())
    {
        let millis = match unit {
            TimeUnit::Second => times.value(row).saturating_mul(1000),
            TimeUnit::Millisecond => times.value(row),
            TimeUnit::Microsecond => times.value(row) / 1000,
            TimeUnit::Nanosecond => times.value(row) / 1_000_000,
        };
        DateTime::from_timestamp_millis(millis)
            .map(|time| time.to_rfc3339_opts(SecondsFormat::AutoSi, true))
            .into()
    } else if let Some(lists) = any.downcast_ref::<ListArray<i64>>() {
        items(&*lists.value(row)).collect()
    } else if let Some(maps) = any.downcast_ref::<MapArray>() {
        items(&*maps.value(row))
            .map(|entry| (entry["key"].plain(), entry["value"].clone()))
            .collect()
    } else if let Some(structs) = any.downcast_ref::<StructArray>() {
        let fields = structs.fields().iter().zip(structs.values());
        fields.map(|(field, values)| (field.name.as_str(), cell(&**values, row))).collect()
    } else {
        // Numbers of every width, decimals and dates.
        let written = std::fmt::from_fn(|out| get_display(array, "")(out, row)).to_string();
        match written.parse() {
            Ok(number) => Value::Number(number),
            Err(_) if written == "NaN" => Value::Null,
            Err(_) => written.into(),
        }
    }
}
