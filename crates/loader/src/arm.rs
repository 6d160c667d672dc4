//! Which side of each trial a session is on.

use std::collections::BTreeMap;
use std::fs;

use sha2::{Digest, Sha256};
use toolhone_base::warnings::OrWarn;
use toolhone_base::{Arm, Error, Result, SessionId, ToolId, TrialId, warn};
use toolhone_workspace::{Folders, clock};

use crate::journal::{self, Happening};
use crate::snapshot::{Published, Split};

/// The first four bytes of SHA-256 over `<trial>:<session>`, big-endian, over 2^32: treatment if
/// that is below `share`. Servers in other languages repeat this, so it must never change.
pub fn arm(trial: &TrialId, session: &SessionId, share: f64) -> Arm {
    if f64::from(position(trial, session)) / 2_f64.powi(32) < share {
        Arm::Treatment
    } else {
        Arm::Control
    }
}

fn position(trial: &str, session: &str) -> u32 {
    let digest = Sha256::digest(format!("{trial}:{session}"));
    u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])
}

/// The phase and arm that a session was first given in each trial. A later phase has another salt,
/// and must not move a session that is resumed.
type Assignments = BTreeMap<TrialId, (TrialId, Arm)>;

/// The persuasive text of each tool that gets one, and a record of the session's exposures.
/// Without a session, no text that is still on trial or held back.
pub fn persuasive_texts<'a>(
    folders: &Folders,
    tools: &[&'a Published],
    session: Option<&SessionId>,
    route: &str,
) -> Vec<Option<&'a str>> {
    let split =
        |tool: &&'a Published| Some((&tool.tool, tool.persuasion.as_ref()?.split.as_ref()?));
    let on_trial: Vec<_> = tools.iter().filter_map(split).collect();
    let session = session.filter(|_| !on_trial.is_empty());
    let assigned = session.map(|session| assign(folders, &on_trial, session, route)).transpose();
    // A treatment that nobody knows of could not be judged.
    let assigned = assigned.map_err(|fault| warn!("{fault}; this session takes no part in trials"));
    let arms = assigned.ok().flatten().unwrap_or_default();
    let is_treated = |split: &Split| matches!(arms.get(&split.trial), Some((_, Arm::Treatment)));
    let text = |tool: &&'a Published| {
        let persuasion = tool.persuasion.as_ref()?;
        persuasion.text.as_deref().filter(|_| persuasion.split.as_ref().is_none_or(is_treated))
    };
    tools.iter().map(text).collect()
}

fn assign(
    folders: &Folders,
    on_trial: &[(&ToolId, &Split)],
    session: &SessionId,
    route: &str,
) -> Result<Assignments> {
    let (path, now) = (journal::session_file(folders, session), clock()?);
    // Without a readable record, the hash gives the same arm for as long as the phase lasts.
    let stored = serde_json::from_slice(&fs::read(&path).unwrap_or_default());
    let mut arms: Assignments = stored.unwrap_or_default();
    let exposures = on_trial.iter().map(|&(tool, split)| {
        let first = || (split.salt.clone(), arm(&split.salt, session, split.share));
        let (trial, arm) = arms.entry(split.trial.clone()).or_insert_with(first).clone();
        Happening::Exposure { trial, tool: tool.clone(), arm, route: route.into() }
    });
    journal::record(folders, now, Some(session), exposures)?;
    journal::keep_for_session(&path, &serde_json::to_vec(&arms).map_err(Error::internal)?)
        .or_warn();
    Ok(arms)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vectors_of_every_loader_hold() {
        let vectors: Vec<serde_json::Value> =
            serde_json::from_str(include_str!("../../../loaders/arms.json")).unwrap();
        assert!(vectors.len() > 20);
        for vector in vectors {
            let [salt, session, expected] =
                ["salt", "session", "arm"].map(|it| vector[it].as_str().unwrap());
            let found =
                arm(&salt.into(), &SessionId::trimmed(session), vector["share"].as_f64().unwrap());
            assert_eq!(found.into_str(), expected, "{vector}");
        }
    }
}
