//! A line that is added to a prompt which a skipped or underused tool fits, and the one trial of all
//! such lines. `docs/hints.md` has the method.

mod cue;
mod evidence;
mod observe;
#[cfg(test)]
mod tests;
mod trial;

pub use cue::{Cue, Occasion, with_underused};
pub use observe::observe;
pub use trial::{HintTrial, Hints, Stage, Summary};
