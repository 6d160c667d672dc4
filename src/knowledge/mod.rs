//! All that a workspace knows, open for a change: its catalog, its events, its trials and its tiers.

mod hints;

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use strum::VariantNames;
use toolhone_base::settings::Settings;
use toolhone_base::{Code, Result, ToolId, warn};
use toolhone_core::cards::{Compressed, OwnRequests, Savings};
use toolhone_core::catalog::Catalog;
use toolhone_core::discovery::{Directory, Tiers};
use toolhone_core::drafts::DraftFiles;
use toolhone_core::event::LogKind;
use toolhone_core::hints::{Cue, HintTrial, with_underused};
use toolhone_core::labelled::Labelled;
use toolhone_core::teacher::Study;
use toolhone_core::teacher::history::Requested;
use toolhone_core::tokens::encoder;
use toolhone_core::trials::Trials;
use toolhone_loader::{SNAPSHOT, card_text};
use toolhone_logs::{Format, kind_of_log};
use toolhone_store::Store;
use toolhone_workspace::{Folders, Lock, StateFile, Workspace, files};

use crate::apply::Ledger;
use crate::catalog::{self, LEARNT, Learnt, Traced};
use crate::compress::{self, Compression, Evidence};
use crate::labelled::Requests;
use crate::overview::{self, Overview, SessionsBuilder, Setups};
use crate::teach::{CORRECTIONS, Scope, Window};
use crate::texts::Texts;
use crate::{discover, experiment, publish};
pub use hints::CUES;
use hints::HINTS;

pub const REPORT_FILE: &str = "report.json";

pub const TRIALS: StateFile<Trials> = StateFile::new(
    "experiments/trials.json",
    2,
    "Restore the file from a backup; or delete it, which ends every trial and kept text",
);
pub const TIERS: StateFile<Tiers> =
    StateFile::new("tiers.json", 1, "Run `toolhone run`, which sets the tiers afresh");

/// What the last study found, so that every command makes the same cards.
pub const OWN_REQUESTS: StateFile<Found> =
    StateFile::new("learnt/requests.json", 1, "Run `toolhone run`, which finds them again");

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Found {
    requests: OwnRequests,
    #[serde(default)]
    pub cues: Vec<Cue>,
}

/// Everything that people write has been read and checked.
pub struct Knowledge<'a> {
    pub folders: &'a Folders,
    pub settings: &'a Settings,
    pub now: DateTime<Utc>,
    pub catalog: Catalog,
    pub store: Store,
    pub trials: Trials,
    pub tiers: Tiers,
    /// Known once the history has been gone over.
    learnt: Option<Learnt>,
    /// The requests in which a tool was asked for by name; known once the history has been gone over.
    pub asks: Vec<Requested>,
    /// Known once `read_labelled` has been called.
    pub labelled: Vec<Labelled>,
    /// Labelled requests that a person named for this command.
    named_requests: Option<PathBuf>,
    /// What the last study found, or this one.
    pub found: Found,
    pub hints: HintTrial,
    /// What asks for the skipped tools; known once the history has been gone over.
    skips: Vec<Cue>,
    /// None if it was opened for a survey.
    pub lock: Option<Lock>,
}

impl<'a> Knowledge<'a> {
    pub fn open(workspace: &'a Workspace) -> Result<Self> {
        let folders = &workspace.folders;
        let catalog = catalog::load(folders, &workspace.settings.aliases)?;
        let lock = folders.lock()?;
        for folder in [&folders.compressed, &folders.augmented, &folders.state("")] {
            files::sweep(folder);
        }
        let trials = TRIALS.read_or_default(folders)?;
        let tiers = TIERS.read_or_set_aside(folders, "the tiers are set afresh")?;
        let store = Store::open_to_change(folders, &lock)?;
        Knowledge::of(workspace, catalog, store, trials, tiers, Some(lock))
    }

    /// Without the lock, so that a question cannot fail a night; unless there are logs to read first.
    pub fn open_to_survey(workspace: &'a Workspace) -> Result<Self> {
        let Workspace { folders, settings, .. } = workspace;
        let (is_stray, root) = (!folders.is_set_up() && !folders.metrics.exists(), &folders.root);
        if is_stray {
            warn!(
                "{} is no workspace. Name yours with -C, or your personal one with -g",
                root.display()
            );
        }
        match (Store::open(folders), TIERS.read(folders)) {
            (Ok(store), Ok(tiers)) if is_stray || store.progress().generation > 0 => {
                let catalog = catalog::load(folders, &settings.aliases)?;
                let trials = TRIALS.read_or_default(folders)?;
                Knowledge::of(workspace, catalog, store, trials, tiers, None)
            }
            _ => Knowledge::open(workspace),
        }
    }

    /// For a command that will publish and count tokens.
    pub fn open_to_publish(workspace: &'a Workspace) -> Result<Self> {
        let tokenizer = workspace.settings.compress.tokenizer;
        // Building it takes a while, and the first count would wait for that.
        std::thread::spawn(move || encoder(tokenizer));
        match SNAPSHOT.read_or_set_aside(&workspace.folders, "it was published again") {
            Err(newer) if newer.code() == Code::NewerState => Err(newer),
            _ => Knowledge::open(workspace),
        }
    }

    fn of(
        workspace: &'a Workspace,
        catalog: Catalog,
        store: Store,
        trials: Trials,
        tiers: Option<Tiers>,
        lock: Option<Lock>,
    ) -> Result<Self> {
        let &Workspace { ref folders, ref settings, now, .. } = workspace;
        let (tiers, learnt, asks) = (tiers.unwrap_or_default(), None, Vec::new());
        let (labelled, named_requests, skips) = Default::default();
        let (found, hints) = (
            OWN_REQUESTS.read_if_whole(folders)?.unwrap_or_default(),
            HINTS.read_or_default(folders)?,
        );
        Ok(Knowledge {
            folders,
            settings,
            now,
            catalog,
            store,
            trials,
            tiers,
            learnt,
            asks,
            labelled,
            named_requests,
            found,
            hints,
            skips,
            lock,
        })
    }

    pub fn with_requests(self, named_requests: Option<PathBuf>) -> Self {
        Knowledge { named_requests, ..self }
    }

    /// Once the catalog is whole. Trigger tests that name no skill are taken to be `tool`'s.
    pub fn read_labelled(&mut self, tool: Option<usize>) -> Result<()> {
        self.labelled = match &self.named_requests {
            Some(path) => Requests::named(path, self.folders, &self.catalog, tool)?,
            None => Requests::of_workspace(self.folders, &self.catalog).readable(),
        };
        Ok(())
    }

    /// Where tools are learnt from this user's clients, an empty catalog is no mistake.
    pub fn warn_if_no_tools(&self) {
        if self.catalog.tools.is_empty() && !self.settings.scavenge.clients {
            let folder = self.folders.show(&self.folders.catalog);
            warn!(
                "{folder}/: no tools yet. Add a saved tools/list with `toolhone import FILE`, or a live server with `toolhone import --server NAME -- COMMAND`"
            );
        }
    }

    /// Brings the catalog up to date with the definitions that traces have carried.
    pub fn learn_from_traces(&mut self) -> Result<()> {
        if Traced::catch_up(self.folders, &self.store, self.now.timestamp_millis())? {
            self.catalog = catalog::load(self.folders, &self.settings.aliases)?;
            let traced = Traced::read(self.folders)?;
            for (name, [first, second]) in traced.clashes() {
                warn!(
                    "{name}: the services {first} and {second} define it differently, and their calls count as one tool's. Rename one, or give each service a workspace"
                );
            }
            for tool in traced.differing(&self.catalog) {
                warn!(
                    "{}: your agent defines it otherwise than the catalog, so its loader leaves it alone. Import it again, or delete it from the catalog to have it learnt",
                    tool.id
                );
            }
        }
        Ok(())
    }

    /// Goes over the whole history of transcripts, and adds their skills and sub-agents to the catalog.
    pub fn go_over_history(&mut self, scope: &Scope) -> Result<Overview> {
        let mut sessions = SessionsBuilder::new(self.catalog.names());
        let is_transcript = |format: &str| kind_of_log(format) == LogKind::Transcripts;
        let formats =
            Vec::from_iter(Format::VARIANTS.iter().copied().filter(|it| is_transcript(it)));
        self.store.parts(..).of_formats(&formats).scan(|event| {
            if is_transcript(event.format) && scope.has(event) {
                sessions.push(event);
            }
        })?;
        let mut sessions = sessions.finish();
        let corrections = CORRECTIONS.read_or_default(self.folders)?;
        let setups = Setups::read(&self.folders.root, self.settings, &sessions);
        overview::settle_servers(&mut sessions, &setups);
        let (ledger, days) =
            (Ledger::in_force(self.folders)?, self.settings.teach.window_days.get());
        let found = overview::overview(
            &sessions,
            &setups,
            &self.catalog,
            &corrections.dismissed,
            &ledger,
            days,
        );
        self.catalog.learn(found.learnt.definitions());
        (self.learnt, self.asks, self.skips) = (Some(found.learnt), found.requested, found.cues);
        Ok(found.overview)
    }

    /// What cards and hints need of a study.
    pub fn found_by(&self, study: &Study<'_>) -> Result<Found> {
        Ok(Found { requests: study.own_requests(), cues: with_underused(&self.skips, study)? })
    }

    pub fn window(&self) -> Window<'_> {
        let Knowledge { store, catalog, asks, .. } = self;
        Window { store, catalog, asks, days: self.settings.teach.window_days.get(), now: self.now }
    }

    pub fn compress(&self) -> Result<Compression> {
        let Knowledge { folders, settings, catalog, store, tiers, .. } = self;
        let logged = self.found.requests.clone();
        let labelled = Requests::of_workspace(folders, catalog).readable();
        let evidence = Evidence {
            requests: logged,
            parameters: compress::parameter_use(catalog, store.totals()),
            adopted: self.trials.adopted(catalog),
        }
        .with(&labelled, catalog);
        compress::compress(folders, &settings.compress, catalog, &evidence, tiers)
    }

    /// The persuasive texts. Each trial whose text or tool has changed ends here.
    pub fn read_texts(&mut self) -> Result<Texts<'a>> {
        let texts = Texts::open(self.folders, &self.catalog)?;
        let tokenizer = self.settings.compress.tokenizer;
        texts.check_folders(&self.catalog, &self.trials)?;
        let text_of = |tool| Ok(texts.read(tool)?.map(|saved| saved.text));
        self.trials.end_outdated(&self.catalog, text_of, tokenizer, self.now).map(|()| texts)
    }

    /// Writes the cards, the trials, the directory, and last the snapshot. Without a new directory, the
    /// present one is brought up to date.
    pub fn publish(
        &self,
        compression: Compression,
        directory: Option<Directory>,
    ) -> Result<Savings> {
        let Knowledge { folders, catalog, trials, tiers, .. } = self;
        let Compression { tools, savings, files, learnt_files } = compression;
        files.commit()?;
        learnt_files.commit()?;
        if let Some(learnt) = &self.learnt
            && *learnt != Learnt::read(folders)?
        {
            LEARNT.write(folders, learnt)?;
        }
        if self.found != OWN_REQUESTS.read_if_whole(folders)?.unwrap_or_default() {
            OWN_REQUESTS.write(folders, &self.found)?;
        }
        if self.hints.has_begun() {
            HINTS.write(folders, &self.hints)?;
        }
        TRIALS.write(folders, trials)?;
        experiment::tidy(folders, trials)?;
        if let Some(mut directory) = directory.or_else(|| discover::read_directory(folders).ok()) {
            let card = |index: usize| {
                let Compressed { card, docs_ref, .. } = &tools[index];
                card_text(&catalog.tools[index].name, &card.tldr, &card.quick_params, docs_ref)
            };
            directory.refresh(catalog, card, tiers, trials, savings.tokenizer);
            discover::write_directory(folders, &directory)?;
        }
        let snapshot =
            publish::snapshot(catalog, &tools, trials, tiers, savings.tokenizer, self.now)?;
        match self.hints.published(self.cues().cloned(), &self.settings.experiments) {
            Some(hints) => CUES.write(folders, &hints)?,
            None => files::remove(&folders.state(CUES.name))?,
        }
        Traced::note_served(folders, &snapshot)?;
        SNAPSHOT.write(folders, &snapshot)?;
        Ok(savings)
    }

    /// The catalog's position of a tool, or of a trial's tool.
    pub fn position(&self, written: &str) -> Result<usize> {
        let trial = self.trials.trials.iter().find(|trial| &*trial.id == written);
        self.catalog.index_of(trial.map_or(written, |trial| &trial.tool))
    }

    /// The id of a catalog tool, or of one that only the logs have.
    pub fn tool_id(&self, written: &str) -> Result<ToolId> {
        let names = self.catalog.names();
        let mut logged =
            self.store.totals().calls.iter().map(|calls| names.id(calls.name.borrowed()));
        logged
            .find(|id| &**id == written)
            .map_or_else(|| Ok(self.catalog.find(written)?.id.clone()), Ok)
    }
}
