//! What only traces tell of a conversation.

use toolhone_base::{Arm, key};
use toolhone_core::ToolName;
use toolhone_core::event::exposure_id;

use super::{Remarked, Transcript};

impl Transcript {
    /// An empty `session` stands for the one in hand.
    pub fn exposure(
        &mut self,
        session: &str,
        time: Option<i64>,
        trial: &str,
        tool: &str,
        arm: Arm,
    ) {
        let place = self.place.clone();
        self.place.time = time.or(place.time);
        if !session.is_empty() {
            self.origin().session = session.into();
        }
        if !self.place.origin.session.is_empty() {
            let (id, name) =
                (exposure_id(trial, &self.place.origin.session), ToolName::on_server("", tool));
            self.remark(id, name, || Remarked::Exposure { trial: trial.into(), arm });
        }
        self.place = place;
    }

    /// The reply in hand called a tool that does not exist.
    pub fn invented(&mut self, name: ToolName) {
        let id = key(&[b"invented", &self.reply.to_le_bytes(), name.tool.as_bytes()]);
        self.remark(id, name, || Remarked::Invented);
    }

    /// For what an earlier version, or an earlier night, took for a request.
    pub fn withdraw_request(&mut self, id: u64) {
        self.request(id, "");
        self.supersede(id);
        self.current = None;
    }
}
