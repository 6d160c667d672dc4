//! The rows of one file, in memory. A column that the file lacks, or that was not read, is null.

use std::str::FromStr;

use polars_arrow::array::{BooleanArray, Int64Array, StaticArray, Utf8ViewArray};
use polars_core::prelude::{DataFrame, DataType, PolarsResult};
use strum::VariantArray;

use crate::columns::Column;

enum Values {
    Null,
    Texts(Utf8ViewArray),
    Numbers(Int64Array),
    Flags(BooleanArray),
}

pub struct Rows {
    columns: Vec<Values>,
    /// The columns that have any value.
    pub filled: Vec<Column>,
    pub count: usize,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub rows: &'a Rows,
    pub index: usize,
}

impl Rows {
    pub fn of(frame: &DataFrame) -> PolarsResult<Rows> {
        let values = |column: &Column| {
            let found =
                frame.column(column.into_str()).ok().filter(|it| it.null_count() < it.len());
            let Some(found) = found.map(|it| it.to_physical_repr().rechunk()) else {
                return Ok(Values::Null);
            };
            Ok(match found.dtype() {
                DataType::String => Values::Texts(found.str()?.downcast_as_array().clone()),
                DataType::Boolean => Values::Flags(found.bool()?.downcast_as_array().clone()),
                _ => Values::Numbers(found.i64()?.downcast_as_array().clone()),
            })
        };
        let columns = Column::VARIANTS.iter().map(values).collect::<PolarsResult<Vec<_>>>()?;
        let filled =
            Column::VARIANTS.iter().filter(|&&it| !matches!(columns[it as usize], Values::Null));
        Ok(Rows { filled: filled.copied().collect(), columns, count: frame.height() })
    }

    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.count).map(|index| Row { rows: self, index })
    }
}

impl<'a> Row<'a> {
    #[inline]
    pub fn text(self, column: Column) -> &'a str {
        let Values::Texts(texts) = &self.rows.columns[column as usize] else { return "" };
        texts.get(self.index).unwrap_or_default()
    }

    #[inline]
    pub fn number(self, column: Column) -> Option<u64> {
        let Values::Numbers(numbers) = &self.rows.columns[column as usize] else { return None };
        numbers.get(self.index).map(i64::cast_unsigned)
    }

    pub fn nonzero(self, column: Column) -> u64 {
        self.number(column).unwrap_or(0)
    }

    pub fn flag(self, column: Column) -> bool {
        let values = &self.rows.columns[column as usize];
        matches!(values, Values::Flags(it) if it.get(self.index) == Some(true))
    }

    pub fn parsed<T: FromStr>(self, column: Column) -> Option<T> {
        self.text(column).parse().ok()
    }
}
