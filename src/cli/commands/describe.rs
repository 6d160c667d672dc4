use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use serde_json::{Map, Value};

use super::{Effect, Reply, Spec};
use crate::catalog::{Catalog, Learnt};
use crate::error::Result;
use crate::model::{Skill, Tool};
use crate::workspace::Workspace;

/// Print a tool's original definition, in full
#[derive(clap::Args)]
pub struct Args {
    /// `server/name`, `skill/name`, `agent/name`, or a name that only one server has
    tool: String,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    tool: String,
    description: String,
    #[serde(rename = "inputSchema")]
    schema: Value,
    /// The definition's other fields, such as `name` and `annotations`.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

pub const SPECS: &[Spec] = &[Spec::of::<Output>("describe", Effect::Reads, &["describe git_log"])];

pub fn run(args: Args, workspace: &Workspace) -> Result<Reply> {
    let catalog = Catalog::load(workspace)?;
    let named = known_by_name(&catalog.learnt, &args.tool).or_else(|| server(&catalog, &args.tool));
    let tool = catalog
        .find(&args.tool, &workspace.settings.aliases)
        .or_else(|unknown| named.as_ref().ok_or(unknown))?;
    let mut rest = tool.definition.clone();
    rest.retain(|field, _| !matches!(field.as_str(), "tool" | "description" | "inputSchema"));
    let result = Output {
        tool: tool.id.clone(),
        description: tool.description().into(),
        schema: tool.schema().clone(),
        rest,
    };
    let description = match tool.description().trim() {
        "" if tool.is_learnt => "It is known only by name.",
        description => description,
    };
    let rest = match Skill::of(&tool.definition) {
        Some(skill) => skill.file.unwrap_or_default(),
        None if named.as_ref() == Some(tool) && tool.server == "server" => String::new(),
        None if tool.is_learnt => {
            "`toolhone init --import` asks its server for the definition.".into()
        }
        None => format!("{:#}", tool.schema()),
    };
    let text = format!("{}\n\n{description}\n\n{rest}", tool.id);
    Ok(Reply::new(&result, text.trim_end())?.essential_if(true).verbatim())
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
    let tool = Tool::new(server, Map::from_iter([("name".into(), name.into())]));
    Some(Tool { is_learnt: true, ..tool })
}

/// A whole server, which reports call `server/NAME`, described by its tools.
fn server(catalog: &Catalog, wanted: &str) -> Option<Tool> {
    let name = wanted.strip_prefix("server/")?;
    let ids = catalog.tools.iter().map(|tool| &tool.id).chain(&catalog.learnt.tools);
    let tools: BTreeSet<&str> =
        ids.filter_map(|id| id.strip_prefix(name)?.strip_prefix('/')).collect();
    let description = format!("Its tools are: {}.", Vec::from_iter(tools.clone()).join(", "));
    let definition = [("name".into(), name.into()), ("description".into(), description.into())];
    (!tools.is_empty()).then(|| Tool::new("server", Map::from_iter(definition)))
}
