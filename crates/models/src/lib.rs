//! The optional models: sentence embeddings, and a language model. It does not know what they are
//! asked for.

mod anthropic;
pub mod embedding;
mod endpoint;
mod headless;
mod language_model;
mod process;
mod questions;

use toolhone_base::{Result, settings};
use toolhone_core::judge::{Chat, Models, Vectors};
use toolhone_workspace::Folders;

pub use language_model::LanguageModel;

/// The models that a workspace's settings ask for.
pub struct Configured<'a> {
    folders: &'a Folders,
    pub embeddings: bool,
    llm: Option<&'a settings::LanguageModel>,
}

impl<'a> Configured<'a> {
    pub fn new(folders: &'a Folders, settings: &'a settings::Judge) -> Self {
        Configured { folders, embeddings: settings.embeddings, llm: settings.llm.as_ref() }
    }

    pub fn language_model(&self) -> Option<LanguageModel<'a>> {
        Some(LanguageModel::new(self.llm?, self.folders.state("cache/llm"), &self.folders.root))
    }
}

impl Models for Configured<'_> {
    fn has_embeddings(&self) -> bool {
        self.embeddings
    }

    fn vectors(&self, texts: Vec<&str>) -> Result<Vectors> {
        self.folders.create_state()?;
        embedding::vectors(&self.folders.model_folder(), &self.folders.state("cache"), texts)
    }

    fn chat(&self) -> Option<Box<dyn Chat + '_>> {
        Some(Box::new(self.language_model()?))
    }
}
