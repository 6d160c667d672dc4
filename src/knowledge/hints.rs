//! Which tools get hints, and what came of them.

use chrono::{DateTime, TimeDelta, Utc};
use toolhone_base::Result;
use toolhone_clients::Client;
use toolhone_core::hints::{self, Cue, HintTrial, Hints};
use toolhone_loader::journal;
use toolhone_workspace::StateFile;

use super::Knowledge;

pub const HINTS: StateFile<HintTrial> = StateFile::new(
    "experiments/hints.json",
    1,
    "Restore the file; or delete it, which begins the trial of hints afresh",
);
/// What the prompt's hook goes by. It is drawn from requests, so it is no part of the snapshot.
pub const CUES: StateFile<Hints> =
    StateFile::new("learnt/cues.json", 1, "Run `toolhone run`, which finds them again");
/// Logs may come a few days late.
const LATE_LOGS: TimeDelta = TimeDelta::days(7);

impl Knowledge<'_> {
    /// The cues of the tools that get hints. A tool whose text is on trial gets none.
    pub fn cues(&self) -> impl Iterator<Item = &Cue> {
        let on_trial = self.trials.on_trial();
        let cues = self.found.cues.iter().filter(|_| self.settings.hook.hints);
        cues.filter(move |cue| self.hints.has(&cue.tool) && !on_trial.contains(&cue.tool))
    }

    /// Counts the sessions that have had hints since the last night, and decides on them.
    pub fn review_hints(&mut self) -> Result<()> {
        let since = self.hints.counted.min(self.now) - LATE_LOGS;
        if self.hints.has_begun() && self.last_prompt().is_some_and(|prompt| prompt >= since) {
            let mut hints = self.hints.clone();
            for history in self.window().since(since.date_naive()) {
                hints::observe(
                    &mut hints,
                    &history?,
                    &self.catalog,
                    since.timestamp_millis()..self.now.timestamp_millis(),
                );
            }
            self.hints = hints;
        }
        self.hints.counted = self.now;
        self.hints.review(&self.settings.experiments, self.now);
        Ok(())
    }

    /// When a client last ran the hook on a prompt.
    pub fn last_prompt(&self) -> Option<DateTime<Utc>> {
        Client::hooked()
            .filter_map(|client| journal::last_seen(self.folders, &format!("prompt-{client}")))
            .max()
    }
}
