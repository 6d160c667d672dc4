//! The night's steps, in order, and each on its own.

pub mod auditing;
mod basis;
pub mod compressing;
pub mod drafting;
pub mod evaluating;
mod exclusions;
mod forgetting;
mod indexing;
mod night;
mod overruling;
mod publishing;
mod reading;
mod repeats;
pub mod routing;
mod sample;
pub mod scavenged;
mod scavenging;
mod starting;
pub mod studying;
pub mod tabulating;
mod texts;
mod trialling;
mod undated;
pub mod window;

use std::path::PathBuf;

use crate::augment;
use crate::catalog::{Catalog, Learnt, Names};
use crate::compress::View;
use crate::discovery::{Directory, Tiers};
use crate::error::{Code, Error, Result};
use crate::experiment::{Trial, Trials};
use crate::loader::{self, snapshot};
use crate::model::Level;
use crate::overview::{self, Overview, SessionsBuilder, Setups};
use crate::render::Templates;
use crate::store::Store;
use crate::teacher::Teaching;
use crate::teacher::history::{History, Requested};
use crate::workspace::files::{self, Stored};
use crate::workspace::{Lock, Workspace};
use compressing::{Compression, Savings};
use drafting::{Drafted, Drafter};
pub use night::Night;
use scavenged::Scavenged;
use starting::Starter;
use texts::Texts;
use window::Scope;

pub const REPORT_FILE: &str = "report.json";

/// A workspace that is open for a change. Everything that people write has been read and checked.
pub struct Pipeline<'a> {
    workspace: &'a Workspace,
    pub catalog: Catalog,
    pub store: Store,
    trials: Trials,
    pub tiers: Tiers,
    /// None if it was opened for a survey.
    lock: Option<Lock>,
}

pub fn read_trials(workspace: &Workspace) -> Result<Trials> {
    Ok(Trials::read(&workspace.state(trialling::FILE))?.unwrap_or_default())
}

impl<'a> Pipeline<'a> {
    pub fn open(workspace: &'a Workspace) -> Result<Self> {
        let catalog = Catalog::load(workspace)?;
        let lock = workspace.lock()?;
        for folder in
            [workspace.compressed_folder(), workspace.augmented_folder(), workspace.state("")]
        {
            files::sweep(&folder);
        }
        let trials = read_trials(workspace)?;
        let tiers = match Tiers::read(&workspace.state(Tiers::FILE)) {
            Err(damaged) if damaged.code() == Code::DamagedState => {
                workspace.set_aside(
                    &workspace.state(Tiers::FILE),
                    &damaged.to_string(),
                    "the tiers are set afresh",
                );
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
            lock: Some(lock),
        })
    }

    /// Without the lock, so that a question cannot fail a night; unless there are logs to read first.
    pub fn open_to_survey(workspace: &'a Workspace) -> Result<Self> {
        let is_stray = !workspace.is_set_up() && !workspace.metrics_folder().exists();
        if is_stray {
            workspace.warn(format!(
                "{} is no workspace. Name yours with -C, or your personal one with -g",
                workspace.root.display()
            ));
        }
        match (Store::open(workspace), Tiers::read(&workspace.state(Tiers::FILE))) {
            (Ok(store), Ok(tiers)) if is_stray || store.progress().generation > 0 => Ok(Pipeline {
                workspace,
                catalog: Catalog::load(workspace)?,
                store,
                trials: read_trials(workspace)?,
                tiers: tiers.unwrap_or_default(),
                lock: None,
            }),
            _ => Pipeline::open(workspace),
        }
    }

    /// For a command that will publish and count tokens.
    pub fn open_to_publish(workspace: &'a Workspace) -> Result<Self> {
        let tokenizer = workspace.settings.compress.tokenizer;
        std::thread::spawn(move || tokenizer.warm_up());
        match loader::read_snapshot(workspace) {
            Err(newer) if newer.code() == Code::NewerState => return Err(newer),
            Err(damaged) if damaged.code() == Code::DamagedState => workspace.set_aside(
                &workspace.state(snapshot::FILE),
                &damaged.to_string(),
                "it was published again",
            ),
            _ => {}
        }
        Pipeline::open(workspace)
    }

    /// Where tools are learnt from this user's clients, an empty catalog is no mistake.
    pub fn warn_if_no_tools(&self) {
        let workspace = self.workspace;
        if self.catalog.tools.is_empty() && !workspace.settings.scavenge.clients {
            let folder = workspace.show(&workspace.catalog_folder());
            workspace.warn(format!("{folder}/: no tools yet. Add a saved tools/list with `toolhone import FILE`, or a live server with `toolhone import --server NAME -- COMMAND`"));
        }
    }

    pub fn scavenge(&mut self, paths: &[PathBuf]) -> Result<Scavenged> {
        let (scavenged, removed) =
            scavenging::scavenge(self.workspace, &mut self.store, &self.catalog, paths)?;
        if removed > 0 {
            self.unlearn()?;
        }
        Ok(scavenged)
    }

    pub fn teach(&mut self) -> Result<Teaching> {
        Ok(self.study(&Scope::default())?.0)
    }

    fn study(&mut self, scope: &Scope) -> Result<(Teaching, History, Overview)> {
        self.fill_empty_store()?;
        let (overview, requested) = self.learn(scope)?;
        let history =
            window::history(self.workspace, &self.store, &self.catalog, &requested, scope)?;
        let study = studying::study(self.workspace, &self.catalog, &history, &self.trials)?;
        Ok((study.teaching, history, overview))
    }

    /// Goes over the whole history of transcripts, and adds their skills and sub-agents to the catalog.
    fn learn(&mut self, scope: &Scope) -> Result<(Overview, Vec<Requested>)> {
        let workspace = self.workspace;
        let mut sessions =
            SessionsBuilder::new(Names::new(&self.catalog, &workspace.settings.aliases));
        self.store.scan_transcripts(|event| {
            if scope.has(event) {
                sessions.push(event);
            }
        })?;
        let (sessions, dismissed) =
            (sessions.finish(), studying::corrections(workspace)?.dismissed);
        let setups = Setups::read(workspace, &sessions);
        let found = overview::overview(&sessions, &setups, &self.catalog, &dismissed);
        self.catalog.learn(found.learnt);
        Ok((found.overview, found.requested))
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

    pub fn commit(&self, compression: Compression) -> Result<Savings> {
        self.commit_with(compression, Directory::read(self.workspace).ok())
    }

    /// Writes the cards, the trials, the directory, and then the snapshot.
    fn commit_with(
        &self,
        compression: Compression,
        directory: Option<Directory>,
    ) -> Result<Savings> {
        let Compression { tools, savings, files, learnt_files } = compression;
        files.commit()?;
        learnt_files.commit()?;
        if self.catalog.learnt != Learnt::of(self.workspace)? {
            self.catalog.learnt.write(&self.workspace.state(Learnt::FILE))?;
        }
        trialling::save(self.workspace, &self.trials)?;
        if let Some(mut directory) = directory {
            indexing::refresh(self, &tools, &mut directory);
            directory.write(self.workspace)?;
        }
        publishing::publish(self.workspace, &self.catalog, &tools, &self.trials, &self.tiers)?;
        Ok(savings)
    }

    /// Drafts for the named tools, or else for every underused one.
    pub fn augment(mut self, tools: &[String]) -> Result<Drafted> {
        let requested = self.prepare()?;
        let asked: Vec<usize> =
            tools.iter().map(|tool| self.position(tool)).collect::<Result<_>>()?;
        self.with_drafts(&requested, (!asked.is_empty()).then_some(&asked), true, |_, _| Ok(()))
    }

    /// Brings the catalog up to date with the store, after which its positions hold.
    fn prepare(&mut self) -> Result<Vec<Requested>> {
        self.fill_empty_store()?;
        Ok(self.learn(&Scope::default())?.1)
    }

    /// Drafts, lets `then` act on the trials, and publishes.
    fn with_drafts(
        &mut self,
        requested: &[Requested],
        asked: Option<&[usize]>,
        refresh: bool,
        then: impl FnOnce(&Starter<'_>, &mut Trials) -> Result<()>,
    ) -> Result<Drafted> {
        let workspace = self.workspace;
        let templates = checked_templates(workspace)?;
        let compression = self.compression()?;
        let Pipeline { catalog, store, trials, .. } = self;
        let history = window::history(workspace, store, catalog, requested, &Scope::default())?;
        let mut texts = Texts::open(workspace, catalog)?;
        texts.end_outdated(workspace, catalog, trials)?;
        let study = studying::study(workspace, catalog, &history, trials)?;
        let cases = study.cases();
        let drafter = Drafter::new(workspace, catalog, &study, &templates, &cases);
        let drafted = drafter.draft(&mut texts, trials, asked, refresh)?;
        then(&Starter::new(&drafter, &compression.tools), trials)?;
        texts.commit()?;
        self.commit(compression)?;
        Ok(drafted)
    }

    /// A step that is run on its own in a new workspace reads the logs that are there.
    fn fill_empty_store(&mut self) -> Result<()> {
        if self.store.progress().generation == 0 && self.lock.is_some() {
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
