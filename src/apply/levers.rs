//! What each kind of action comes to, in a client's own files.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use toolhone_base::settings::Settings;
use toolhone_base::{Code, EntryKind, Error, Result, ToolId, TrialId};
use toolhone_clients::servers::{self, Others};
use toolhone_clients::skills::{Finder, Reach};
use toolhone_clients::{Client, Switch, Switchable};
use toolhone_core::catalog::{Catalog, loose};
use toolhone_core::manifest::front_matter::{self, FrontMatter, LONGEST_DESCRIPTION};
use toolhone_core::trials::Trial;
use toolhone_core::{Tool, text};
use toolhone_workspace::{Document, Folders, allowance, files};

use super::edit::Edit;
use super::source;
use crate::catalog::{self, Learnt};
use crate::knowledge::TRIALS;

/// An action that can be carried out.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lever {
    /// Each by the name that the client's settings have for it.
    SwitchOff { client: Client, entries: Vec<(Switchable, String)> },
    /// Add a line to the user's instructions.
    Instruct { client: Client, line: String },
    /// Put a trial's text where the model reads it.
    Ship { trial: TrialId },
}

#[derive(Default)]
pub struct Steps {
    pub edits: Vec<(PathBuf, Edit)>,
    /// What is left for the person to do.
    pub by_hand: Vec<String>,
    /// The trial whose text toolhone need no longer serve.
    pub retired: Option<TrialId>,
}

impl Lever {
    pub fn client(&self) -> Option<Client> {
        match self {
            Lever::SwitchOff { client, .. } | Lever::Instruct { client, .. } => Some(*client),
            Lever::Ship { .. } => None,
        }
    }

    pub fn steps(&self, folders: &Folders, settings: &Settings) -> Result<Steps> {
        let learnt = Learnt::read(folders)?;
        match self {
            Lever::SwitchOff { client, entries } => Ok(switch_off(*client, entries, &learnt)),
            Lever::Instruct { client, line } => Ok(Steps {
                edits: vec![(client.users_instructions(), Edit::line(line, line))],
                ..Steps::default()
            }),
            Lever::Ship { trial } => {
                let trials = TRIALS.read_or_default(folders)?.trials;
                let trial = trials.iter().find(|it| it.id == *trial && !it.text.is_empty());
                let gone = || {
                    Error::new(
                        Code::WrongState,
                        "that text is gone",
                        "See `toolhone experiment list`",
                    )
                };
                let (trial, catalog) =
                    (trial.ok_or_else(gone)?, catalog::load(folders, &settings.aliases)?);
                ship(&catalog, trial, folders, settings, &learnt)
            }
        }
    }
}

fn switch_off(client: Client, entries: &[(Switchable, String)], learnt: &Learnt) -> Steps {
    let projects = learnt
        .places
        .iter()
        .filter(|it| it.0 == client)
        .filter_map(|it| it.1.as_deref())
        .collect_vec();
    let (mut steps, mut left) = (Steps::default(), Vec::new());
    for (kind, name) in entries {
        let switches = (client.switches)(*kind, name, &projects);
        left.extend(switches.is_empty().then_some((*kind, &**name)));
        steps.edits.extend(switches.into_iter().map(|(file, switch)| (file, switch.into())));
    }
    for kind in left.iter().map(|it| it.0).dedup() {
        steps.by_hand.extend(
            client
                .by_hand(kind, &left.iter().filter(|it| it.0 == kind).map(|it| it.1).collect_vec()),
        );
    }
    steps
}

/// Into the tool's own file or the maintainer's source; failing those, into each client's instructions.
fn ship(
    catalog: &Catalog,
    trial: &Trial,
    folders: &Folders,
    settings: &Settings,
    learnt: &Learnt,
) -> Result<Steps> {
    let (words, retired) = (text::printable(&trial.text), Some(trial.id.clone()));
    let tool = catalog.find(&trial.tool)?;
    if trial.original != tool.fingerprint()
        && text::one_line(tool.description()) != text::one_line(&words)
    {
        return Err(outdated());
    }
    let file = catalog::skill_file(folders, tool);
    let again = |what: &str| {
        (!tool.is_learnt)
            .then(|| format!("Import {what} again, so that the catalog has the new text."))
    };
    if let Some(file) = file.filter(|file| file.is_file() && is_the_users(file)) {
        let edits = vec![(file.clone(), description(&file, tool, &text::one_line(&words))?)];
        return Ok(Steps { edits, by_hand: again("its folder").into_iter().collect(), retired });
    }
    // One literal may serve two tools.
    let is_shared =
        catalog.tools.iter().any(|it| it.id != tool.id && it.description() == tool.description());
    if (!tool.is_learnt || tool.is_traced())
        && !is_shared
        && let Some(found) = source::patch(folders, tool.description(), &words)
    {
        return Ok(Steps {
            edits: vec![found],
            by_hand: again("the server").into_iter().collect(),
            retired,
        });
    }
    let line = |client: Client| {
        let name = name_in(client, tool, settings, learnt)?;
        Some((
            client.users_instructions(),
            Edit::line(&tool.id, &format!("The {} `{name}`: {words}", tool.kind)),
        ))
    };
    let edits =
        Client::agents().filter(|client| client.is_present()).filter_map(line).collect_vec();
    let by_hand = edits.is_empty().then(|| {
        let shown = format!("toolhone experiment show {}", trial.id);
        format!("Give {} the text that `{shown}` prints. No source in the workspace holds its description as one literal, and none of your clients has the tool.", tool.id)
    });
    // A line that every session reads would reach the control arm too.
    Ok(Steps {
        retired: retired.filter(|_| !edits.is_empty() && trial.live_phase().is_some()),
        edits,
        by_hand: by_hand.into_iter().collect(),
    })
}

fn outdated() -> Error {
    let hint = "Run a night, read the text against the new description, and pin it again if it still holds";
    Error::new(
        Code::WrongState,
        "the tool's description has changed since this text was written",
        hint,
    )
}

/// It is no plugin's, no administrator's, and did not come with a client, wherever a link may lead.
fn is_the_users(file: &Path) -> bool {
    let theirs = Client::agents()
        .flat_map(|client| client.not_the_users())
        .map(|folder| allowance::real(&folder));
    let real = allowance::real(file);
    !theirs.into_iter().any(|folder| real.starts_with(folder))
        && !real.metadata().is_ok_and(|it| it.permissions().readonly())
}

fn description(file: &Path, tool: &Tool, words: &str) -> Result<Edit> {
    if files::has_extension(file, "toml") {
        let in_config = ["agents", &tool.name, "description"];
        return Ok(Switch::set(
            if file.ends_with("config.toml") { &in_config } else { &in_config[2..] },
            words,
        )
        .into());
    }
    let refusal =
        |message: String, hint: &str| Error::new(Code::WrongState, message, hint).at(file, None);
    if words.chars().count() > LONGEST_DESCRIPTION {
        return Err(refusal(
            format!(
                "the text has over {LONGEST_DESCRIPTION} characters, which a description may not"
            ),
            "Shorten it",
        ));
    }
    let source = Document::read(file)?.text;
    let front = FrontMatter::parse(&source.replace("\r\n", "\n"));
    let present = text::one_line(front.field("description"));
    if present != words && !text::one_line(tool.description()).starts_with(&present) {
        return Err(outdated().at(file, None));
    }
    let odd = || {
        refusal(
            "its `description` is missing, or cannot be replaced on its own".into(),
            "Write it as `description: \"…\"` at the start of one line of the front matter, and run this again",
        )
    };
    let (original, rest) = front_matter::description_span(&source).ok_or_else(odd)?;
    // JSON's strings are YAML's too. The rest of the line shows that nothing was added to it.
    let written = format!("\ndescription: {}{rest}", serde_json::Value::from(words));
    Ok(Edit::Text { original: format!("{original}{rest}"), written })
}

/// What a client calls the tool, if it has it anywhere.
fn name_in(client: Client, tool: &Tool, settings: &Settings, learnt: &Learnt) -> Option<String> {
    let places = learnt.places.iter().filter(|it| it.0 == client).map(|it| it.1.as_deref());
    let mut places = places.chain([None]);
    if tool.kind != EntryKind::Tool {
        let is_listed = |id: &ToolId| {
            learnt
                .skills
                .get(id)
                .is_some_and(|it| it.listed_in.iter().any(|place| place.0 == client))
        };
        let is_installed = |project| {
            Finder::default()
                .find(client, project)
                .installed
                .get(&tool.id)
                .is_some_and(|it| it.reach == Reach::Offered)
        };
        return (is_listed(&tool.id) || places.any(is_installed)).then(|| tool.name.clone());
    }
    let mut servers = places.flat_map(|project| {
        servers::of(client, project.unwrap_or(&client.folder()), Others::Projects)
    });
    let server = servers.find(|it| {
        it.is_enabled && loose(&it.catalog_name(&settings.aliases)) == loose(&tool.server)
    })?;
    (client.servers.tool_name)(&server.name, &tool.name)
}
