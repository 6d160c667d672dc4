//! A night: read the logs, find underuse, write cards and drafts, judge the trials, publish.

mod rows;
mod studied;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use studied::Studied;
use toolhone_base::Result;
use toolhone_core::cards::Savings;
use toolhone_core::discovery::Directory;
use toolhone_core::drafts::{Drafted, Drafter, Starter, Wanted};
use toolhone_core::hints;
use toolhone_core::replay::Stage;
use toolhone_core::teacher::Teaching;
use toolhone_core::trials::Summary;

use crate::compress::Compression;
use crate::knowledge::{Knowledge, TIERS};
use crate::overview::{Overview, of_inventions};
use crate::scavenge::{self, Scavenged};
use crate::teach::{Scope, Teacher};
use crate::templates::Templates;
use crate::{experiment, forget, replay};

pub use rows::ToolRow;

/// What each step of a night gave.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Night {
    #[serde(flatten)]
    pub overview: Overview,
    pub scavenge: Scavenged,
    pub teach: Teaching,
    pub compress: Savings,
    pub augment: Drafted,
    pub experiments: Vec<Summary>,
    /// None while no tool has had hints.
    #[serde(default)]
    pub hints: Option<hints::Summary>,
    /// Whether a client has ever run the hook on a prompt.
    #[serde(default)]
    pub has_prompt_hook: bool,
    /// The catalog, tool by tool.
    pub tools: Vec<ToolRow>,
    pub studied: Studied,
}

impl Night {
    /// Its cards, drafts, trials, hints and rows are for the caller to fill in.
    fn of(
        known: &Knowledge<'_>,
        overview: Overview,
        scavenge: Scavenged,
        teach: Teaching,
    ) -> Night {
        let (compress, augment, experiments, tools) = Default::default();
        let studied = Studied::of(known);
        Night {
            overview,
            scavenge,
            teach,
            compress,
            augment,
            experiments,
            tools,
            studied,
            hints: None,
            has_prompt_hook: false,
        }
    }

    /// With the hints, and with the Teacher's invented names among the failures.
    fn completed(mut self, known: &Knowledge<'_>) -> Night {
        self.overview.failures.extend(of_inventions(&self.teach.invented));
        let hints = Some(known.hints.summary(known.cues().map(|cue| &cue.tool)))
            .filter(|it| !it.tools.is_empty() || it.sessions > 0);
        Night { hints, has_prompt_hook: known.last_prompt().is_some(), ..self }
    }

    /// The sessions of usage records, traces and the like, of which the overview says nothing.
    pub fn other_sessions(&self) -> u64 {
        self.scavenge.sessions.saturating_sub(self.overview.transcripts as u64)
    }

    /// Whether there is more to report on than a person's transcripts.
    pub fn has_other_logs(&self) -> bool {
        self.overview.transcripts == 0 || self.other_sessions() > 0
    }
}

/// It works everything out first and writes last, the snapshot at the very end.
pub fn run(
    known: &mut Knowledge<'_>,
    paths: &[PathBuf],
    earlier: Option<&Night>,
    tell: impl Fn(&str),
) -> Result<Night> {
    let Knowledge { folders, settings, now, .. } = *known;
    let (templates, teacher) = (Templates::for_drafts(folders)?, Teacher::new(folders, settings));

    tell("reading logs");
    let mut scavenge = read_logs(known, paths)?;
    known.learn_from_traces()?;
    scavenge.total(known.store.totals(), &known.catalog, &settings.scavenge);
    tell("going over the history");
    let overview = known.go_over_history(&Scope::default())?;
    if overview.transcripts == 0 {
        known.warn_if_no_tools();
    }

    tell("judging trials");
    let mut texts = known.read_texts()?;
    known.read_labelled(None)?;
    let counts = experiment::count(known, &teacher.models)?;
    experiment::decide(&mut known.trials, counts, now);
    known.review_hints()?;
    let standing =
        earlier.and_then(|it| studied::still_standing(&it.studied, it.teach.requests, known));
    if let Some((earlier, directory)) = earlier.zip(standing) {
        tell("keeping the findings, since little is new");
        let night = Night { overview, scavenge, ..earlier.clone() };
        return publish(known, known.compress()?, directory, night);
    }

    tell("finding underuse");
    let history = known.window().history(&Scope::default())?;
    let study = teacher.study(&known.catalog, &history, &known.trials)?;
    known.tiers = known.tiers.after(&study, &known.trials, &settings.tiers);

    tell("writing cards");
    known.found = known.found_by(&study)?;
    if !known.found.cues.is_empty() {
        known.hints.begin(&settings.experiments, now);
    }
    let cards = known.compress()?;

    tell("drafting");
    let present = replay::present_texts(known, &cards.tools, &history);
    let stage = Stage::new(&study, settings, &known.labelled, present);
    let drafter = Drafter::new(&stage, &templates, now);
    let augment = drafter.draft(Wanted::Missing, &mut texts, &mut known.trials)?;
    let freeze_judge = &experiment::freezer(folders, &study);
    let hinted = &known.cues().map(|cue| cue.tool.clone()).collect::<Vec<_>>();
    let starter = Starter { drafter: &drafter, compressed: &cards.tools, hinted, freeze_judge };
    starter.start_drafts(&mut known.trials)?;

    tell("publishing");
    let directory = Directory::of_study(&study)?;
    texts.commit()?;
    TIERS.write(folders, &known.tiers)?;
    let night = Night { augment, ..Night::of(known, overview, scavenge, study.teaching.clone()) };
    publish(known, cards, directory, night)
}

/// What a night would report of the store as it is. It drafts and publishes nothing.
pub fn survey(mut known: Knowledge<'_>, scope: &Scope) -> Result<Night> {
    let overview = catch_up(&mut known, scope)?;
    let history = known.window().history(scope)?;
    let teacher = Teacher::new(known.folders, known.settings);
    let teach = teacher.study(&known.catalog, &history, &known.trials)?.teaching;
    let (cards, mut scavenge) = (known.compress()?, Scavenged::default());
    match scope.is_everything() {
        true => scavenge.total(known.store.totals(), &known.catalog, &known.settings.scavenge),
        false => scavenge.total_of(&history),
    }
    let tools = rows::rows(&known, &cards.tools, &teach);
    let (compress, experiments) = (cards.savings, known.trials.summaries());
    Ok(Night { compress, tools, experiments, ..Night::of(&known, overview, scavenge, teach) }
        .completed(&known))
}

fn publish(
    known: &Knowledge<'_>,
    cards: Compression,
    directory: Directory,
    night: Night,
) -> Result<Night> {
    let tools = rows::rows(known, &cards.tools, &night.teach);
    let experiments = known.trials.summaries();
    Ok(Night { compress: known.publish(cards, Some(directory))?, tools, experiments, ..night }
        .completed(known))
}

/// Reads what is new, and leaves the totals to the caller. If stored events had to go, so does whatever was made from them.
pub fn read_logs(known: &mut Knowledge<'_>, paths: &[PathBuf]) -> Result<Scavenged> {
    let Knowledge { folders, settings, now, .. } = *known;
    let (scavenged, removed) = scavenge::scavenge(folders, settings, now, &mut known.store, paths)?;
    if removed > 0 {
        forget::unlearn(known)?;
    }
    Ok(scavenged)
}

/// The start of a night, for a step that is run on its own. In a new workspace it reads the logs.
pub fn catch_up(known: &mut Knowledge<'_>, scope: &Scope) -> Result<Overview> {
    if known.store.progress().generation == 0 && known.lock.is_some() {
        read_logs(known, &[])?;
    }
    if known.lock.is_some() {
        known.learn_from_traces()?;
    }
    known.go_over_history(scope)
}
