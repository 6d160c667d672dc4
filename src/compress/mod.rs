//! Shortens definitions. Every word of a card is a word of the original.

pub mod arguments;
mod card;
mod cuts;
pub mod export;
mod levels;
mod params;
mod phrases;
pub mod schema;
#[cfg(test)]
mod tests;
pub mod tool_list;
mod warnings;

pub use card::{Card, Overrun, ParameterUse, cards};
pub use levels::{View, definition_tokens};
pub use params::Parameters;
pub use phrases::{Phrase, Role, phrases};
