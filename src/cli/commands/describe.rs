use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::{Map, Value, json};
use toolhone_base::ToolId;
use toolhone_core::catalog::Catalog;
use toolhone_core::{Skill, Tool};

use crate::catalog::Learnt;
use crate::cli::prelude::*;

/// Print a tool's original definition, in full
#[derive(clap::Args)]
pub struct Args {
    /// `server/name`, `skill/name`, `agent/name`, or a name that only one server has
    tool: String,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    tool: ToolId,
    description: String,
    #[serde(rename = "inputSchema")]
    schema: Value,
    /// The definition's other fields, such as `name` and `annotations`.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

pub const SPECS: &[Spec] = &[Spec::of::<Output>("describe", Effect::Reads, &["describe git_log"])];

pub fn run(args: Args, context: &Context<'_>) -> Result<Reply> {
    let (catalog, learnt) = (context.catalog()?, Learnt::read(&context.folders)?);
    let named =
        known_by_name(&learnt, &args.tool).or_else(|| server(&catalog, &learnt, &args.tool));
    let tool = catalog.find(&args.tool).or_else(|unknown| named.as_ref().ok_or(unknown))?;
    let mut rest = tool.definition.clone();
    rest.retain(|field, _| !matches!(field.as_str(), "tool" | "description" | "inputSchema"));
    let (description, schema) = (tool.description().into(), tool.schema().clone());
    let result = Output { tool: tool.id.clone(), description, schema, rest };
    let description = match tool.description().trim() {
        "" if tool.is_learnt && !tool.is_traced() => "It is known only by name.",
        description => description,
    };
    let rest = match Skill::of(&tool.definition) {
        Some(skill) => skill.file.unwrap_or_default(),
        None if named.as_ref() == Some(tool) && tool.server == "server" => String::new(),
        None if tool.is_learnt && !tool.is_traced() => {
            context.advice("`toolhone init --import` asks its server for the definition.")
        }
        None => format!("{:#}", tool.schema()),
    };
    let text = format!("{}\n\n{description}\n\n{rest}", tool.id);
    Ok(Reply::answer(&result, text.trim_end())?.verbatim())
}

/// The one tool of that id or name that the logs announced or called.
fn known_by_name(learnt: &Learnt, wanted: &str) -> Option<Tool> {
    let ids = learnt.tools.iter().filter_map(|id| id.split_once('/'));
    let mut named = ids.filter(|(server, name)| {
        [name.to_string(), format!("{server}/{name}"), format!("mcp__{server}__{name}")]
            .iter()
            .any(|it| it == wanted)
    });
    let (server, name) = named.next().filter(|_| named.next().is_none())?;
    Some(Tool { is_learnt: true, ..Tool::from_json(server, json!({"name": name})) })
}

/// A whole server, which reports call `server/NAME`, described by its tools.
fn server(catalog: &Catalog, learnt: &Learnt, wanted: &str) -> Option<Tool> {
    let name = wanted.strip_prefix("server/")?;
    let ids = catalog.tools.iter().map(|tool| &tool.id).chain(&learnt.tools);
    let tools: BTreeSet<&str> =
        ids.filter_map(|id| id.strip_prefix(name)?.strip_prefix('/')).collect();
    let description = format!("Its tools are: {}.", tools.iter().join(", "));
    (!tools.is_empty())
        .then(|| Tool::from_json("server", json!({"name": name, "description": description})))
}
