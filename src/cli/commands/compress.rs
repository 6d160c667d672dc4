use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toolhone_base::{EntryKind, Level, Tier, warn};
use toolhone_core::cards::Savings;
use toolhone_core::cards::export::{self, Export};
use toolhone_core::pattern;
use toolhone_workspace::{allowance, files};

use crate::cli::prelude::*;
use crate::knowledge::Knowledge;
use crate::publish::default_view;
use crate::report::{Depth, terminal};

/// Write a card for every tool, and TOOL_LIST.md; or export a level
///
/// Counts use the configured tokenizer; a provider with another will bill other totals.
#[derive(clap::Args)]
pub struct Args {
    /// Also export the tools; llms is llms.txt, and skill is SKILL.md
    #[arg(long, value_name = "FORMAT", value_parser = one_of::<Export>())]
    export: Option<Export>,
    /// How much of each tool to export [default: `compress.level`; index for llms and skill]
    #[arg(long, value_parser = one_of::<Level>())]
    level: Option<Level>,
    /// Export only this server's tools
    #[arg(long, value_name = "NAME", requires = "export")]
    server: Option<String>,
    /// Where the export goes: a file, or a folder for llms and skill [default: standard output]
    #[arg(long, value_name = "PATH", requires = "export")]
    out: Option<PathBuf>,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    #[serde(flatten)]
    savings: Savings,
    /// The files that an export wrote.
    exported: Vec<String>,
    /// Without --out, each file's content by its name.
    export: BTreeMap<&'static str, String>,
}

pub const SPECS: &[Spec] = &[Spec::of::<Output>(
    "compress",
    Effect::Updates,
    &["compress", "compress --export mcp --level lean --out tools.json"],
)
.listing("servers")];

pub fn run(args: Args, workspace: &Workspace) -> Result<Reply> {
    let known = Knowledge::open_to_publish(workspace)?;
    known.warn_if_no_tools();
    let (catalog, compression) = (&known.catalog, known.compress()?);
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
    let folder = args.out.as_deref().filter(|_| args.export == Some(Export::Skill));
    let folder = folder.and_then(skill_name);
    let exported = args.export.map(|format| {
        let chosen = catalog.tools.iter().enumerate().filter(|(_, tool)| {
            let tier = known.tiers.of(tool);
            (tier == Tier::Core || (tier == Tier::Specialized && level != Level::Tiered))
                && (!tool.is_learnt || tool.is_traced())
                && (is_prose || tool.kind == EntryKind::Tool)
                && args.server.as_ref().is_none_or(|server| *server == tool.server)
        });
        let views: Vec<_> = chosen
            .map(|(index, tool)| {
                (tool, default_view(tool, &compression.tools[index], &known.trials, level))
            })
            .collect();
        let servers: Vec<&String> = args
            .server
            .as_ref()
            .map_or_else(|| catalog.files.keys().collect(), |server| vec![server]);
        export::files(
            format,
            &text::one_line(&text::series(&servers, 3)),
            folder.as_deref(),
            &views.iter().map(|(tool, view)| (*tool, view)).collect::<Vec<_>>(),
        )
    });
    let savings = known.publish(compression, None)?;
    let mut page = Page::default();
    terminal::savings(&mut page, &savings, level, Depth::ALL);
    let mut result = Output { savings, exported: Vec::new(), export: BTreeMap::new() };
    match (exported, args.out) {
        (Some(exported), Some(out)) if out != Path::new("-") => {
            let place =
                |name: &str| if is_prose || out.is_dir() { out.join(name) } else { out.clone() };
            exported.iter().try_for_each(|(name, content)| {
                files::write_output(&place(name), content.as_bytes())
            })?;
            let paths: Vec<String> =
                exported.iter().map(|(name, _)| place(name).display().to_string()).collect();
            result.exported.clone_from(&paths);
            page.section("Exported", paths);
        }
        (Some(exported), _) => {
            result.export = exported.iter().cloned().collect();
            return Ok(Reply::answer(&result, &*exported[0].1)?.verbatim());
        }
        (None, _) => {}
    }
    Reply::new(&result, page)
}

/// The folder's name, if a skill may have it.
fn skill_name(folder: &Path) -> Option<String> {
    let folder = Some(folder).filter(|folder| *folder != Path::new("-"))?;
    let name = allowance::real(&std::path::absolute(folder).ok()?)
        .file_name()?
        .to_string_lossy()
        .into_owned();
    let is_valid = name.len() <= 64 && pattern!(r"^[a-z0-9]+(?:-[a-z0-9]+)*$").is_match(&name);
    if !is_valid {
        warn!(
            "a skill's folder must have its name, and `{name}` can be none. Rename the folder to the `name` in SKILL.md"
        );
    }
    is_valid.then_some(name)
}
