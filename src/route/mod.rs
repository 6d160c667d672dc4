//! Picks one tool for a request, reviews the pick, gates it, and may make the call.

mod decide;
mod round;
mod rounds;

pub use decide::Policy;
pub use round::Round;
pub use rounds::{Execution, Request, Routed, route};
