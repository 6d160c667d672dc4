//! Takes secrets out of an event's names. The readers do the same for its prose.

use std::borrow::Cow;

use foldhash::HashSet;
use toolhone_base::SessionId;
use toolhone_core::event::{Event, What};
use toolhone_core::{ToolName, text};

/// Remembers which names hold no secret, since the same few come on every row.
#[derive(Default)]
pub struct Redactor(HashSet<Box<str>>);

impl Redactor {
    const MOST: usize = 100_000;

    pub fn with_clean_names(&mut self, event: &Event<'_>, take: impl FnOnce(&Event<'_>)) {
        let name = ToolName {
            server: &*self.name(event.name.server),
            tool: &*self.name(event.name.tool),
            ..event.name
        };
        let alternative;
        let mut what = event.what;
        if let What::Call(call) | What::Decision(call) = &mut what {
            alternative = self.name(call.alternative);
            call.alternative = &alternative;
        }
        take(&Event {
            session: SessionId(&self.name(event.session.0)),
            client: &self.name(event.client),
            client_version: &self.name(event.client_version),
            project: &self.name(event.project),
            name,
            what,
            ..*event
        });
    }

    fn name<'a>(&mut self, name: &'a str) -> Cow<'a, str> {
        if name.is_empty() || self.0.contains(name) {
            return name.into();
        }
        let clean = text::redact_name(name);
        if self.0.len() == Redactor::MOST {
            self.0.clear();
        }
        self.0.extend((clean == name).then(|| name.into()));
        clean
    }
}
