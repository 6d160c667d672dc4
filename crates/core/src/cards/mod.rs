//! Shortens definitions. Every word of a card is a word of the original.

mod card;
mod choice;
mod cuts;
mod details;
pub mod export;
mod fitting;
mod levels;
mod parameter_notes;
mod params;
mod phrases;
mod savings;
pub mod schema;
mod server;
#[cfg(test)]
mod tests;
pub mod tool_list;
mod triggers;
mod warnings;

pub use card::{Card, Overrun};
pub use choice::{Lengthened, OwnRequests, cards};
pub use levels::{View, definition_tokens};
pub use parameter_notes::parameter_notes;
pub use params::Parameters;
pub use phrases::{Phrase, Role, phrases};
pub use savings::{Compressed, LevelTokens, OverBudget, Savings, ServerSavings};
pub use server::ParameterUse;
pub use triggers::{is_trigger, opens_trigger};
