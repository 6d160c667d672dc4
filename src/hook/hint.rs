//! The line that a prompt gets when a skipped or underused tool fits it.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde::{Deserialize, Serialize};
use toolhone_base::{Arm, EntryKind, Error, Result, SessionId, ToolId};
use toolhone_core::hints::{Cue, Hints, Occasion};
use toolhone_core::text;
use toolhone_loader::journal::{self, Happening};
use toolhone_loader::{SNAPSHOT, arm};
use toolhone_workspace::{Folders, clock};

use super::project::{Named, Project};

use crate::knowledge::CUES;

const MOST_A_PROMPT: usize = 2;

/// What the hook knows of one session. It holds no word of a prompt.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// Each tool as the session's client has it, or none if it has not.
    offered: BTreeMap<ToolId, Option<Named>>,
    /// The tools whose moment has come, in either arm.
    met: BTreeSet<ToolId>,
    /// It has its parent's context, and so is in neither arm.
    is_fork: bool,
}

impl Record {
    fn read(folders: &Folders, session: &SessionId) -> Record {
        serde_json::from_slice(&fs::read(journal::hints_file(folders, session)).unwrap_or_default())
            .unwrap_or_default()
    }

    fn write(&self, folders: &Folders, session: &SessionId) -> Result<()> {
        journal::keep_for_session(
            &journal::hints_file(folders, session),
            &serde_json::to_vec(self).map_err(Error::internal)?,
        )
    }
}

/// Notes what is on offer as a session starts, so that its prompts need not read the client's settings.
pub fn prepare<'a>(
    folders: &Folders,
    session: &SessionId,
    hints: &Hints,
    is_fork: bool,
    project: &Project<'a>,
) -> Result<()> {
    let mut record = Record::read(folders, session);
    record.is_fork |= is_fork;
    record.offered =
        hints.cues.iter().map(|cue| (cue.tool.clone(), project.offered(cue))).collect();
    record.write(folders, session)
}

/// The lines for a prompt. Both arms are journalled, and a line that could not be is not given.
pub fn lines<'a>(
    folders: &Folders,
    session: &SessionId,
    prompt: &str,
    project: impl FnOnce() -> Project<'a>,
) -> Result<Vec<String>> {
    // Without a snapshot, no night has finished for this version.
    let Some(hints) = CUES.read(folders).ok().flatten().filter(|_| SNAPSHOT.is_at_hand(folders))
    else {
        return Ok(Vec::new());
    };
    let fitting = Cue::fitting(&hints.cues, prompt);
    if fitting.is_empty() {
        return Ok(Vec::new());
    }
    let (mut record, project) = (Record::read(folders, session), LazyCell::new(project));
    let (mut lines, mut exposures) = (Vec::new(), Vec::new());
    // Which tools are met is settled before any arm is.
    for (cue, occasion) in fitting {
        if record.is_fork || record.met.contains(&cue.tool) || exposures.len() == MOST_A_PROMPT {
            continue;
        }
        // A cue may be newer than the session.
        let offered =
            record.offered.entry(cue.tool.clone()).or_insert_with(|| project.offered(cue));
        let Some(named) =
            offered.as_ref().filter(|it| occasion == Occasion::Command || !it.needs_its_command)
        else {
            continue;
        };
        let trial = hints.phase(&cue.tool);
        let arm = arm(&trial, session, hints.share);
        lines.extend((arm == Arm::Treatment).then(|| line(cue, occasion, named)));
        exposures.push(Happening::Exposure {
            trial,
            tool: cue.tool.clone(),
            arm,
            route: format!("hint, {occasion}"),
        });
        record.met.insert(cue.tool.clone());
    }
    if !exposures.is_empty() {
        record.write(folders, session)?;
        journal::record(folders, clock()?, Some(session), exposures)?;
    }
    Ok(lines)
}

fn line(cue: &Cue, occasion: Occasion, Named { name, how_to_load, .. }: &Named) -> String {
    let noun = match cue.kind() {
        EntryKind::Agent => "sub-agent",
        EntryKind::Server => "MCP server",
        kind => kind.into_str(),
    };
    let advice = match occasion {
        Occasion::Command => format!(
            "This command asks for the {noun} {name}: use it at that step, and do not do its work yourself."
        ),
        Occasion::Named => format!(
            "This request asks for the {noun} {name}: use it before you do that work any other way."
        ),
        Occasion::Judged => format!("The {noun} {name} fits this request. {}", cue.does),
    };
    text::one_line(&text::printable(&format!("{advice} {how_to_load}")))
}
