//! Every session of a person's clients, with no more of each than the overview needs.

use foldhash::HashMap;
use toolhone_base::{ErrorKind, Outcome, ToolId, key};
use toolhone_clients::Client;
use toolhone_core::catalog::Names;
use toolhone_core::event::{Call, Event, Offer, What};
use toolhone_core::teacher::history::{TextId, Texts};
use toolhone_core::text::shell;
use toolhone_core::{Ask, ToolName, Via, is_skill_or_agent, kind_of_target, pattern};

/// Where a log says something. Places are ordered by time.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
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
    pub description: TextId,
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
    /// The command ran in a container or on another machine.
    FailedElsewhere,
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
}

#[derive(Default)]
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
        if matches!(event.what, What::Definition { .. } | What::Marker | What::Superseded { .. }) {
            return;
        }
        let id = self.id(event.name);
        let Sessions { texts, all, results } = &mut self.sessions;
        let place =
            Place { time: event.time, line: event.line as u32, source: texts.id(event.source) };
        let position = *self.positions.entry(key(&[event.session.as_bytes()])).or_insert(all.len());
        all.extend((position == all.len()).then(|| Session {
            client,
            start: place,
            ended: place.time,
            ..Session::default()
        }));
        let session = &mut all[position];
        session.ended = session.ended.max(event.time);
        if place <= session.start || session.project == 0 {
            (session.start, session.project) = (session.start.min(place), texts.id(event.project));
        }
        session.is_a_persons |= !event.subagent;
        let narrow = |tokens| u32::try_from(tokens).unwrap_or(u32::MAX);
        match event.what {
            What::Request(_) | What::Offer { .. } | What::Ask { .. } if event.subagent => {}
            What::Request(turn) => {
                session.is_whole |= turn.text_tokens > 0;
                let text = texts.id(event.request.text);
                let is_follow_up = !event.request.topic.is_empty();
                let is_finished = turn.outcome == Outcome::Success;
                session.turns.push(Turn { place, id: event.id, text, is_follow_up, is_finished });
            }
            What::Interjection => session.interjections.push((place, texts.id(event.request.text))),
            What::Offer { offer, description, tokens } => {
                let (tokens, description) = (narrow(tokens), texts.id(description));
                session.offers.push(Offered { place, id, offer, tokens, description })
            }
            What::Use { via } => session.deeds.push(Deed { place, id, how: How::Via(via) }),
            What::Ask { json } => {
                session.asks.extend(serde_json::from_str(json).map(|ask| (place, ask)))
            }
            What::Hook {
                outcome: outcome @ (Outcome::Denied | Outcome::Failure),
                program,
                message,
                ..
            } => {
                let mishap =
                    if outcome == Outcome::Denied { Mishap::Refusal } else { Mishap::BrokenHook };
                let (message, subject) = (texts.id(message), texts.id(program));
                session.problems.push(Problem { place, mishap, tool: id, message, subject });
            }
            What::Hook { tokens, .. } => {
                session.hook_tokens = session.hook_tokens.saturating_add(narrow(tokens))
            }
            What::Call(call) => {
                let (calls, size) = results.entry(id).or_default();
                (*calls, *size) = (*calls + 1, *size + call.result_tokens);
                session.called(event.name, &call, place, id, texts);
            }
            _ => {}
        }
    }

    fn id(&mut self, name: ToolName<&str>) -> TextId {
        *self.ids.entry(name.spelling()).or_insert_with(|| {
            // An id's first slash ends its server's name.
            let name = ToolName { server: &*name.server.replace('/', "_"), ..name };
            let id = match (name.server, name.tool) {
                ("", "") => ToolId::default(),
                (server, "") | ("server", server) => {
                    ToolId::new("server", self.names.server(server))
                }
                (kind, name) if is_skill_or_agent(kind) => ToolId::new(kind, name),
                _ => self.names.id(name),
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
    fn called(
        &mut self,
        name: ToolName<&str>,
        call: &Call<'_>,
        place: Place,
        tool: TextId,
        texts: &mut Texts,
    ) {
        if call.outcome == Outcome::Failure && !call.message.is_empty() {
            let elsewhere = pattern!(r"(?-u:\b)(?:docker|podman|kubectl|ssh|vagrant) ");
            let mishap = if elsewhere.is_match(call.command) {
                Mishap::FailedElsewhere
            } else {
                Mishap::FailedCall
            };
            let (message, subject) = (texts.id(call.message), texts.id(call.launched));
            self.problems.push(Problem { place, mishap, tool, message, subject });
        }
        let kind = kind_of_target(name.tool).filter(|_| name.builtin && !call.launched.is_empty());
        let id = kind.map_or(tool, |kind| texts.id(&ToolId::new(kind, call.launched)));
        let is_absent = match call.error_kind {
            Some(ErrorKind::UnknownTool) => true,
            error => kind.is_some() && error.is_some() && says_missing(call.message),
        };
        let how = if is_absent { How::CalledInVain } else { How::Called };
        self.deeds.push(Deed { place, id, how });
        for stage in shell::pipelines(call.command).iter().flatten() {
            // These two do many jobs, and rules speak of the job.
            let words = if matches!(stage.program(), "git" | "gh") { 2 } else { 1 };
            let program = stage.words[..words.min(stage.words.len())].join(" ");
            self.deeds.push(Deed { place, id: texts.id(&program), how: How::Ran });
        }
    }
}

/// The skill, sub-agent or whole server that an id belongs to. A client's own tool has none.
pub fn owner(id: &str) -> Option<ToolId> {
    match id.split_once('/')? {
        ("skill" | "agent" | "server", _) => Some(id.into()),
        (server, _) => Some(ToolId::new("server", server)),
    }
}

/// A name without its kind, server or plugin.
pub fn short_name(id: &str) -> &str {
    id.rsplit(['/', ':']).next().unwrap_or(id)
}

/// Whether the error of a call to a skill or a sub-agent says that there is none of that name.
pub fn says_missing(message: &str) -> bool {
    pattern!(
        r"(?i)^unknown (?:skill|agent|slash)|^(?:sub)?agent\b.* not found|^skill (?:\S+ )?not found|^params/name must be"
    )
    .is_match(message)
}
