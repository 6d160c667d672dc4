use clap::ValueEnum;
use clap_complete::Shell;

use crate::cli::prelude::*;
use crate::cli::spec::Program;

/// Print toolhone's own SKILL.md, llms.txt, man page or shell completions
#[derive(clap::Args)]
pub struct Args {
    /// What to print; a shell's name gives its completions
    #[arg(value_parser = ["skill", "llms", "man", "bash", "zsh", "fish", "powershell", "elvish"])]
    document: String,
}

#[derive(Serialize, JsonSchema)]
struct Output<'a> {
    content: &'a str,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Output<'_>>("generate", Effect::Reads, &["generate skill", "generate bash"])];

const FRONT_MATTER: &str = "---\nname: toolhone\ndescription: Tune the descriptions of AI agents' tools with the toolhone \
    command. Use it to see where tool tokens go, which tools are passed over, how trials stand, or which tools a request needs.\n---\n\n";

pub fn run(args: Args, Context { program, .. }: &Context<'_>) -> Result<Reply> {
    let (mut root, mut bytes) = ((program.parser)(), Vec::new());
    match args.document.as_str() {
        "skill" => bytes = format!("{FRONT_MATTER}{}", program.guide()).into(),
        "llms" => bytes = program.guide().into(),
        "man" => man_page(program, &mut bytes).map_err(Error::internal)?,
        shell => clap_complete::generate(
            Shell::from_str(shell, true).map_err(Error::internal)?,
            &mut root,
            "toolhone",
            &mut bytes,
        ),
    }
    let content = String::from_utf8_lossy(&bytes);
    Ok(Reply::answer(&Output { content: &content }, &content)?.verbatim())
}

/// One page for everything, as clap_mangen would give each command a file of its own.
fn man_page(program: &Program, page: &mut Vec<u8>) -> std::io::Result<()> {
    let root = &(program.parser)();
    let whole = clap_mangen::Man::new(root.clone());
    whole.render_title(page)?;
    whole.render_name_section(page)?;
    whole.render_synopsis_section(page)?;
    whole.render_options_section(page)?;
    for spec in program.under("") {
        let part = clap_mangen::Man::new(spec.command(root).clone().disable_help_flag(true));
        let mut section = Vec::new();
        part.render_description_section(&mut section)?;
        part.render_options_section(&mut section)?;
        let heading = format!(".SH \"TOOLHONE {}\"", spec.name.to_uppercase());
        page.extend(
            String::from_utf8_lossy(&section)
                .replace(".SH DESCRIPTION", &heading)
                .replace(".SH OPTIONS\n", "")
                .bytes(),
        );
    }
    Ok(())
}
