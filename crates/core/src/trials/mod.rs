//! Trials of persuasive texts. `docs/trials.md` describes the method.

mod frozen_judge;
mod observe;
mod phase;
mod reason;
mod rule;
mod schedule;
mod simulate;
mod summary;
#[cfg(test)]
mod tests;
mod trial;

pub use frozen_judge::{FrozenJudge, Watch};
pub use observe::{Observed, Observer, baseline};
pub use phase::Phase;
pub use reason::{Approval, Reason};
pub use rule::{Metric, Metrics, Rule, TRIAL_SHARE, Verdict};
pub use schedule::Trials;
pub use simulate::{Forecast, Scenario, simulate};
pub use summary::{Detail, PhaseSummary, Summary};
pub use trial::{Drawn, Ending, Purpose, Run, State, Trial};

pub(crate) use observe::{EARLY_MS, WINDOW_MS};
pub(crate) use phase::MOST_NIGHTS;
pub(crate) use rule::{SKEWED, WORTHWHILE_LIFT};
