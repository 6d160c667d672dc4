//! Every session of a person's clients, with no more of each than the overview needs.

use foldhash::HashMap;

use crate::catalog::Names;
use crate::clients::Client;
use crate::model::{Ask, EntryKind, ErrorKind, Event, Kind, Offer, Outcome, Via, key};
use crate::scavenger::kind_of_target;
use crate::teacher::history::{TextId, Texts};
use crate::text::{pattern, shell};

/// Where a log says something. Places are ordered by time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub time: i64,
    pub line: u32,
    pub source: TextId,
}

/// A request, with the work that followed it.
pub struct Turn {
    pub place: Place,
    pub id: u64,
    pub text: TextId,
    pub is_follow_up: bool,
    pub is_finished: bool,
}

pub struct Offered {
    pub place: Place,
    /// Of a skill, a sub-agent or a tool; for a server's instructions, `server/NAME`.
    pub id: TextId,
    pub offer: Offer,
    pub tokens: u32,
    /// A description; for a server, its name in the user's settings.
    pub detail: TextId,
}

#[derive(Clone, Copy, PartialEq)]
pub enum How {
    Called,
    /// It was called, and the client did not have it.
    CalledInVain,
    Via(Via),
    /// A shell command ran this program.
    Ran,
}

pub struct Deed {
    pub place: Place,
    pub id: TextId,
    pub how: How,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mishap {
    FailedCall,
    Refusal,
    BrokenHook,
}

pub struct Problem {
    pub place: Place,
    pub mishap: Mishap,
    pub tool: TextId,
    pub message: TextId,
    /// The skill or sub-agent that was called, or the hook's program.
    pub subject: TextId,
    /// The command ran in a container or on another machine.
    pub is_remote: bool,
}

pub struct Session {
    pub client: Client,
    /// Its first event.
    pub start: Place,
    pub ended: i64,
    /// Its folder, or Gemini CLI's hash of that.
    pub project: TextId,
    /// A person began it, and no other session.
    pub is_a_persons: bool,
    /// False if only format 1 has read it, which saw neither uses nor sub-agents' names.
    pub is_whole: bool,
    pub turns: Vec<Turn>,
    pub interjections: Vec<(Place, TextId)>,
    pub offers: Vec<Offered>,
    pub deeds: Vec<Deed>,
    pub asks: Vec<(Place, Ask)>,
    pub problems: Vec<Problem>,
    pub hook_tokens: u32,
}

#[derive(Default)]
pub struct Sessions {
    pub texts: Texts,
    /// The oldest first.
    pub all: Vec<Session>,
    /// By tool: its calls, and the tokens of their results.
    pub results: HashMap<TextId, (u64, u64)>,
}

pub struct SessionsBuilder<'a> {
    names: Names<'a>,
    sessions: Sessions,
    positions: HashMap<u64, usize>,
    /// By the hash of a log's spelling.
    ids: HashMap<u64, TextId>,
}

impl<'a> SessionsBuilder<'a> {
    pub fn new(names: Names<'a>) -> Self {
        let (sessions, positions, ids) = Default::default();
        SessionsBuilder { names, sessions, positions, ids }
    }

    pub fn push(&mut self, event: &Event<'_>) {
        let Ok(client) = event.client.parse() else { return };
        if matches!(event.kind, Kind::Definition | Kind::Marker | Kind::Superseded) {
            return;
        }
        let id = self.id(event);
        let Sessions { texts, all, results } = &mut self.sessions;
        let place =
            Place { time: event.time, line: event.line as u32, source: texts.id(event.source) };
        let position = *self.positions.entry(key(&[event.session.as_bytes()])).or_insert(all.len());
        all.extend((position == all.len()).then(|| Session::new(client, place)));
        let session = &mut all[position];
        session.ended = session.ended.max(event.time);
        if place <= session.start || session.project == 0 {
            (session.start, session.project) = (session.start.min(place), texts.id(event.project));
        }
        session.is_a_persons |= !event.subagent;
        let tokens = u32::try_from(event.text_tokens).unwrap_or(u32::MAX);
        let mut problem = |mishap, texts: &mut Texts| {
            let (message, subject) = (texts.id(event.message), texts.id(event.detail));
            let elsewhere = pattern!(r"(?-u:\b)(?:docker|podman|kubectl|ssh|vagrant) ");
            let is_remote = elsewhere.is_match(event.command);
            session.problems.push(Problem { place, mishap, tool: id, message, subject, is_remote });
        };
        match (event.kind, event.outcome) {
            (Kind::Call, Some(Outcome::Failure)) if !event.message.is_empty() => {
                problem(Mishap::FailedCall, texts)
            }
            (Kind::Hook, Some(Outcome::Denied)) => problem(Mishap::Refusal, texts),
            (Kind::Hook, Some(Outcome::Failure)) => problem(Mishap::BrokenHook, texts),
            (Kind::Hook, _) => session.hook_tokens = session.hook_tokens.saturating_add(tokens),
            _ => {}
        }
        match event.kind {
            Kind::Request if !event.subagent => {
                session.is_whole |= tokens > 0;
                session.turns.push(Turn {
                    place,
                    id: event.id,
                    text: texts.id(event.request),
                    is_follow_up: !event.topic.is_empty(),
                    is_finished: event.outcome == Some(Outcome::Success),
                });
            }
            Kind::Interjection => session.interjections.push((place, texts.id(event.request))),
            Kind::Offer if !event.subagent => {
                session.offers.extend(event.offer.map(|offer| Offered {
                    place,
                    id,
                    offer,
                    tokens,
                    detail: texts.id(event.detail),
                }))
            }
            Kind::Use => session.deeds.extend(event.detail.parse().map(|via| Deed {
                place,
                id,
                how: How::Via(via),
            })),
            Kind::Ask if !event.subagent => {
                session.asks.extend(serde_json::from_str(event.detail).map(|ask| (place, ask)))
            }
            Kind::Call => {
                let (calls, size) = results.entry(id).or_default();
                (*calls, *size) = (*calls + 1, *size + event.text_tokens);
                session.called(event, place, id, texts);
            }
            _ => {}
        }
    }

    fn id(&mut self, event: &Event<'_>) -> TextId {
        let Event { server, tool, builtin, .. } = *event;
        *self.ids.entry(event.spelling()).or_insert_with(|| {
            let id = match (server, tool) {
                ("", "") => String::new(),
                (name, "") | ("server", name) => format!("server/{}", self.names.server(name)),
                _ if EntryKind::of_skill_or_agent(server).is_some() => format!("{server}/{tool}"),
                _ => self.names.id(server, tool, builtin),
            };
            self.sessions.texts.id(&id)
        })
    }

    pub fn finish(mut self) -> Sessions {
        let Sessions { all, texts, .. } = &mut self.sessions;
        for session in all.iter_mut() {
            session.turns.sort_by_key(|turn| turn.place);
            session.offers.sort_by_key(|offered| offered.place);
            session.deeds.sort_by_key(|deed| deed.place);
            session.asks.sort_by_key(|(place, _)| *place);
        }
        all.sort_by_key(|session| {
            (session.ended, session.start.time, texts.get(session.start.source))
        });
        self.sessions
    }
}

impl Session {
    fn new(client: Client, start: Place) -> Session {
        Session {
            client,
            start,
            ended: start.time,
            project: 0,
            is_a_persons: false,
            is_whole: false,
            turns: Vec::new(),
            interjections: Vec::new(),
            offers: Vec::new(),
            deeds: Vec::new(),
            asks: Vec::new(),
            problems: Vec::new(),
            hook_tokens: 0,
        }
    }

    fn called(&mut self, call: &Event<'_>, place: Place, tool: TextId, texts: &mut Texts) {
        let kind = kind_of_target(call.tool).filter(|_| call.builtin && !call.detail.is_empty());
        let id = kind.map_or(tool, |kind| texts.id(&format!("{kind}/{}", call.detail)));
        let is_absent = match call.error_kind {
            Some(ErrorKind::UnknownTool) => true,
            error => {
                kind.is_some() && error.is_some() && super::failures::says_missing(call.message)
            }
        };
        self.deeds.push(Deed {
            place,
            id,
            how: if is_absent { How::CalledInVain } else { How::Called },
        });
        for stage in shell::pipelines(call.command).iter().flatten() {
            // These two do many jobs, and rules speak of the job.
            let words = if matches!(stage.program(), "git" | "gh") { 2 } else { 1 };
            let program = stage.words[..words.min(stage.words.len())].join(" ");
            self.deeds.push(Deed { place, id: texts.id(&program), how: How::Ran });
        }
    }
}

/// The skill, sub-agent or whole server that an id belongs to. A client's own tool has none.
pub fn owner(id: &str) -> Option<String> {
    match id.split_once('/')? {
        ("skill" | "agent" | "server", _) => Some(id.into()),
        (server, _) => Some(format!("server/{server}")),
    }
}

/// A name without its kind, server or plugin.
pub fn short_name(id: &str) -> &str {
    id.rsplit(['/', ':']).next().unwrap_or(id)
}
