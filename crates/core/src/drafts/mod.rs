//! Persuasive texts for underused tools: which get one, what it says, and when its trial may start.
//! `docs/drafts.md` has the method.

mod candidates;
mod drafter;
mod example;
mod facts;
mod grounds;
mod jobs;
mod original;
mod screen;
mod starting;
mod writer;

pub use candidates::MOST_WRITING_CALLS;
pub use drafter::{Declined, DraftFiles, Drafted, Drafter, Saved, Wanted};
pub use starting::Starter;
pub use writer::{Render, check_templates};
