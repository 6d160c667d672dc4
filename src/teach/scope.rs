//! Which events a report is about.

use std::path::Path;

use toolhone_core::event::Event;

#[derive(Default)]
pub struct Scope {
    pub since: Option<i64>,
    pub until: Option<i64>,
    pub project: Option<String>,
}

impl Scope {
    pub fn is_everything(&self) -> bool {
        self.since.or(self.until).is_none() && self.project.is_none()
    }

    pub fn has(&self, event: &Event<'_>) -> bool {
        let is_in = |wanted: &String| {
            Path::new(event.project).ancestors().any(|folder| folder.ends_with(wanted))
        };
        Some(event.time) >= self.since
            && self.until.is_none_or(|until| event.time < until)
            && self.project.as_ref().is_none_or(is_in)
    }
}
