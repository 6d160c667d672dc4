//! Why a trial is in its state. It is stored and shown as its words.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use strum::VariantArray;
use toolhone_base::ToolId;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(into = "String", from = "String")]
pub enum Reason {
    #[default]
    #[strum(to_string = "drafted from the evidence")]
    Drafted,
    #[strum(to_string = "written by a person")]
    Written,
    #[strum(to_string = "waits for `toolhone experiment start`, because {0}")]
    NeedsApproval(Approval),
    #[strum(to_string = "waits for the trial of {0}, which competes for the same requests")]
    Rival(ToolId),
    #[strum(to_string = "waits for its replay, which the language model has not finished")]
    AwaitsReplay,
    #[strum(to_string = "waits, because the tool's hints are on trial")]
    Hinted,
    #[strum(to_string = "waits for a free place: `experiments.max_running` is {0}")]
    NoPlace(usize),
    #[strum(to_string = "waits for room: `experiments.max_added_tokens` is {0}")]
    NoRoom(usize),
    #[strum(to_string = "resting until {0} after its last trial")]
    Resting(NaiveDate),
    #[strum(to_string = "cooling down until {0}, after {1} failed attempts")]
    CoolingDown(NaiveDate, u32),
    #[strum(to_string = "pinned by a person; untested")]
    Pinned,
    #[strum(to_string = "a person pinned the text")]
    PinnedInstead,
    #[strum(to_string = "a person put the text on trial")]
    TriedInstead,
    #[strum(to_string = "stopped by a person")]
    Stopped,
    #[strum(to_string = "its text was applied, so the model reads it without toolhone")]
    Applied,
    #[strum(to_string = "its text was deleted")]
    TextDeleted,
    #[strum(to_string = "the draft was edited")]
    TextEdited,
    #[strum(to_string = "its text was drawn from requests, of which some were forgotten")]
    RequestsForgotten,
    #[strum(to_string = "the original definition changed")]
    OriginalChanged,
    #[strum(to_string = "the tool has left the catalog")]
    ToolGone,
    #[strum(to_string = "invalid data: its frozen judge is missing or damaged")]
    JudgeLost,
    /// A forecast or a verdict with its figures, or a stored reason that nothing acts on again.
    #[strum(to_string = "{0}")]
    Told(String),
}

/// Why only a person may start a trial.
#[derive(Clone, Copy, PartialEq, strum::Display, strum::VariantArray)]
pub enum Approval {
    #[strum(to_string = "its words were drawn from requests, so a person must read it first")]
    FromRequests,
    #[strum(to_string = "the tool is internal")]
    Internal,
    #[strum(to_string = "the model may not call it")]
    ExplicitOnly,
    #[strum(to_string = "the tool is deprecated")]
    Deprecated,
    #[strum(to_string = "the tool is gated: it can write, delete or execute")]
    Gated,
    #[strum(to_string = "the tool needs a repair, not persuasion")]
    NeedsRepair,
    #[strum(to_string = "its finding was dismissed")]
    Dismissed,
    #[strum(to_string = "`experiments.require_approval` is set")]
    Required,
    #[strum(to_string = "the tool is not shown to be underused")]
    NotUnderused,
}

impl From<Reason> for String {
    fn from(reason: Reason) -> String {
        reason.to_string()
    }
}

/// The report acts on an approval, so its words are part of the stored format.
impl From<String> for Reason {
    fn from(stored: String) -> Reason {
        let mut approvals = Approval::VARIANTS.iter().copied().map(Reason::NeedsApproval);
        approvals.find(|reason| reason.to_string() == stored).unwrap_or(Reason::Told(stored))
    }
}
