//! The night's steps, in order, and each on its own.

pub mod auditing;
pub mod compressing;
pub mod drafting;
pub mod evaluating;
pub mod forgetting;
mod indexing;
mod overruling;
mod publishing;
pub mod routing;
pub mod scavenged;
mod scavenging;
pub mod studying;
pub mod tabulating;
mod trialling;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::augment;
use crate::catalog::Catalog;
use crate::compress::View;
use crate::discovery::Tiers;
use crate::error::{Code, Error, Result};
use crate::experiment::{Summary, Trial, Trials};
use crate::loader::{self, snapshot};
use crate::model::Level;
use crate::render::Templates;
use crate::store::Store;
use crate::teacher::Teaching;
use crate::teacher::history::History;
use crate::workspace::files::Stored;
use crate::workspace::{Lock, Workspace};
use compressing::{Compression, Savings};
use drafting::{Drafted, Drafter, Texts};
use scavenged::Scavenged;
use studying::Scope;
use tabulating::ToolRow;
use trialling::Starter;

pub const REPORT_FILE: &str = "report.json";

/// What each step of a night gave.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Night {
    pub scavenge: Scavenged,
    pub teach: Teaching,
    pub compress: Savings,
    pub augment: Drafted,
    pub experiments: Vec<Summary>,
    /// The catalog, tool by tool.
    pub tools: Vec<ToolRow>,
}

/// A workspace that is open for a change. Everything that people write has been read and checked.
pub struct Pipeline<'a> {
    workspace: &'a Workspace,
    pub catalog: Catalog,
    pub store: Store,
    trials: Trials,
    pub tiers: Tiers,
    _lock: Lock,
}

pub fn read_trials(workspace: &Workspace) -> Result<Trials> {
    Ok(Trials::read(&workspace.state(trialling::FILE))?.unwrap_or_default())
}

impl<'a> Pipeline<'a> {
    pub fn open(workspace: &'a Workspace) -> Result<Self> {
        let catalog = Catalog::load(workspace)?;
        let lock = workspace.lock()?;
        let trials = read_trials(workspace)?;
        let tiers = match Tiers::read(&workspace.state(Tiers::FILE)) {
            Err(damaged) if damaged.code() == Code::DamagedState => {
                workspace.warn(format!("{damaged}; the tiers are set afresh"));
                None
            }
            other => other?,
        };
        Ok(Pipeline {
            tiers: tiers.unwrap_or_default(),
            workspace,
            catalog,
            store: Store::open_to_change(workspace, &lock)?,
            trials,
            _lock: lock,
        })
    }

    /// The same, for a command that will publish and count tokens.
    pub fn open_to_publish(workspace: &'a Workspace) -> Result<Self> {
        let tokenizer = workspace.settings.compress.tokenizer;
        std::thread::spawn(move || tokenizer.warm_up());
        match loader::read_snapshot(workspace) {
            Err(newer) if newer.code() == Code::NewerState => return Err(newer),
            Err(damaged) if damaged.code() == Code::DamagedState => {
                workspace.warn(format!("{damaged}; it was published again"))
            }
            _ => {}
        }
        let pipeline = Pipeline::open(workspace)?;
        if pipeline.catalog.tools.is_empty() {
            let folder = workspace.show(&workspace.catalog_folder());
            workspace.warn(format!("{folder}/: no tools yet. Add a saved tools/list with `toolhone import FILE`, or a live server with `toolhone import --server NAME -- COMMAND`"));
        }
        Ok(pipeline)
    }

    pub fn scavenge(&mut self, paths: &[PathBuf]) -> Result<Scavenged> {
        scavenging::scavenge(self.workspace, &mut self.store, &self.catalog, paths)
    }

    /// Works everything out first and writes last, the snapshot at the very end.
    pub fn night(&mut self, paths: &[PathBuf]) -> Result<Night> {
        let workspace = self.workspace;
        let templates = checked_templates(workspace)?;
        workspace.step("reading logs");
        let scavenge = self.scavenge(paths)?;
        let Pipeline { catalog, store, trials, tiers, .. } = self;
        workspace.step("judging trials");
        let history = studying::history(workspace, store, catalog, trials, &Scope::default())?;
        let mut texts = Texts::open(workspace, catalog)?;
        texts.end_outdated(workspace, catalog, trials)?;
        trialling::review(workspace, catalog, &history, trials)?;
        workspace.step("finding underuse");
        let study = studying::study(workspace, catalog, &history, trials)?;
        *tiers = indexing::tiers(workspace, catalog, &study, trials, tiers);
        workspace.step("writing cards");
        let compression = compressing::compress(workspace, catalog, store.totals(), tiers)?;
        workspace.step("drafting");
        let cases = study.cases();
        let drafter = Drafter::new(workspace, catalog, &study, &templates, &cases);
        let augment = drafter.draft(&mut texts, trials, &[], false)?;
        Starter::new(&drafter, &compression.tools).start_drafts(trials)?;
        workspace.step("publishing");
        let directory =
            indexing::directory(workspace, catalog, &study, &compression.tools, trials, tiers)?;
        let teach = study.teaching.clone();
        let tools = tabulating::rows(catalog, &compression.tools, &teach, trials, tiers);
        texts.files.commit()?;
        tiers.write(&workspace.state(Tiers::FILE))?;
        directory.write(workspace)?;
        let compress = self.commit(compression)?;
        Ok(Night {
            scavenge,
            teach,
            compress,
            augment,
            tools,
            experiments: self.trials.trials.iter().map(Trial::summary).collect(),
        })
    }

    /// What a night would report of the store as it is. It reads no log, and drafts nothing.
    pub fn survey(&mut self, scope: &Scope) -> Result<Night> {
        let ((teach, history), compression) = (self.study(scope)?, self.compression()?);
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
            scavenge,
            teach,
            compress: compression.savings,
            augment: Drafted::default(),
            experiments: self.trials.trials.iter().map(Trial::summary).collect(),
        })
    }

    pub fn teach(&mut self) -> Result<Teaching> {
        Ok(self.study(&Scope::default())?.0)
    }

    fn study(&mut self, scope: &Scope) -> Result<(Teaching, History)> {
        self.fill_empty_store()?;
        let history =
            studying::history(self.workspace, &self.store, &self.catalog, &self.trials, scope)?;
        Ok((
            studying::study(self.workspace, &self.catalog, &history, &self.trials)?.teaching,
            history,
        ))
    }

    pub fn compression(&self) -> Result<Compression> {
        compressing::compress(self.workspace, &self.catalog, self.store.totals(), &self.tiers)
    }

    /// A tool as it is served where no session is known: with a persuasive text only once that is everyone's.
    pub fn default_view(&self, compression: &Compression, index: usize, level: Level) -> View {
        let (tool, compressed) = (&self.catalog.tools[index], &compression.tools[index]);
        let view = compressed.views[level.slot()].clone();
        let is_default = |trial: &&Trial| {
            trial.holds_for(tool) && trial.live_phase().is_none() && level != Level::Original
        };
        match self.trials.current(&tool.id).filter(is_default) {
            Some(trial) => View {
                description: snapshot::persuasive_description(
                    &trial.text,
                    &compressed.card.quick_params,
                    level,
                ),
                ..view
            },
            None => view,
        }
    }

    /// Writes the cards, the trials, and then the snapshot.
    pub fn commit(&self, compression: Compression) -> Result<Savings> {
        let Compression { tools, savings, files } = compression;
        files.commit()?;
        trialling::save(self.workspace, &self.trials)?;
        publishing::publish(self.workspace, &self.catalog, &tools, &self.trials, &self.tiers)?;
        Ok(savings)
    }

    /// Drafts for the named tools, or else for every underused one.
    pub fn augment(mut self, tools: &[String]) -> Result<Drafted> {
        let asked: Vec<usize> =
            tools.iter().map(|tool| self.position(tool)).collect::<Result<_>>()?;
        self.with_drafts(&asked, true, |_, _| Ok(()))
    }

    /// Drafts, lets `then` act on the trials, and publishes.
    fn with_drafts(
        &mut self,
        asked: &[usize],
        refresh: bool,
        then: impl FnOnce(&Starter<'_>, &mut Trials) -> Result<()>,
    ) -> Result<Drafted> {
        let workspace = self.workspace;
        let templates = checked_templates(workspace)?;
        self.fill_empty_store()?;
        let compression = self.compression()?;
        let Pipeline { catalog, store, trials, .. } = self;
        let history = studying::history(workspace, store, catalog, trials, &Scope::default())?;
        let mut texts = Texts::open(workspace, catalog)?;
        texts.end_outdated(workspace, catalog, trials)?;
        let study = studying::study(workspace, catalog, &history, trials)?;
        let cases = study.cases();
        let drafter = Drafter::new(workspace, catalog, &study, &templates, &cases);
        let drafted = drafter.draft(&mut texts, trials, asked, refresh)?;
        then(&Starter::new(&drafter, &compression.tools), trials)?;
        texts.files.commit()?;
        self.commit(compression)?;
        Ok(drafted)
    }

    /// A step that is run on its own in a new workspace reads the logs that are there.
    fn fill_empty_store(&mut self) -> Result<()> {
        if self.store.progress().generation == 0 {
            self.scavenge(&[])?;
        }
        Ok(())
    }

    fn position(&self, tool: &str) -> Result<usize> {
        let tool = self
            .trials
            .trials
            .iter()
            .find(|trial| trial.id == tool)
            .map_or(tool, |trial| &trial.tool);
        let found = self.catalog.find(tool, &self.workspace.settings.aliases)?;
        self.catalog
            .position(&found.id)
            .ok_or_else(|| Error::internal("the catalog is out of order"))
    }
}

fn checked_templates(workspace: &Workspace) -> Result<Templates> {
    let templates = Templates::load(workspace)?;
    augment::check_templates(&templates)?;
    Ok(templates)
}
