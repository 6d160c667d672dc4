//! Each command, described once. `--schema`, `--help-agent`, `SKILL.md` and `llms.txt` are made from
//! this and from clap's flags.

use std::any::TypeId;
use std::time::Duration;

use clap::{Arg, ArgAction, Command};
use itertools::Itertools;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};
use toolhone_base::Result;
use toolhone_core::text;
use toolhone_workspace::Workspace;

use super::reply::Reply;

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Reads,
    /// Adds to the workspace's records, so that twice is not once.
    Appends,
    /// Brings files up to date.
    Updates,
    Removes,
    /// Starts or calls something outside toolhone.
    Reaches,
}

pub struct Spec {
    /// As it is typed: `experiment list`.
    pub name: &'static str,
    pub effect: Effect,
    /// The field of the result that list flags work on.
    pub list: Option<&'static str>,
    /// Each as the words after `toolhone`.
    pub examples: &'static [&'static str],
    output: fn() -> Value,
}

pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().for_serialize().with(|settings| {
        (settings.inline_subschemas, settings.meta_schema) = (true, None);
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

impl Spec {
    pub const fn of<Output: JsonSchema>(
        name: &'static str,
        effect: Effect,
        examples: &'static [&'static str],
    ) -> Spec {
        Spec { name, effect, list: None, examples, output: schema_of::<Output> }
    }

    pub const fn listing(self, list: &'static str) -> Spec {
        Spec { list: Some(list), ..self }
    }

    /// The fields of a list's item, and those of the result.
    pub fn fields(&self) -> (Vec<String>, Vec<String>) {
        let schema = (self.output)();
        let names = |schema: &Value| {
            schema["properties"].as_object().into_iter().flat_map(Map::keys).cloned().collect()
        };
        (
            self.list.map(|list| names(&schema["properties"][list]["items"])).unwrap_or_default(),
            names(&schema),
        )
    }

    pub fn command<'a>(&self, root: &'a Command) -> &'a Command {
        self.name
            .split(' ')
            .fold(root, |command, name| command.find_subcommand(name).unwrap_or(command))
    }

    /// Its own flags and arguments, and the global ones that mean something to it.
    fn inputs<'a>(&self, root: &'a Command) -> impl Iterator<Item = &'a Arg> {
        let mut shared = if self.effect == Effect::Reads { vec![] } else { vec!["dry_run"] };
        shared.extend(self.list.iter().flat_map(|_| ["limit", "cursor", "fields", "filters"]));
        let global = root
            .get_arguments()
            .filter(move |argument| shared.contains(&argument.get_id().as_str()));
        self.command(root).get_arguments().chain(global)
    }

    pub fn as_tool(&self, root: &Command) -> Value {
        let command = self.command(root);
        let properties: Map<String, Value> = self
            .inputs(root)
            .map(|argument| (name_of(argument).replace('-', "_"), property(argument)))
            .collect();
        let required = self.inputs(root).filter(|argument| argument.is_required_set());
        json!({
            "name": self.name.replace(' ', "_"),
            "description": command.get_long_about().or(command.get_about()).map(ToString::to_string),
            "inputSchema": {
                "type": "object",
                "properties": properties,
                "required": required.map(|argument| name_of(argument).replace('-', "_")).collect::<Vec<_>>(),
            },
            "outputSchema": (self.output)(),
            "annotations": {
                "readOnlyHint": self.effect == Effect::Reads,
                "destructiveHint": matches!(self.effect, Effect::Removes | Effect::Reaches),
                "idempotentHint": !matches!(self.effect, Effect::Appends | Effect::Reaches),
                "openWorldHint": self.effect == Effect::Reaches,
            },
            "examples": self.examples.iter().map(|words| format!("toolhone {words}")).collect::<Vec<_>>(),
        })
    }

    fn signature(&self, root: &Command) -> String {
        let (command, (of_item, of_result)) = (self.command(root), self.fields());
        let mut arguments: Vec<&Arg> = command.get_arguments().collect();
        arguments.sort_by_key(|argument| (argument.is_last_set(), !argument.is_positional()));
        let usage: String =
            arguments.into_iter().map(|argument| format!(" {}", usage(argument))).collect();
        let field = |name: &String| {
            if Some(&**name) == self.list {
                format!("{name}[{}]", of_item.join(","))
            } else {
                name.clone()
            }
        };
        let result = if of_result.is_empty() {
            String::new()
        } else {
            format!(" -> {}", of_result.iter().map(field).join(" "))
        };
        format!("{}{usage}\n  {}{result}\n", self.name, command.get_about().unwrap_or_default())
    }
}

fn name_of(argument: &Arg) -> &str {
    argument.get_long().unwrap_or(argument.get_id().as_str())
}

fn choices(argument: &Arg) -> Vec<String> {
    argument.get_possible_values().iter().map(|value| value.get_name().into()).collect()
}

fn property(argument: &Arg) -> Value {
    let is = |types: &[TypeId]| {
        types.iter().any(|wanted| argument.get_value_parser().type_id() == *wanted)
    };
    let kind = match () {
        () if !argument.get_action().takes_values() => "boolean",
        () if argument.get_id() == "cursor" || argument.is_positional() => "string",
        () if is(&[TypeId::of::<usize>(), TypeId::of::<u32>(), TypeId::of::<u64>()]) => "integer",
        () if is(&[TypeId::of::<f64>(), TypeId::of::<Duration>()]) => "number",
        () => "string",
    };
    let mut property = json!({"type": kind});
    if kind == "string" && !choices(argument).is_empty() {
        property["enum"] = choices(argument).into();
    }
    if matches!(argument.get_action(), ArgAction::Append) {
        property = json!({"type": "array", "items": property});
    }
    if let Some(default) =
        argument.get_default_values().first().map(|default| default.to_string_lossy())
    {
        property["default"] = serde_json::from_str(&default)
            .ok()
            .filter(|_| kind != "string")
            .unwrap_or(json!(default));
    }
    property["description"] =
        argument.get_help().map(ToString::to_string).unwrap_or_default().into();
    property
}

fn usage(argument: &Arg) -> String {
    let named = argument
        .get_value_names()
        .and_then(|names| names.first())
        .map_or(name_of(argument).to_uppercase(), ToString::to_string);
    let value =
        Some(choices(argument).join("|")).filter(|choices| !choices.is_empty()).unwrap_or(named);
    let more = if matches!(argument.get_action(), ArgAction::Append) { "..." } else { "" };
    let written = match argument.get_long() {
        Some(flag) if argument.get_action().takes_values() => format!("--{flag} {value}{more}"),
        Some(flag) => format!("--{flag}"),
        None if argument.is_last_set() => format!("-- {value}{more}"),
        None => format!("{value}{more}"),
    };
    if argument.is_required_set() { written } else { format!("[{written}]") }
}

/// The whole command line, for the commands that describe or run others.
pub struct Program {
    pub parser: fn() -> Command,
    pub specs: &'static [&'static [Spec]],
    /// Runs the command that these words give.
    pub run: fn(Vec<String>, &Workspace) -> Result<Result<Reply>, clap::Error>,
}

impl Program {
    /// The commands whose name is, or begins with, these words.
    pub fn under(&self, name: &str) -> impl Iterator<Item = &'static Spec> {
        self.specs.iter().copied().flatten().filter(move |spec| {
            name.is_empty() || spec.name == name || spec.name.starts_with(&format!("{name} "))
        })
    }

    pub fn spec(&self, name: &str) -> Option<&'static Spec> {
        self.under(name).find(|spec| spec.name == name)
    }

    /// One tool, or a list of them as `tools/list` gives it.
    pub fn schema(&self, name: &str) -> Value {
        let root = (self.parser)();
        let all =
            || json!({"tools": self.under(name).map(|spec| spec.as_tool(&root)).collect_vec()});
        self.spec(name).map_or_else(all, |spec| spec.as_tool(&root))
    }

    pub fn signatures(&self, name: &str) -> String {
        let root = (self.parser)();
        let global = root.get_arguments().filter(|it| it.is_global_set() && !it.is_hide_set());
        let global = global.map(usage).join(" ");
        let commands = self.under(name).map(|it| it.signature(&root)).join("");
        format!(
            "toolhone COMMAND {global}\n\
         --json prints {{ok, result | error{{code, category, message, suggestion, is_retryable, details}}, meta}}; `->` lists result's fields. `-` is standard input.\n\
         Exit: 0 done, 1 findings, 2 input, 10 state, 65 nothing readable, 70 runtime, 75 locked (try again).\n\n{commands}"
        )
    }

    /// The manual for agents, as the body of `SKILL.md` and `llms.txt`.
    pub fn guide(&self) -> String {
        let examples = self.under("").flat_map(|spec| spec.examples);
        let examples = examples.map(|words| format!("toolhone {words}\n")).join("");
        let about = text::one_line(&(self.parser)().get_about().unwrap_or_default().to_string());
        let commands = self.signatures("");
        format!(
            "# toolhone\n\n> {about}.\n\nPass `--json`, and read `ok` first. Try a change with `--dry-run`. \
         `toolhone COMMAND --schema` gives a command's exact input and output.\n\n\
         ## Commands\n\n```text\n{commands}```\n\n## Examples\n\n```sh\n{examples}```\n"
        )
    }
}
