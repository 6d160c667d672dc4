//! Trials of persuasive texts. `docs/trials.md` describes the method.

mod frozen_judge;
mod observe;
mod phase;
mod reason;
mod rule;
mod schedule;
mod simulate;
mod summary;
mod tally;
#[cfg(test)]
mod tests;
mod trial;

pub use frozen_judge::{FrozenJudge, Watch};
pub use observe::{Observer, WINDOW_MS, baseline};
pub use phase::Phase;
pub use reason::{Approval, Reason};
pub use rule::{Metric, Metrics, Observation, Opportunity, Rule, TRIAL_SHARE, Verdict};
pub use schedule::Trials;
pub use simulate::{Forecast, Scenario, simulate};
pub use summary::{Detail, PhaseSummary, Summary};
pub use tally::{Effort, SessionRow, Tally};
pub use trial::{Drawn, Ending, Purpose, Run, State, Trial};

pub(crate) use observe::EARLY_MS;
pub(crate) use phase::MOST_NIGHTS;
pub(crate) use rule::{SKEWED, WORTHWHILE_LIFT};
