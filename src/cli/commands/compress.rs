use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Reply;
use crate::compress::export::{self, Export};
use crate::error::{Code, Error, Result};
use crate::model::Level;
use crate::pipeline::Pipeline;
use crate::report::terminal::{self, Depth, Page};
use crate::text;
use crate::workspace::{Workspace, files};

/// Write a card for every tool, and TOOL_LIST.md; or export a level
///
/// Counts use the configured tokenizer; a provider with another will bill other totals.
#[derive(clap::Args)]
pub struct Args {
    /// Also export the tools: mcp, openai, anthropic, llms (llms.txt) or skill (SKILL.md)
    #[arg(long, value_name = "FORMAT")]
    export: Option<Export>,
    /// original, cards, lean or index [default: `compress.level`; index for llms and skill]
    #[arg(long)]
    level: Option<Level>,
    /// Export only this server's tools
    #[arg(long, value_name = "NAME", requires = "export")]
    server: Option<String>,
    /// Where the export goes: a file, or a folder for llms and skill [default: standard output]
    #[arg(long, value_name = "PATH", requires = "export")]
    out: Option<PathBuf>,
}

pub fn run(args: Args, workspace: &Workspace) -> Result<Reply> {
    let pipeline = Pipeline::open_to_publish(workspace)?;
    let (catalog, compression) = (&pipeline.catalog, pipeline.compression()?);
    let is_prose = matches!(args.export, Some(Export::Llms | Export::Skill));
    let level = args.level.unwrap_or(if is_prose {
        Level::Index
    } else {
        workspace.settings.compress.level
    });
    if let Some(server) = args.server.as_ref().filter(|server| !catalog.files.contains_key(*server))
    {
        let known: Vec<&String> = catalog.files.keys().collect();
        return Err(Error::new(
            Code::UnknownTool,
            format!("the catalog has no server `{server}`"),
            format!("It has {}", text::series(&known, 20)),
        ));
    }
    let exported = args.export.map(|format| {
        let chosen =
            catalog.tools.iter().enumerate().filter(|(_, tool)| {
                args.server.as_ref().is_none_or(|server| *server == tool.server)
            });
        let views: Vec<_> = chosen
            .map(|(index, tool)| (tool, pipeline.default_view(&compression, index, level)))
            .collect();
        let servers: Vec<&String> = args
            .server
            .as_ref()
            .map_or_else(|| catalog.files.keys().collect(), |server| vec![server]);
        export::files(
            format,
            &text::one_line(&text::series(&servers, 3)),
            &views.iter().map(|(tool, view)| (*tool, view)).collect::<Vec<_>>(),
        )
    });
    let savings = pipeline.commit(compression)?;
    let (mut result, mut page) = (json!(savings), Page::default());
    terminal::savings(&mut page, &savings, level, Depth::ALL);
    match (exported, args.out) {
        (Some(exported), Some(out)) if out != Path::new("-") => {
            let place =
                |name: &str| if is_prose || out.is_dir() { out.join(name) } else { out.clone() };
            exported
                .iter()
                .try_for_each(|(name, content)| files::replace(&place(name), content.as_bytes()))?;
            let paths: Vec<String> =
                exported.iter().map(|(name, _)| place(name).display().to_string()).collect();
            result["exported"] = json!(paths);
            page.section("Exported", paths);
        }
        (Some(exported), _) => {
            result["export"] = exported
                .iter()
                .map(|(name, content)| (*name, Value::from(content.as_str())))
                .collect();
            return Ok(Reply::new(&result, &*exported[0].1)?.essential_if(true).verbatim());
        }
        (None, _) => {}
    }
    Reply::new(&result, page.0)
}
