use super::Reply;
use crate::error::Result;
use crate::loader;
use crate::model::Level;
use crate::workspace::Workspace;

/// Print a session's tool descriptions, and record which side of each trial it is on
#[derive(clap::Args)]
pub struct Args {
    /// The id that the session has in the logs. Without it, no text that is on trial is served
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    session: Option<String>,
    /// index prints each card; original, cards and lean print a description and a schema
    #[arg(long, default_value_t = Level::Index)]
    level: Level,
}

pub fn run(args: Args, workspace: &Workspace) -> Result<Reply> {
    let loaded = loader::load(workspace, args.session.as_deref(), args.level, "load")?;
    let server =
        |tool: &loader::Description| tool.tool.split('/').next().unwrap_or_default().to_owned();
    let servers: Vec<_> = loaded.tools.chunk_by(|a, b| server(a) == server(b)).collect();
    let mut blocks = Vec::new();
    for tools in &servers {
        // Names are unique only within a server.
        blocks.extend((servers.len() > 1).then(|| format!("# {}", server(&tools[0]))));
        blocks.extend(tools.iter().map(|tool| tool.text.clone()));
    }
    Ok(Reply::new(&loaded, blocks.join("\n\n"))?.essential_if(true).verbatim())
}
