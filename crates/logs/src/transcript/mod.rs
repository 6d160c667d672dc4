//! A conversation, gathered from a log and joined at its end: a result may precede its call.

mod additions;
mod events;
mod traced;

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};
use toolhone_base::{Arm, Outcome, key, time};
use toolhone_core::event::{Offer, TokenUsage};
use toolhone_core::json::Lenient;
use toolhone_core::text::{self, when};
use toolhone_core::{ProxyTool, ToolName, Via, pattern};

use crate::call::{Arguments, LONGEST_REQUEST};
use crate::ending::Ending;

/// A shorter id, such as `call_0`, is a counter, which other sessions repeat.
pub const UNIQUE_ID: usize = 16;

pub const LONGEST_DEFINITION: usize = 16_000;

#[derive(Clone, Default)]
pub struct Origin {
    pub session: String,
    pub client: String,
    pub version: String,
    pub project: String,
    /// Empty for the log in hand.
    pub source: String,
}

/// Where and when the record in hand was written.
#[derive(Clone, Default)]
pub struct Place {
    pub origin: Rc<Origin>,
    pub time: Option<i64>,
    pub line: u64,
    pub subagent: bool,
    /// The record repeats one that another file has in full.
    pub is_copy: bool,
}

#[derive(Default)]
struct Prompt {
    id: u64,
    place: Place,
    text: String,
    outcome: Outcome,
    /// Grows with everything that is learnt about the turn.
    progress: u64,
    ended: Option<i64>,
}

struct Invocation {
    /// What results name it by.
    handle: u64,
    id: u64,
    place: Place,
    request: Option<usize>,
    name: ToolName,
    arguments: Arguments,
    reply: u64,
}

/// Anything but a request or a call.
struct Remark {
    id: u64,
    place: Place,
    request: Option<usize>,
    name: ToolName,
    what: Remarked,
}

/// Of `paid_for`, which is what the model had to read, only the tokens are stored.
enum Remarked {
    Interjection(String),
    Marker,
    Invented,
    Exposure { trial: String, arm: Arm },
    Offer { offer: Offer, description: String, paid_for: String },
    Definition { description: String, schema: String },
    Use(Via),
    Ask(String),
    Hook { outcome: Outcome, program: String, message: String, paid_for: String },
}

#[derive(Default)]
pub struct Transcript {
    pub place: Place,
    /// The model reply in hand, whose tokens go to its first call.
    pub reply: u64,
    current: Option<usize>,
    requests: Vec<Prompt>,
    /// Of the requests, by id.
    positions: HashMap<u64, usize>,
    calls: Vec<Invocation>,
    remarks: Vec<Remark>,
    /// By handle: the ending, its time, and how often it was overruled.
    endings: HashMap<u64, (Ending, Option<i64>, u64)>,
    replies: HashMap<u64, (Option<usize>, TokenUsage)>,
    seen: HashSet<u64>,
    superseded: HashSet<u64>,
    /// The handles of the calls that a hook turned away.
    refused: HashSet<u64>,
    /// The log turned out to be no conversation of a person's.
    pub is_void: bool,
    /// Other names of listed skills, to the listed ones.
    aliases: HashMap<String, String>,
}

impl Transcript {
    /// Moves to a record. One without a time takes that of the record before it.
    pub fn visit(&mut self, line: u64, timestamp: &str) {
        self.place.line = line;
        if !timestamp.is_empty() {
            self.place.time = time::parse(timestamp).or(self.place.time);
        }
    }

    pub fn origin(&mut self) -> &mut Origin {
        Rc::make_mut(&mut self.place.origin)
    }

    pub fn begin_session(&mut self, session: &str) {
        self.origin().session = session.into();
        self.current = None;
    }

    pub fn has_request(&self) -> bool {
        self.current.is_some()
    }

    /// Whether the last call was to this tool.
    pub fn last_called(&self, tool: &str) -> bool {
        self.calls.last().is_some_and(|call| call.name.tool == tool)
    }

    /// Starts a turn. The one before it has ended, unless it was interrupted.
    pub fn request(&mut self, id: u64, text: &str) {
        if !self.seen.insert(id) {
            return;
        }
        if let Some(before) = self.turn().filter(|turn| turn.outcome == Outcome::Unknown) {
            before.outcome = Outcome::Success;
        }
        self.current = Some(self.requests.len());
        self.positions.insert(id, self.requests.len());
        let text = text::redact_within(text.trim(), LONGEST_REQUEST).into_owned();
        let place = self.place.clone();
        self.requests.push(Prompt { id, place, text, ..Prompt::default() });
    }

    /// Makes a turn the present one again, in a log that sends its whole history each time.
    pub fn return_to(&mut self, request: u64) {
        self.current = self.positions.get(&request).copied();
    }

    /// Says how the turn stands: finished, interrupted, or still going (`Unknown`).
    pub fn turn_is(&mut self, outcome: Outcome) {
        let time = self.place.time;
        if let Some(turn) = self.turn().filter(|turn| turn.outcome != Outcome::Cancelled) {
            turn.outcome = outcome;
            turn.ended = time.filter(|_| outcome != Outcome::Unknown);
        }
    }

    fn turn(&mut self) -> Option<&mut Prompt> {
        let turn = &mut self.requests[self.current?];
        turn.progress += 1;
        Some(turn)
    }

    /// Returns the call's event id.
    pub fn call(&mut self, handle: u64, name: ToolName, arguments: Arguments) -> u64 {
        self.call_with_id(handle, handle, name, arguments)
    }

    /// A call under the id that a model gave it, by which copies in other files are known.
    pub fn named_call(&mut self, call_id: &str, name: ToolName, arguments: Arguments) -> u64 {
        let handle = handle(call_id);
        let id = match call_id.len() {
            UNIQUE_ID.. => handle,
            _ => {
                key(&[&handle.to_le_bytes(), name.tool.as_bytes(), &arguments.digest.to_le_bytes()])
            }
        };
        self.call_with_id(handle, id, name, arguments)
    }

    fn call_with_id(
        &mut self,
        handle: u64,
        id: u64,
        mut name: ToolName,
        mut arguments: Arguments,
    ) -> u64 {
        if let Some(wrapper) =
            ProxyTool::in_name(&name.tool).filter(|_| !arguments.target.is_empty())
        {
            name.tool =
                name.tool.replace(wrapper.into_str(), &std::mem::take(&mut arguments.target));
        }
        if self.seen.insert(id) {
            self.turn_is(Outcome::Unknown);
            if name.builtin {
                self.note_uses(id, &mut arguments);
            }
            let (place, request, reply) = (self.place.clone(), self.current, self.reply);
            self.calls.push(Invocation { handle, id, place, request, name, arguments, reply });
        }
        id
    }

    /// The first result of a call stands.
    pub fn result(&mut self, handle: u64, ending: Ending) {
        let bytes = ending.bytes;
        let (first, ..) = self.endings.entry(handle).or_insert((ending, self.place.time, 0));
        first.bytes = first.bytes.max(bytes);
    }

    /// A structured record of the result, which says more than its text.
    pub fn overrule(&mut self, handle: u64, ending: Ending) {
        let before = self.endings.get(&handle);
        let overruled = before.map_or(0, |before| before.2 + 1);
        let bytes = ending.bytes.max(before.map_or(0, |before| before.0.bytes));
        let ending = ending.sized(bytes);
        self.endings.insert(handle, (ending, self.place.time, overruled.min(100)));
    }

    /// The tokens of the reply in hand. A reply that is written again keeps its largest count.
    pub fn usage(&mut self, tokens: TokenUsage) {
        self.turn();
        let known = self.replies.entry(self.reply).or_insert((self.current, tokens));
        if tokens.output > known.1.output {
            known.1 = tokens;
        }
    }

    /// Withdraws a request or a call that a better record replaces.
    pub fn supersede(&mut self, id: u64) {
        self.superseded.insert(id);
    }

    pub fn interjection(&mut self, text: &str) {
        let text = text::redact_within(text.trim(), LONGEST_REQUEST).into_owned();
        let turn = self.current.map_or(0, |index| self.requests[index].id);
        let id = key(&[b"interjection", &turn.to_le_bytes(), text.as_bytes()]);
        self.remark(id, ToolName::default(), || Remarked::Interjection(text));
    }

    /// Looks in a reply's prose for an imitation of a call.
    pub fn assistant_text(&mut self, prose: &str) {
        let marker = pattern!(
            r#"(?m)^[ \t]*(?:<tool_call>|<function_calls>|<invoke name=|<function=|\[TOOL_CALLS?\]|TOOL_CALL:)"#
        );
        let Some(found) = marker.find(prose) else { return };
        // Inside a code block it is an example.
        if prose[..found.start()].matches("```").count() % 2 == 1 {
            return;
        }
        let named =
            pattern!(r#"(?:name"? *[:=] *"|<function=|TOOL_CALL: *)([A-Za-z0-9_./-]{1,80})"#);
        let name = named
            .captures(&prose[found.start()..])
            .map_or(ToolName::default(), |found| ToolName::bare(&found[1]));
        let turn = self.current.map_or(0, |index| self.requests[index].id);
        let id = key(&[b"marker", &turn.to_le_bytes(), prose.as_bytes()]);
        self.remark(id, name, || Remarked::Marker);
    }

    pub fn offer(&mut self, name: ToolName, offer: Offer) {
        self.offer_at_a_cost(name, offer, Default::default);
    }

    /// `texts` gives its description and what was paid for, and is called if it is new to the session.
    fn offer_at_a_cost(
        &mut self,
        name: ToolName,
        offer: Offer,
        texts: impl FnOnce() -> (String, String),
    ) {
        let id = offer_id(&self.place.origin.session, &name.server, &name.tool, offer);
        if !(name.tool.is_empty() && name.server.is_empty()) {
            self.remark(id, name, || {
                let (description, paid_for) = texts();
                Remarked::Offer { offer, description, paid_for }
            });
        }
    }

    /// A deferred tool, of which the model reads only the name.
    pub fn announce(&mut self, name: &str) {
        let texts = || (String::new(), format!("{name}\n"));
        self.offer_at_a_cost(ToolName::in_client(name), Offer::Deferred, texts);
    }

    /// Each id is noted once.
    fn remark(&mut self, id: u64, name: ToolName, what: impl FnOnce() -> Remarked) {
        if self.seen.insert(id) {
            let (what, place) = (what(), self.place.clone());
            let is_of_session =
                matches!(what, Remarked::Offer { .. } | Remarked::Definition { .. });
            let request = self.current.filter(|_| !is_of_session);
            self.remarks.push(Remark { id, place, request, name, what });
        }
    }

    /// A tool's definition in any provider's spelling; it was on offer too.
    pub fn define(&mut self, name: ToolName, offer: Offer, definition: &Value) {
        let description = definition["description"].text();
        let (server, tool) = (name.server.as_bytes(), name.tool.as_bytes());
        let id = key(&[b"definition", server, tool, description.as_bytes()]);
        let schema = definition["input_schema"]
            .or(&definition["inputSchema"])
            .or(&definition["parameters"])
            .or(&definition["parametersJsonSchema"]);
        // Of a call's own definition, which is all that Gemini CLI logs, no bill can be made.
        let is_paid_for = offer == Offer::Listed && schema.is_object();
        let whole = || {
            json!({"name": name.tool, "description": description, "inputSchema": schema})
                .to_string()
        };
        self.offer_at_a_cost(name.clone(), offer, || {
            (String::new(), if is_paid_for { whole() } else { String::new() })
        });
        if !description.is_empty() && !name.tool.is_empty() {
            self.remark(id, name, || Remarked::Definition {
                description: text::redact_within(description, LONGEST_DEFINITION).into(),
                schema: text::redact(&when(schema.is_object(), schema.to_string())).into(),
            });
        }
    }

    /// A list of definitions as a request to a model has them.
    pub fn define_all(&mut self, tools: &Value, naming: fn(&str) -> ToolName) {
        for tool in tools.unquoted().list() {
            let tool = tool.unquoted();
            let definition = tool["function"].or(&tool);
            let offer =
                if definition["defer_loading"] == true { Offer::Deferred } else { Offer::Listed };
            self.define(naming(definition["name"].or(definition).text()), offer, definition);
        }
    }
}

/// What a call id from a model stands for, in any file.
pub fn handle(call_id: &str) -> u64 {
    key(&[b"call", call_id.as_bytes()])
}

pub fn offer_id(session: &str, server: &str, tool: &str, offer: Offer) -> u64 {
    key(&["offer", session, server, tool, offer.into_str()].map(str::as_bytes))
}
