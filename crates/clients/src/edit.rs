//! Changes to a settings file that leave its layout, order and comments alone.

use std::path::Path;

use foldhash::HashSet;
use itertools::Itertools;
use jsonc_parser::common::Ranged;
use jsonc_parser::cst::{CstArray, CstNode, CstObject};
use jsonc_parser::json;
use toml_edit::{Array, DocumentMut, Item, Key};
use toolhone_base::Result;
use toolhone_core::text;

use crate::settings_file::{is_toml, json_tree, unreadable};

pub fn toml_tree(path: &Path, source: &str) -> Result<DocumentMut> {
    source.parse().map_err(|cause: toml_edit::TomlError| {
        unreadable(
            path,
            cause.span().map(|span| text::line_at(source, span.start)),
            cause.message(),
        )
    })
}

/// The tree as text, with the line ends of its source, which toml_edit does not keep.
pub fn toml_text(tree: &DocumentMut, source: &str) -> String {
    let (text, known) = (tree.to_string(), source.split_inclusive('\n').collect::<HashSet<_>>());
    let usual = if source.contains("\r\n") { "\r\n" } else { "\n" };
    let ended = |line: &str| {
        let endings = [usual, "\n"].map(|ending| format!("{line}{ending}"));
        endings.iter().find(|line| known.contains(line.as_str())).unwrap_or(&endings[0]).clone()
    };
    let text: String = text.lines().map(ended).collect();
    if source.is_empty() || source.ends_with('\n') { text } else { text.trim_end().into() }
}

/// Sets a server's program, and replaces the first `dropped` of its arguments with `leading`.
pub fn relaunch(
    path: &Path,
    source: &str,
    keys: &[String],
    program: &str,
    dropped: usize,
    leading: &[String],
) -> Result<String> {
    let odd = || {
        let cause = format!("`{}` is not a server's entry with a list of `args`", keys.join("."));
        unreadable(path, None, &cause)
    };
    if is_toml(path) {
        let mut tree = toml_tree(path, source)?;
        let entry = keys.iter().try_fold(tree.as_item_mut(), |item, key| item.get_mut(key));
        let entry = entry.and_then(Item::as_table_like_mut).ok_or_else(odd)?;
        let command = entry.get_mut("command").and_then(Item::as_value_mut).ok_or_else(odd)?;
        let decor = command.decor().clone();
        *command = program.into();
        *command.decor_mut() = decor;
        let arguments =
            entry.entry("args").or_insert(Array::new().into()).as_array_mut().ok_or_else(odd)?;
        // The first argument's spacing belongs to the place, not to the word.
        let opening = arguments.get(0).map(|first| first.decor().clone());
        (0..dropped).for_each(|_| drop(arguments.remove(0)));
        if let Some(first) = arguments.get_mut(0)
            && first.decor().prefix().and_then(|space| space.as_str()) == Some("")
        {
            first.decor_mut().set_prefix(" ");
        }
        leading.iter().enumerate().for_each(|(index, word)| arguments.insert(index, word));
        match arguments.get_mut(0) {
            Some(first) => *first.decor_mut() = opening.unwrap_or_default(),
            None => drop(entry.remove("args")),
        }
        return Ok(toml_text(&tree, source));
    }
    json_tree(path, source)?;
    relaunch_in_json(source, keys, program, dropped, leading).ok_or_else(odd)
}

/// Renames those fields of an entry that it has, each in its place.
pub fn rename(
    path: &Path,
    source: &str,
    keys: &[String],
    names: &[(&str, &str)],
) -> Result<String> {
    let odd = || unreadable(path, None, &format!("`{}` is not a server's entry", keys.join(".")));
    if is_toml(path) {
        let mut tree = toml_tree(path, source)?;
        let entry = keys.iter().try_fold(tree.as_item_mut(), |item, key| item.get_mut(key));
        let entry = entry.and_then(Item::as_table_like_mut).ok_or_else(odd)?;
        let fields = entry.iter().filter_map(|(name, _)| entry.get_key_value(name));
        let fields = fields.map(|(key, item)| (key.clone(), item.clone())).collect_vec();
        entry.clear();
        for (key, item) in fields {
            let new = names.iter().find(|(old, _)| *old == key.get());
            let new = new.map(|(_, new)| Key::new(*new).with_leaf_decor(key.leaf_decor().clone()));
            entry.entry_format(&new.unwrap_or(key)).or_insert(item);
        }
        return Ok(toml_text(&tree, source));
    }
    let tree = json_tree(path, source)?;
    let entry = tree
        .object_value()
        .and_then(|root| keys.iter().try_fold(root, |it, key| it.object_value(key)));
    let entry = entry.ok_or_else(odd)?;
    for (old, new) in names {
        let name = entry
            .get(old)
            .filter(|_| entry.get(new).is_none())
            .and_then(|it| it.name()?.as_string_lit());
        name.into_iter().for_each(|name| name.set_raw_value(format!("\"{new}\"")));
    }
    Ok(tree.to_string())
}

/// Adds names to the `env_vars` of a Codex server, or takes them out.
pub fn pass_variables(
    path: &Path,
    source: &str,
    keys: &[String],
    names: &[&str],
    are_wanted: bool,
) -> Result<String> {
    if names.is_empty() || !is_toml(path) {
        return Ok(source.into());
    }
    let mut tree = toml_tree(path, source)?;
    let entry = keys.iter().try_fold(tree.as_item_mut(), |item, key| item.get_mut(key));
    let Some(entry) = entry.and_then(Item::as_table_like_mut) else { return Ok(source.into()) };
    if let Some(passed) = entry.entry("env_vars").or_insert(Array::new().into()).as_array_mut() {
        for &name in names {
            let found = passed.iter().position(|passed| passed.as_str() == Some(name));
            match found {
                None if are_wanted => passed.push(name),
                Some(at) if !are_wanted => drop(passed.remove(at)),
                _ => {}
            }
        }
        if passed.is_empty() {
            entry.remove("env_vars");
        }
    }
    Ok(toml_text(&tree, source))
}

/// By position in the text, since the tree would lay the list out anew, and could not undo that.
fn relaunch_in_json(
    source: &str,
    keys: &[String],
    program: &str,
    dropped: usize,
    leading: &[String],
) -> Option<String> {
    const ADDED: &str = r#", "args": "#;
    let root =
        jsonc_parser::parse_to_ast(source, &Default::default(), &Default::default()).ok()?.value?;
    let entry = keys.iter().try_fold(root.as_object()?, |object, key| object.get_object(key))?;
    let command = entry.get("command")?.value.range();
    let quoted = |word: &str| serde_json::Value::from(word).to_string();
    let words = leading.iter().map(|word| quoted(word)).join(", ");
    let arguments = match entry.get("args") {
        None => (command.end..command.end, format!("{ADDED}[{words}]")),
        Some(property) => {
            let list = property.value.as_array()?;
            let start = list.elements.first().map_or(list.range.start + 1, Ranged::start);
            match list.elements.get(dropped) {
                Some(kept) => {
                    (start..kept.start(), if words.is_empty() { words } else { words + ", " })
                }
                None if words.is_empty()
                    && source.get(command.end..list.range.start) == Some(ADDED) =>
                {
                    (command.end..list.range.end, words)
                }
                None if words.is_empty() => (list.range.start..list.range.end, "[]".into()),
                None => (start..list.elements.last().map_or(start, Ranged::end), words),
            }
        }
    };
    let mut splices = [(command.start..command.end, quoted(program)), arguments];
    splices.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
    let mut edited = source.to_owned();
    splices.into_iter().for_each(|(range, text)| edited.replace_range(range, &text));
    Some(edited)
}

/// Leaves `command` as the one hook of ours on each of `events`, and none of ours on any other.
pub fn set_hooks(
    path: &Path,
    source: &str,
    is_ours: &dyn Fn(&str) -> bool,
    events: &[&str],
    command: &str,
) -> Result<String> {
    let odd = || unreadable(path, None, "`hooks` is not a map of events to lists");
    let tree = json_tree(path, source)?;
    let mut missing = events.to_vec();
    let hooks = tree.object_value().and_then(|root| root.object_value("hooks"));
    for event in hooks.iter().flat_map(CstObject::properties) {
        let (name, Some(groups)) = (event.decoded_name().unwrap_or_default(), event.array_value())
        else {
            continue;
        };
        for group in groups.elements().iter().filter_map(CstNode::as_object) {
            let Some(handlers) = group.array_value("hooks") else { continue };
            for handler in handlers.elements() {
                let written = handler.to_serde_value().unwrap_or_default();
                match written["command"].as_str().filter(|written| is_ours(written)) {
                    None => continue,
                    Some(written) if written == command && missing.contains(&&*name) => {
                        missing.retain(|event| *event != name)
                    }
                    Some(_) => handler.remove(),
                }
                if handlers.elements().is_empty() {
                    remove_group(&groups, &group);
                    if groups.elements().is_empty() {
                        event.clone().remove();
                    }
                }
            }
        }
    }
    let emptied = hooks.filter(|hooks| hooks.properties().is_empty() && events.is_empty());
    if let Some(property) = emptied.and_then(|hooks| hooks.parent()?.as_object_prop())
        && tree.to_string() != source
    {
        property.remove();
    }
    for event in missing {
        let hooks =
            tree.object_value_or_create().and_then(|root| root.object_value_or_create("hooks"));
        let group = jsonc_parser::json!({"hooks": [{"type": "command", "command": command}]});
        hooks.and_then(|hooks| hooks.array_value_or_create(event)).ok_or_else(odd)?.append(group);
    }
    Ok(tree.to_string())
}

/// The tree would move a closing bracket that stood right after the group to a line of its own.
fn remove_group(groups: &CstArray, group: &CstObject) {
    let before_bracket = || groups.children().into_iter().nth_back(1);
    let was_tight = before_bracket().is_some_and(|node| !node.is_trivia());
    group.clone().remove();
    if let Some(added) = before_bracket().filter(|node| was_tight && node.is_newline()) {
        added.remove();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::path::Path;

    use crate::launch::launch;
    use crate::settings_file::parse_settings;

    #[test]
    fn a_launch_is_wrapped_and_unwrapped_to_the_byte() {
        for (file, source) in [
            ("c.toml", "# mixed\r\n# ends\n[s]\r\ncommand = \"c\"\r\nargs = [\"a\"]"),
            ("f.json", "{\"s\": {\"command\": \"c\"}}"),
            ("f.json", "{\"s\":{\"args\":[],\"command\":\"c\"}}"),
            ("f.json", "{\"s\": {\"command\": \"c\", \"args\": [\n  \"a\", // why\n  \"b\",\n]}}"),
            ("f.toml", "[s]\ncommand = \"c\"\n"),
            ("f.toml", "s = { command = \"c\", args = [ 'a' ] }\n"),
            ("f.toml", "[s]\ncommand = \"c\"\nargs = [\n  \"a\", # why\n  \"b\",\n]\n"),
        ] {
            let (path, keys) = (Path::new(file), ["s".to_owned()]);
            let wrapped =
                relaunch(path, source, &keys, "p", 0, &["--".into(), "c".into()]).unwrap();
            let launch = launch(&parse_settings(path, &wrapped).unwrap()["s"]);
            assert_eq!(launch.unwrap()[..3], ["p", "--", "c"]);
            assert_eq!(relaunch(path, &wrapped, &keys, "c", 2, &[]).unwrap(), source);
        }
    }
}
