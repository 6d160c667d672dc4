//! Gives the Teacher what it needs: a window of the store's events, the models, and people's corrections.

mod sample;
mod scope;
pub mod window;

use toolhone_base::Result;
use toolhone_base::settings::Settings;
use toolhone_core::catalog::Catalog;
use toolhone_core::judge::Models;
use toolhone_core::teacher::history::History;
use toolhone_core::teacher::{Corrections, Study};
use toolhone_core::trials::Trials;
use toolhone_models::Configured;
use toolhone_workspace::{Folders, StateFile};

pub use scope::Scope;
pub use window::Window;

pub const CORRECTIONS: StateFile<Corrections> = StateFile::new(
    "corrections.json",
    1,
    "Restore the file; or delete it, and repeat each `dismiss` and `label`",
);

pub struct Teacher<'a> {
    folders: &'a Folders,
    settings: &'a Settings,
    pub models: Configured<'a>,
    /// Whether a configured language model reviews the judge's labels.
    is_aided: bool,
}

impl<'a> Teacher<'a> {
    pub fn new(folders: &'a Folders, settings: &'a Settings) -> Self {
        Teacher {
            folders,
            settings,
            models: Configured::new(folders, &settings.judge),
            is_aided: true,
        }
    }

    /// One that makes no call of its own accord.
    pub fn unaided(folders: &'a Folders, settings: &'a Settings) -> Self {
        Teacher { is_aided: false, ..Teacher::new(folders, settings) }
    }

    pub fn study(
        &'a self,
        catalog: &'a Catalog,
        history: &'a History,
        trials: &Trials,
    ) -> Result<Study<'a>> {
        let corrections = CORRECTIONS.read_or_default(self.folders)?;
        Study::new(
            catalog,
            history,
            &self.models,
            self.models.chat().filter(|_| self.is_aided),
            &corrections,
            &trials.kept_since(),
            self.settings,
        )
    }
}

/// Changes what people have told the Teacher.
pub fn correct(folders: &Folders, change: impl FnOnce(&mut Corrections)) -> Result<()> {
    let mut corrections = CORRECTIONS.read_or_default(folders)?;
    change(&mut corrections);
    CORRECTIONS.write(folders, &corrections)
}
