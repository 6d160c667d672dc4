//! Paired replay: past requests are put to a model twice, with a tool's present text and with a
//! draft. It shows what the model chooses, and not how the work ends. `docs/replay.md` has the method.

mod cases;
mod plan;
mod tally;
#[cfg(test)]
mod tests;

use toolhone_base::Result;

pub use cases::{Case, Kind, Stage, may_shape};
pub use plan::{Pair, Plan, Replay, Until};
pub use tally::{Effect, FEWEST_DECIDING, Replayed, Tally, Verdict};

/// A tool as the model is shown it.
#[derive(Clone, PartialEq)]
pub struct Listed {
    pub name: String,
    pub description: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    /// A position in the list, or no tool of it.
    Chose(Option<usize>),
    Unusable,
    /// It was not asked: the calls are spent, or this is a dry run.
    Withheld,
}

/// A model that picks a tool by name, and calls none.
pub trait Chooser {
    fn choose(&self, tools: &[Listed], request: &str) -> Result<Answer>;
    /// Whether the answer is cached, and so costs no call.
    fn remembers(&self, tools: &[Listed], request: &str) -> bool;
    fn name(&self) -> String;
}
