//! Persuasive texts for underused tools: which get one, what it says, and when its trial may start.

mod drafter;
mod example;
mod facts;
mod replay;
mod starting;
mod writer;

pub use drafter::{Declined, DraftFiles, Drafted, Drafter, Saved, Wanted};
pub use starting::Starter;
pub use writer::{Render, check_templates};
