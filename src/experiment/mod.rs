//! Trials of persuasive texts. It opens no file and reads no clock.

mod arm;
mod observe;
mod rule;
mod schedule;
mod simulate;
mod summary;
#[cfg(test)]
mod tests;
mod trial;

pub use arm::arm;
pub use observe::{Observed, Observer, baseline};
pub use rule::{Metric, Metrics, Rule};
pub use schedule::Trials;
pub use simulate::{Forecast, Scenario, simulate};
pub use summary::{Detail, PhaseSummary, Summary};
pub use trial::{Drawn, Ending, Purpose, Run, State, Trial};
