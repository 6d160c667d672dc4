//! Whether a tool was on offer. One that was not has not been passed over.

use std::path::Path;

use foldhash::HashMap;
use toolhone_base::ErrorKind;
use toolhone_base::settings::Settings;
use toolhone_base::time::{self, DAY_MS};

use super::history::{History, Request, TextId, ToolIndex};
use crate::event::{LogKind, Offer};
use crate::tool::is_skill_or_agent;

/// A server that a project called within this time of a request is taken to have been there.
const AROUND_MS: i64 = 7 * DAY_MS;
/// From this version on, Claude Code's native builds have no Grep and no Glob.
const CLAUDE_WITHOUT_SEARCH_TOOLS: [u32; 3] = [2, 1, 117];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Availability {
    Shown,
    /// The log does not say.
    Unproven,
    /// The log lists the tools, and it is not among them.
    Absent,
}

pub struct Offers<'a> {
    history: &'a History,
    /// When each server was called, in order, by client and project; built-in tools by their name.
    calls: HashMap<(TextId, TextId, &'a str), Vec<i64>>,
    settings: &'a Settings,
}

/// Each skill and sub-agent comes on its own, and a server's tools together.
fn server_of(id: &str) -> &str {
    if is_skill_or_agent(id) {
        return id;
    }
    id.split('/').next().unwrap_or(id)
}

impl<'a> Offers<'a> {
    pub fn new(history: &'a History, settings: &'a Settings) -> Self {
        let mut calls: HashMap<_, Vec<i64>> = HashMap::default();
        for step in history.steps.iter().filter(|step| {
            (step.is_call || step.is_use) && step.error_kind != Some(ErrorKind::UnknownTool)
        }) {
            let session = &history.sessions[step.session as usize];
            if session.client != 0 {
                let place = (session.client, session.project, server_of(history.name(step.tool)));
                calls.entry(place).or_default().push(step.time);
            }
        }
        calls.values_mut().for_each(|times| times.sort_unstable());
        Offers { history, calls, settings }
    }

    pub fn of(&self, tool: ToolIndex, request: &Request) -> Availability {
        let history = self.history;
        let session = &history.sessions[request.session as usize];
        let offers = &session.offers[session.offers.partition_point(|offer| offer.0 < tool)..];
        let offers = &offers[..offers.partition_point(|offer| offer.0 == tool)];
        match offers.iter().rfind(|offer| offer.2 <= request.time).or(offers.first()) {
            Some((_, Offer::Withdrawn, _)) => return Availability::Absent,
            Some(_) => return Availability::Shown,
            None => {}
        }
        let has_offers = |wanted: Offer| session.offers.iter().any(|offer| offer.1 == wanted);
        let is_whole = request.is_from_own_agent() || request.log == LogKind::Conversations;
        if is_whole && has_offers(Offer::Listed) {
            return Availability::Absent;
        }
        if request.is_from_own_agent() {
            return Availability::Shown;
        }
        if history.tools[tool as usize].builtin {
            return self.of_builtin(tool, request);
        }
        // A listing of skills, or an announcement of a server's tools, is whole.
        let its_part = history.name(tool).split('/').next();
        let is_skill = is_skill_or_agent(history.name(tool));
        if session.offers.iter().any(|&(other, offer, _)| {
            (is_skill || offer == Offer::Deferred)
                && history.name(other).split('/').next() == its_part
        }) {
            return Availability::Absent;
        }
        let times =
            self.calls.get(&(session.client, session.project, server_of(history.name(tool))));
        let times = times.map_or(&[][..], |times| {
            &times[times.partition_point(|&time| time < request.time - AROUND_MS)..]
        });
        match times.first() {
            Some(&time) if time <= request.time + AROUND_MS => Availability::Shown,
            _ if self.was_configured(tool, request) => Availability::Shown,
            _ => Availability::Unproven,
        }
    }

    /// Settings say what a client has from shortly before they were seen, not what it once had.
    fn was_configured(&self, tool: ToolIndex, request: &Request) -> bool {
        let (history, session) = (self.history, &self.history.sessions[request.session as usize]);
        let is_its_server = |name: &String| {
            self.settings.aliases.get(name).unwrap_or(name) == server_of(history.name(tool))
        };
        self.settings.configured.iter().any(|configured| {
            configured.client == history.texts.get(session.client)
                && configured.seen <= time::date(request.time + AROUND_MS)
                && configured.project.as_ref().is_none_or(|project| {
                    Path::new(history.texts.get(session.project)).starts_with(project)
                })
                && configured.servers.iter().any(is_its_server)
        })
    }

    /// A client's own tool is on offer in that client, unless its version dropped it.
    fn of_builtin(&self, tool: ToolIndex, request: &Request) -> Availability {
        let history = self.history;
        let session = &history.sessions[request.session as usize];
        let version = history.texts.get(session.version).split('.');
        let version: Vec<u32> = version.map_while(|part| part.parse().ok()).collect();
        let was_dropped = matches!(&**history.name(tool), "Grep" | "Glob")
            && (version.is_empty() || version[..] >= CLAUDE_WITHOUT_SEARCH_TOOLS[..]);
        let was_called = || {
            let mut steps =
                history.requests_of(request.session).iter().flat_map(|it| history.steps_of(it));
            steps.any(|step| step.tool == tool && step.error_kind != Some(ErrorKind::UnknownTool))
        };
        if !was_dropped || was_called() { Availability::Shown } else { Availability::Absent }
    }
}
