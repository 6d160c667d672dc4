//! What the optional models add to the judge. The `models` crate runs them.

use serde_json::Value;
use toolhone_base::Result;

use super::profile::Profile;
use super::{Judge, Lesson, Ranking, Vectors};
use crate::replay::Chooser;
use crate::tool::Tool;

pub trait Models: Sync {
    fn has_embeddings(&self) -> bool;
    fn vectors(&self, texts: Vec<&str>) -> Result<Vectors>;
    /// The language model, with its whole allowance of calls.
    fn chat(&self) -> Option<Box<dyn Chat + '_>>;
}

pub trait Chat: Chooser {
    /// Puts the model's choice among a ranking's tools first. False if it gave no usable answer.
    fn rerank(&self, request: &str, tools: &[Tool], ranking: &mut Ranking) -> Result<bool>;
    /// Writes a draft from a tool's facts and the requests that it fails on. The caller checks the result.
    fn write(&self, brief: &Value, manner: &str, words: usize) -> Result<Option<String>>;
    fn is_spent(&self) -> bool;
    fn may_write_drafts(&self) -> bool;
}

impl Vectors {
    /// For a judge of these profiles and lessons that is to rank `requests`; empty without embeddings.
    pub fn of<'a>(
        models: &dyn Models,
        profiles: &'a [Profile],
        lessons: &[Lesson<'a>],
        requests: impl IntoIterator<Item = &'a str>,
    ) -> Result<Vectors> {
        let texts = lessons.iter().map(|lesson| lesson.request).chain(requests);
        let texts = texts.chain(profiles.iter().map(|profile| &*profile.summary));
        if models.has_embeddings() {
            models.vectors(texts.collect())
        } else {
            Ok(Vectors::default())
        }
    }
}

impl Judge {
    pub fn with(
        models: &dyn Models,
        profiles: &[Profile],
        lessons: &[Lesson<'_>],
    ) -> Result<Judge> {
        Ok(Judge::new(profiles, lessons, &Vectors::of(models, profiles, lessons, [])?))
    }
}
