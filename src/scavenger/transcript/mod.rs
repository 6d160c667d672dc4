//! A conversation, gathered from a log and joined at its end: a result may precede its call.

mod additions;
mod events;

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::call::{Arguments, Ending, LONGEST_REQUEST, Name};
use super::json::Lenient;
use crate::model::{Kind, Offer, Outcome, OwnTool, TokenUsage, key, time};
use crate::text::{self, pattern};

const LONGEST_DEFINITION: usize = 16_000;

#[derive(Clone, Default)]
pub struct Origin {
    pub session: String,
    pub client: String,
    pub version: String,
    pub project: String,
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

struct Request {
    id: u64,
    place: Place,
    text: String,
    outcome: Outcome,
    /// Grows with everything that is learnt about the turn.
    progress: u64,
    ended: Option<i64>,
}

struct Call {
    /// What results name it by.
    handle: u64,
    id: u64,
    place: Place,
    request: Option<usize>,
    name: Name,
    arguments: Arguments,
    reply: u64,
}

/// Anything but a request or a call.
#[derive(Default)]
pub struct Remark {
    id: u64,
    kind: Kind,
    place: Place,
    request: Option<usize>,
    name: Name,
    offer: Option<Offer>,
    text: String,
    schema: String,
    outcome: Option<Outcome>,
    message: String,
    /// What the model had to read. Only its tokens are stored.
    paid_for: String,
}

#[derive(Default)]
pub struct Transcript {
    pub place: Place,
    /// The model reply in hand, whose tokens go to its first call.
    pub reply: u64,
    current: Option<usize>,
    requests: Vec<Request>,
    /// Of the requests, by id.
    positions: HashMap<u64, usize>,
    calls: Vec<Call>,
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
        self.requests.push(Request {
            id,
            place,
            text,
            outcome: Outcome::Unknown,
            progress: 0,
            ended: None,
        });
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

    fn turn(&mut self) -> Option<&mut Request> {
        let turn = &mut self.requests[self.current?];
        turn.progress += 1;
        Some(turn)
    }

    /// Returns the call's event id.
    pub fn call(&mut self, handle: u64, name: Name, arguments: Arguments) -> u64 {
        self.call_with_id(handle, handle, name, arguments)
    }

    /// A call under the id that a model gave it, by which copies in other files are known.
    pub fn named_call(&mut self, call_id: &str, name: Name, arguments: Arguments) -> u64 {
        let handle = handle(call_id);
        // A short id such as `call_0` is a counter, which other sessions repeat.
        let id = match call_id.len() {
            16.. => handle,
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
        mut name: Name,
        mut arguments: Arguments,
    ) -> u64 {
        if let Some(wrapper) = OwnTool::in_name(&name.tool).filter(|_| !arguments.target.is_empty())
        {
            name.tool = name.tool.replace(wrapper.name(), &std::mem::take(&mut arguments.target));
        }
        if self.seen.insert(id) {
            self.turn_is(Outcome::Unknown);
            if name.builtin {
                self.note_uses(id, &mut arguments);
            }
            let (place, request, reply) = (self.place.clone(), self.current, self.reply);
            self.calls.push(Call { handle, id, place, request, name, arguments, reply });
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
        if let Some(remark) = self.remark(id, Kind::Interjection, Name::default()) {
            remark.text = text;
        }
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
            .map_or(Name::default(), |found| Name::bare(&found[1]));
        let turn = self.current.map_or(0, |index| self.requests[index].id);
        self.remark(key(&[b"marker", &turn.to_le_bytes(), prose.as_bytes()]), Kind::Marker, name);
    }

    /// Gives its row, if the offer is new to the session.
    pub fn offer(&mut self, name: Name, offer: Offer) -> Option<&mut Remark> {
        let id = offer_id(&self.place.origin.session, &name.server, &name.tool, offer);
        let remark = self.remark(id, Kind::Offer, name)?;
        remark.offer = Some(offer);
        Some(remark)
    }

    /// A deferred tool, of which the model reads only the name.
    pub fn announce(&mut self, name: &str) {
        if let Some(remark) = self.offer(Name::in_client(name), Offer::Deferred) {
            remark.paid_for = format!("{name}\n");
        }
    }

    /// A tool's definition in any provider's spelling; it was on offer too.
    pub fn define(&mut self, name: Name, offer: Offer, definition: &Value) {
        let description = definition["description"].text();
        let id = key(&[
            b"definition",
            name.server.as_bytes(),
            name.tool.as_bytes(),
            description.as_bytes(),
        ]);
        let schema =
            definition["input_schema"].or(&definition["inputSchema"]).or(&definition["parameters"]);
        // Of a call's own definition, which is all that Gemini CLI logs, no bill can be made.
        let is_paid_for = offer == Offer::Listed && schema.is_object();
        if let Some(remark) = self.offer(name.clone(), offer).filter(|_| is_paid_for) {
            let (name, description) = (Value::from(&*name.tool), Value::from(description));
            remark.paid_for =
                format!(r#"{{"name":{name},"description":{description},"inputSchema":{schema}}}"#);
        }
        if description.is_empty() {
            return;
        }
        if let Some(remark) = self.remark(id, Kind::Definition, name) {
            remark.text = text::redact_within(description, LONGEST_DEFINITION).into_owned();
            let schema = Some(schema).filter(|schema| schema.is_object()).map(Value::to_string);
            remark.schema = text::redact(&schema.unwrap_or_default()).into_owned();
        }
    }

    /// A list of definitions as a request to a model has them.
    pub fn define_all(&mut self, tools: &Value, naming: fn(&str) -> Name) {
        for tool in tools.unquoted().list() {
            let tool = tool.unquoted();
            let definition = tool["function"].or(&tool);
            let offer =
                if definition["defer_loading"] == true { Offer::Deferred } else { Offer::Listed };
            self.define(naming(definition["name"].or(definition).text()), offer, definition);
        }
    }

    fn remark(&mut self, id: u64, kind: Kind, name: Name) -> Option<&mut Remark> {
        let nameless = name.tool.is_empty()
            && (matches!(kind, Kind::Definition | Kind::Use)
                || (kind == Kind::Offer && name.server.is_empty()));
        if nameless || !self.seen.insert(id) {
            return None;
        }
        let request = self.current.filter(|_| !matches!(kind, Kind::Offer | Kind::Definition));
        let place = self.place.clone();
        self.remarks.push(Remark { id, kind, place, request, name, ..Remark::default() });
        self.remarks.last_mut()
    }
}

/// What a call id from a model stands for, in any file.
pub fn handle(call_id: &str) -> u64 {
    key(&[b"call", call_id.as_bytes()])
}

pub fn offer_id(session: &str, server: &str, tool: &str, offer: Offer) -> u64 {
    key(&[
        b"offer",
        session.as_bytes(),
        server.as_bytes(),
        tool.as_bytes(),
        offer.name().as_bytes(),
    ])
}
