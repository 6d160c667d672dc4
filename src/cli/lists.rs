//! `--filter`, `--cursor`, `--limit`, `--fields` and `--response-format`, for any command's result.

use std::str::FromStr;

use serde_json::{Map, Value};
use toolhone_base::{Code, Error, Result};
use toolhone_core::json::Lenient;
use toolhone_core::text;

use super::reply::Reply;
use super::spec::Spec;

/// An object with more fields than this is a map by name, and no record.
const MOST_FIELDS: usize = 24;

#[derive(Clone)]
pub struct Filter {
    field: String,
    operator: &'static str,
    wanted: String,
}

impl FromStr for Filter {
    type Err = &'static str;

    fn from_str(written: &str) -> Result<Self, Self::Err> {
        let at = written.find(['=', '!', '~', '<', '>']).filter(|&at| at > 0);
        let split = at.and_then(|at| {
            let operator = ["!=", "<=", ">=", "=", "~", "<", ">"]
                .into_iter()
                .find(|operator| written[at..].starts_with(operator))?;
            Some(Filter {
                field: written[..at].trim().into(),
                operator,
                wanted: written[at + operator.len()..].trim().into(),
            })
        });
        split.ok_or("expected a test such as verdict=underused or missed>10")
    }
}

/// The value at a dotted path. Through a list, it is the list of each item's.
fn at_path(value: &Value, path: &str) -> Value {
    let (first, rest) =
        path.split_once('.').map_or((path, None), |(first, rest)| (first, Some(rest)));
    match (value, rest) {
        (Value::Array(items), _) => items.iter().map(|item| at_path(item, path)).collect(),
        (_, Some(rest)) => at_path(&value[first], rest),
        (_, None) => value[first].clone(),
    }
}

impl Filter {
    fn passes(&self, item: &Value) -> bool {
        let found = at_path(item, &self.field);
        let holds = |value: &Value| {
            let order = match value.as_f64().zip(self.wanted.parse::<f64>().ok()) {
                Some((value, wanted)) => value.total_cmp(&wanted),
                None => value.plain().cmp(&self.wanted),
            };
            match self.operator {
                "=" | "!=" => order.is_eq(),
                _ if value.is_null() => false,
                "~" => value.plain().to_lowercase().contains(&self.wanted.to_lowercase()),
                "<" => order.is_lt(),
                "<=" => order.is_le(),
                ">" => order.is_gt(),
                _ => order.is_ge(),
            }
        };
        found.items().iter().any(holds) != (self.operator == "!=")
    }
}

pub struct Listing<'a> {
    pub filters: &'a [Filter],
    pub fields: &'a [String],
    pub start: usize,
    pub limit: Option<usize>,
    pub is_concise: bool,
}

/// What became of a result.
#[derive(Default)]
pub struct Shaped {
    pub next_cursor: Option<String>,
    /// The command's own text no longer describes it.
    pub is_changed: bool,
}

impl Listing<'_> {
    /// Refuses what cannot apply, before the command does anything.
    pub fn check(&self, spec: &Spec) -> Result<()> {
        if spec.list.is_none()
            && (self.limit.is_some() || self.start > 0 || !self.filters.is_empty())
        {
            return Err(Error::new(
                Code::Usage,
                format!("`{}` gives no list", spec.name),
                "Leave out --limit, --cursor and --filter",
            ));
        }
        let filtered = self.filters.iter().map(|filter| (&filter.field, true));
        for (path, must_be_of_item) in
            filtered.chain(self.fields.iter().map(|field| (field, false)))
        {
            let (of_item, of_result) = spec.fields();
            let known: Vec<&str> = of_item
                .iter()
                .chain(of_result.iter().filter(|_| !must_be_of_item))
                .map(String::as_str)
                .collect();
            let field = path.split('.').next().unwrap_or_default();
            if !known.contains(&field) {
                let hint = text::suggestion(field, known.iter().copied());
                let hint = hint.unwrap_or(format!("It has {}", text::series(&known, 40)));
                return Err(Error::new(
                    Code::Usage,
                    format!("`{}` has no field `{field}`", spec.name),
                    hint,
                ));
            }
        }
        Ok(())
    }

    pub fn apply(&self, spec: &Spec, Reply { result, has_more, .. }: &mut Reply) -> Shaped {
        let mut shaped = Shaped {
            is_changed: self.start > 0 || !self.filters.is_empty() || !self.fields.is_empty(),
            next_cursor: None,
        };
        let of_item = if self.fields.is_empty() { Vec::new() } else { spec.fields().0 };
        let (item_fields, result_fields): (Vec<&String>, Vec<&String>) = self
            .fields
            .iter()
            .partition(|path| of_item.iter().any(|field| path.split('.').next() == Some(field)));
        if let Some(Value::Array(items)) = spec.list.and_then(|list| result.get_mut(list)) {
            items.retain(|item| self.filters.iter().all(|filter| filter.passes(item)));
            items.drain(..self.start.min(items.len()));
            if let Some(limit) = self.limit.filter(|&limit| limit < items.len() || *has_more) {
                shaped.is_changed |= limit < items.len();
                items.truncate(limit);
                shaped.next_cursor = Some((self.start + limit).to_string());
            }
            for item in items {
                match item_fields.is_empty() {
                    false => *item = chosen(item, &item_fields).into(),
                    true if self.is_concise => abridge(item, None),
                    true => {}
                }
            }
        }
        if !result_fields.is_empty() {
            let mut kept = chosen(result, &result_fields);
            kept.extend(
                spec.list
                    .filter(|_| !item_fields.is_empty())
                    .map(|list| (list.into(), result[list].take())),
            );
            *result = kept.into();
        } else if self.is_concise {
            abridge(result, spec.list);
        }
        shaped
    }
}

fn chosen(value: &Value, paths: &[&String]) -> Map<String, Value> {
    paths.iter().map(|path| (path.to_string(), at_path(value, path))).collect()
}

/// Drops the bulky parts: lists of records and long maps, except the main list.
fn abridge(value: &mut Value, main: Option<&str>) {
    let Value::Object(fields) = value else { return };
    fields.retain(|name, field| match field {
        _ if Some(name.as_str()) == main => true,
        Value::Array(items) => !items.is_empty() && items.iter().all(|item| !item.is_object()),
        Value::Object(inner) => inner.len() <= MOST_FIELDS,
        other => !other.is_null(),
    });
    fields.values_mut().for_each(|field| abridge(field, None));
}
