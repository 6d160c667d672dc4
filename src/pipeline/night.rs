//! A whole night, step by step.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::basis::Basis;
use super::compressing::{self, Savings};
use super::drafting::{Drafted, Drafter};
use super::scavenged::Scavenged;
use super::starting::Starter;
use super::tabulating::{self, ToolRow};
use super::texts::Texts;
use super::window::{self, Scope};
use super::{Pipeline, checked_templates, indexing, studying, trialling};
use crate::discovery::{Directory, Tiers};
use crate::error::Result;
use crate::experiment::{Summary, Trial};
use crate::overview::Overview;
use crate::render::Templates;
use crate::teacher::Teaching;
use crate::teacher::history::Requested;
use crate::workspace::files::Stored;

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
    /// The catalog, tool by tool.
    pub tools: Vec<ToolRow>,
    pub studied: Basis,
}

impl Night {
    /// The sessions of usage records, traces and the like, of which the overview says nothing.
    pub fn other_sessions(&self) -> u64 {
        self.scavenge.sessions.saturating_sub(self.overview.transcripts as u64)
    }

    /// Whether there is more to report on than a person's transcripts.
    pub fn has_other_logs(&self) -> bool {
        self.overview.transcripts == 0 || self.other_sessions() > 0
    }
}

impl Pipeline<'_> {
    /// Works everything out first and writes last, the snapshot at the very end.
    pub fn night(&mut self, paths: &[PathBuf], earlier: Option<&Night>) -> Result<Night> {
        let workspace = self.workspace;
        let templates = checked_templates(workspace)?;
        workspace.step("reading logs");
        let scavenge = self.scavenge(paths)?;
        workspace.step("going over the history");
        let (overview, requested) = self.learn(&Scope::default())?;
        if overview.transcripts == 0 {
            self.warn_if_no_tools();
        }
        workspace.step("judging trials");
        let Pipeline { catalog, store, trials, .. } = self;
        let texts = Texts::open(workspace, catalog)?;
        texts.end_outdated(workspace, catalog, trials)?;
        trialling::review(workspace, store, catalog, &requested, trials)?;
        let standing = earlier
            .filter(|earlier| earlier.studied.stands(earlier.teach.requests, || Basis::of(self)))
            .and_then(|earlier| Some((earlier, Directory::read(workspace).ok()?)));
        let Some((earlier, directory)) = standing else {
            return self.study_and_publish(scavenge, overview, &requested, texts, &templates);
        };
        workspace.step("keeping the findings, since little is new");
        let compression = self.compression()?;
        let Pipeline { catalog, trials, tiers, .. } = &*self;
        let tools = tabulating::rows(catalog, &compression.tools, &earlier.teach, trials, tiers);
        let compress = self.commit_with(compression, Some(directory))?;
        Ok(Night {
            overview,
            scavenge,
            compress,
            tools,
            experiments: self.summaries(),
            ..earlier.clone()
        })
    }

    fn study_and_publish(
        &mut self,
        scavenge: Scavenged,
        overview: Overview,
        requested: &[Requested],
        mut texts: Texts,
        templates: &Templates,
    ) -> Result<Night> {
        let Pipeline { workspace, catalog, store, trials, tiers, .. } = self;
        workspace.step("finding underuse");
        let history = window::history(workspace, store, catalog, requested, &Scope::default())?;
        let study = studying::study(workspace, catalog, &history, trials)?;
        *tiers = indexing::tiers(workspace, catalog, &study, trials, tiers);
        workspace.step("writing cards");
        let compression = compressing::compress(workspace, catalog, store.totals(), tiers)?;
        workspace.step("drafting");
        let augment = {
            let cases = study.cases();
            let drafter = Drafter::new(workspace, catalog, &study, templates, &cases);
            let drafted = drafter.draft(&mut texts, trials, None, false)?;
            Starter::new(&drafter, &compression.tools).start_drafts(trials)?;
            drafted
        };
        workspace.step("publishing");
        let directory = indexing::directory(workspace, catalog, &study)?;
        let teach = study.teaching.clone();
        let tools = tabulating::rows(catalog, &compression.tools, &teach, trials, tiers);
        texts.commit()?;
        tiers.write(&workspace.state(Tiers::FILE))?;
        let compress = self.commit_with(compression, Some(directory))?;
        Ok(Night {
            overview,
            scavenge,
            teach,
            compress,
            augment,
            experiments: self.summaries(),
            tools,
            studied: Basis::of(self),
        })
    }

    /// What a night would report of the store as it is. It drafts and publishes nothing.
    pub fn survey(&mut self, scope: &Scope) -> Result<Night> {
        let ((teach, history, overview), compression) = (self.study(scope)?, self.compression()?);
        let mut scavenge = Scavenged::default();
        match scope.is_everything() {
            true => scavenge.total(self.workspace, &self.store, &self.catalog),
            false => scavenge.total_of(&history),
        }
        Ok(Night {
            tools: tabulating::rows(
                &self.catalog,
                &compression.tools,
                &teach,
                &self.trials,
                &self.tiers,
            ),
            overview,
            scavenge,
            teach,
            compress: compression.savings,
            augment: Drafted::default(),
            experiments: self.summaries(),
            studied: Basis::of(self),
        })
    }

    fn summaries(&self) -> Vec<Summary> {
        self.trials.trials.iter().map(Trial::summary).collect()
    }
}
