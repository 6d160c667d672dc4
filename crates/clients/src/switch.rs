//! One value in a client's settings, set and taken back with the rest of the file left as it is.

use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstInputValue, CstObject};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toml_edit::{ArrayOfTables, Item, Table, TableLike};
use toolhone_base::Result;
use toolhone_core::json::Lenient;

use crate::clients::Client;
use crate::edit::{toml_text, toml_tree};
use crate::servers::{self, Others, Server};
use crate::settings_file::{is_toml, json_tree, parse_settings, unreadable};

/// What a client can be told to leave out.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Switchable {
    Skill,
    Agent,
    Server,
    Plugin,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Switch {
    keys: Vec<String>,
    value: Value,
    /// The value is added to a list.
    is_item: bool,
}

/// Each in its file. Empty where the client has no such setting, or its files do not show the name.
pub type Switches = Vec<(PathBuf, Switch)>;

impl Switch {
    pub fn set(keys: &[&str], value: impl Into<Value>) -> Switch {
        Switch {
            keys: keys.iter().map(|&key| key.into()).collect(),
            value: value.into(),
            is_item: false,
        }
    }

    pub fn add(keys: &[&str], item: impl Into<Value>) -> Switch {
        Switch { is_item: true, ..Switch::set(keys, item) }
    }

    /// A field of a server's own entry, in each of the user's files that has one.
    pub(crate) fn in_entry(client: Client, server: &str, field: &str, value: bool) -> Switches {
        let all = servers::of(client, &client.folder(), Others::None).into_iter();
        let switch = |it: Server| {
            let keys = Vec::from_iter(it.keys.iter().map(String::as_str).chain([field]));
            (it.file.clone(), Switch::set(&keys, value))
        };
        all.filter(|it| it.name == server && it.project.is_none()).map(switch).collect()
    }

    pub fn name(&self) -> String {
        self.keys.join(".")
    }

    /// What a file has in its place; of a list, only the item itself.
    pub fn found(&self, path: &Path, source: &str) -> Result<Option<Value>> {
        let settings = parse_settings(path, source)?;
        let found = self.keys.iter().fold(&settings, |value, key| &value[key]);
        let found = if self.is_item {
            found.list().iter().find(|it| **it == self.value)
        } else {
            Some(found)
        };
        Ok(found.filter(|it| !it.is_null()).cloned())
    }

    pub fn is(&self, found: Option<&Value>) -> bool {
        found == Some(&self.value)
    }

    pub fn turn(&self, path: &Path, source: &str) -> Result<String> {
        self.put(path, source, Some(&self.value))
    }

    /// With no value, it is taken out, and so is whatever that leaves empty.
    pub fn put(&self, path: &Path, source: &str, value: Option<&Value>) -> Result<String> {
        let odd = || {
            unreadable(
                path,
                None,
                &format!("`{}` has another shape than its client documents", self.name()),
            )
        };
        if is_toml(path) {
            let mut tree = toml_tree(path, source)?;
            let position = self.position(path, source)?;
            in_toml(tree.as_table_mut(), &self.keys, self.is_item, value, position)
                .ok_or_else(odd)?;
            return Ok(toml_text(&tree, source));
        }
        let tree = json_tree(path, source)?;
        tree.object_value_or_create()
            .and_then(|root| self.in_json(&root, &self.keys, value))
            .ok_or_else(odd)?;
        Ok(tree.to_string())
    }

    fn position(&self, path: &Path, source: &str) -> Result<Option<usize>> {
        let settings = parse_settings(path, source)?;
        Ok(self
            .keys
            .iter()
            .fold(&settings, |value, key| &value[key])
            .list()
            .iter()
            .position(|it| *it == self.value))
    }

    fn in_json(&self, object: &CstObject, keys: &[String], value: Option<&Value>) -> Option<()> {
        let (key, rest) = keys.split_first()?;
        let is_empty = match value {
            _ if !rest.is_empty() => {
                let inner = object.object_value_or_create(key)?;
                self.in_json(&inner, rest, value).map(|()| inner.properties().is_empty())?
            }
            _ if self.is_item => {
                let list = object.array_value_or_create(key)?;
                match value {
                    Some(value) => drop(list.append(input(value))),
                    None => list
                        .elements()
                        .into_iter()
                        .find(|it| self.is(it.to_serde_value().as_ref()))?
                        .remove(),
                }
                list.elements().is_empty()
            }
            Some(value) => {
                match object.get(key) {
                    Some(property) => property.set_value(input(value)),
                    None => drop(object.append(key, input(value))),
                }
                false
            }
            None => true,
        };
        object.get(key).filter(|_| is_empty).into_iter().for_each(|property| property.remove());
        Some(())
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(it) => CstInputValue::Bool(*it),
        Value::Number(it) => CstInputValue::Number(it.to_string()),
        Value::String(it) => CstInputValue::String(it.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}

/// An item of a list is a table. `position` is where the list has it.
fn in_toml(
    table: &mut dyn TableLike,
    keys: &[String],
    is_item: bool,
    value: Option<&Value>,
    position: Option<usize>,
) -> Option<()> {
    let scalar = |value: &Value| {
        value.as_bool().map(toml_edit::Value::from).or(value.as_str().map(Into::into))
    };
    let (key, rest) = keys.split_first()?;
    let is_empty = match value {
        _ if !rest.is_empty() => {
            let mut implicit = Table::new();
            implicit.set_implicit(true);
            let inner = table.entry(key).or_insert(implicit.into());
            in_toml(inner.as_table_like_mut()?, rest, is_item, value, position)?;
            // A plugin is switched on by its table alone.
            inner.as_table().is_some_and(|it| it.is_empty() && it.is_implicit())
        }
        _ if is_item => {
            let entry = || {
                value?.fields().map(|(key, it)| Some((key, scalar(it)?))).collect::<Option<Table>>()
            };
            match (table.entry(key).or_insert(ArrayOfTables::new().into()), value) {
                (Item::ArrayOfTables(list), Some(_)) => list.push(entry()?),
                (Item::ArrayOfTables(list), None) => drop(list.remove(position?)),
                (list, Some(_)) => list.as_array_mut()?.push(entry()?.into_inline_table()),
                (list, None) => drop(list.as_array_mut()?.remove(position?)),
            }
            table.get(key)?.as_array_of_tables().is_some_and(ArrayOfTables::is_empty)
        }
        Some(value) => {
            let mut value = scalar(value)?;
            match table.get_mut(key).and_then(Item::as_value_mut) {
                Some(old) => {
                    *value.decor_mut() = old.decor().clone();
                    *old = value;
                }
                None => drop(table.insert(key, value.into())),
            }
            false
        }
        None => true,
    };
    if is_empty {
        table.remove(key);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_switch_is_turned_and_taken_back_with_all_else_as_it_was() {
        let entry = json!({"name": "a", "enabled": false});
        for (file, source, switch) in [
            ("s.json", "{\n  // mine\n  \"x\": 1\n}\n", Switch::set(&["a", "b"], false)),
            ("s.json", "{\r\n  \"a\": [\r\n    \"x\"\r\n  ]\r\n}", Switch::add(&["a"], "y")),
            (
                "s.toml",
                "# mine\n[s.a]\ncommand = 'c'\n",
                Switch::set(&["s", "a", "enabled"], false),
            ),
            ("s.toml", "[s.a]\nenabled = true # why\n", Switch::set(&["s", "a", "enabled"], false)),
            ("s.toml", "model = 'm'\n", Switch::add(&["skills", "config"], entry)),
        ] {
            let path = Path::new(file);
            let (before, turned) =
                (switch.found(path, source).unwrap(), switch.turn(path, source).unwrap());
            assert!(switch.is(switch.found(path, &turned).unwrap().as_ref()), "{turned}");
            assert_eq!(switch.put(path, &turned, before.as_ref()).unwrap(), source);
        }
    }
}
