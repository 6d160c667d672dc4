//! An event to its row, and back.

use toolhone_base::{SessionId, TrialId};
use toolhone_core::ToolName;
use toolhone_core::event::{self, Call, Event, TokenUsage, Turn, What};

use crate::batch::Batch;
use crate::columns::Column::*;
use crate::rows::Row;

impl Batch {
    /// Adds an event as a row.
    pub fn push(&mut self, event: &Event<'_>) {
        let Event { request, name, what, .. } = *event;
        self.number(Revision, Some(event.revision)).number(Time, Some(event.time as u64));
        self.nonzero(EventId, event.id).text(Kind, event::Kind::from(what).into_str());
        self.flag(Undated, event.undated).flag(Subagent, event.subagent);
        self.text(Session, &event.session).text(Project, event.project);
        self.text(Client, event.client).text(ClientVersion, event.client_version);
        self.text(Format, event.format).text(Source, event.source).nonzero(Line, event.line);
        self.nonzero(RequestId, request.id).text(Request, request.text).text(Topic, request.topic);
        self.text(Server, name.server).text(Tool, name.tool).flag(Builtin, name.builtin);
        match what {
            What::Request(turn) => {
                self.work(turn.outcome, turn.duration_ms, turn.tokens);
                self.text(Detail, turn.error).nonzero(TextTokens, turn.text_tokens)
            }
            What::Call(call) | What::Decision(call) => {
                self.work(call.outcome, call.duration_ms, call.tokens);
                self.text(Arguments, call.arguments).nonzero(ArgumentsDigest, call.digest);
                self.text(Command, call.command).text(Alternative, call.alternative);
                self.text(Decision, call.decision.map_or("", |it| it.into_str()));
                self.text(ErrorKind, call.error_kind.map_or("", |it| it.into_str()));
                self.text(Detail, if name.builtin { call.launched } else { call.error });
                self.text(Message, call.message).nonzero(TextTokens, call.result_tokens)
            }
            What::Verdict { outcome, note } => {
                self.text(Outcome, outcome.into_str()).text(Detail, note)
            }
            What::Exposure { trial, arm, route } => {
                self.text(Trial, &trial).text(Arm, arm.into_str()).text(Detail, route)
            }
            What::Offer { offer, description, tokens } => {
                self.text(Offer, offer.into_str());
                self.text(Detail, description).nonzero(TextTokens, tokens)
            }
            What::Hook { outcome, program, message, tokens } => {
                self.text(Outcome, outcome.into_str()).text(Detail, program);
                self.text(Message, message).nonzero(TextTokens, tokens)
            }
            What::Definition { description, schema, annotations, witness } => {
                self.text(Detail, description).text(Arguments, schema).text(Command, annotations);
                self.text(Message, witness.map_or("", |it| it.into_str()))
            }
            What::Ask { json } | What::Discovery { json } | What::Route { json } => {
                self.text(Detail, json)
            }
            What::Use { via } => self.text(Detail, via.into_str()),
            What::Served { level } => self.text(Detail, level.into_str()),
            What::Superseded { digest } => self.nonzero(ArgumentsDigest, digest),
            What::Interjection | What::Marker | What::Invented => self,
        }
        .end_row();
    }

    fn work(
        &mut self,
        outcome: toolhone_base::Outcome,
        duration_ms: Option<u64>,
        tokens: TokenUsage,
    ) {
        self.text(Outcome, outcome.into_str()).number(DurationMs, duration_ms);
        self.nonzero(InputTokens, tokens.input).nonzero(OutputTokens, tokens.output);
        self.nonzero(CachedTokens, tokens.cached);
    }
}

impl<'a> Row<'a> {
    pub fn name(self) -> ToolName<&'a str> {
        ToolName { server: self.text(Server), tool: self.text(Tool), builtin: self.flag(Builtin) }
    }

    /// A row that cannot be understood counts for no more than a superseded one.
    pub fn event(self) -> Event<'a> {
        let (id, text, topic) = (self.nonzero(RequestId), self.text(Request), self.text(Topic));
        Event {
            id: self.nonzero(EventId),
            revision: self.nonzero(Revision),
            time: self.nonzero(Time) as i64,
            undated: self.flag(Undated),
            session: SessionId(self.text(Session)),
            client: self.text(Client),
            client_version: self.text(ClientVersion),
            project: self.text(Project),
            subagent: self.flag(Subagent),
            format: self.text(Format),
            source: self.text(Source),
            line: self.nonzero(Line),
            request: event::Request { id, text, topic },
            name: self.name(),
            what: self.what().unwrap_or(What::Superseded { digest: self.nonzero(ArgumentsDigest) }),
        }
    }

    fn what(self) -> Option<What<'a>> {
        use event::Kind as Of;
        let (detail, tokens) = (self.text(Detail), self.nonzero(TextTokens));
        let outcome = self.parsed(Outcome).unwrap_or_default();
        let usage = || {
            let [input, output, cached] =
                [InputTokens, OutputTokens, CachedTokens].map(|it| self.nonzero(it));
            TokenUsage { input, output, cached }
        };
        let (launched, error) = if self.flag(Builtin) { (detail, "") } else { ("", detail) };
        let (duration_ms, message) = (self.number(DurationMs), self.text(Message));
        let call = || Call {
            arguments: self.text(Arguments),
            digest: self.nonzero(ArgumentsDigest),
            command: self.text(Command),
            launched,
            decision: self.parsed(Decision),
            alternative: self.text(Alternative),
            outcome,
            error_kind: self.parsed(ErrorKind),
            error,
            message,
            duration_ms,
            tokens: usage(),
            result_tokens: tokens,
        };
        Some(match self.parsed(Kind)? {
            Of::Request => What::Request(Turn {
                outcome,
                error,
                duration_ms,
                tokens: usage(),
                text_tokens: tokens,
            }),
            Of::Call => What::Call(call()),
            Of::Decision => What::Decision(call()),
            Of::Interjection => What::Interjection,
            Of::Verdict => What::Verdict { outcome, note: detail },
            Of::Exposure => What::Exposure {
                trial: TrialId(self.text(Trial)),
                arm: self.parsed(Arm)?,
                route: detail,
            },
            Of::Offer => What::Offer { offer: self.parsed(Offer)?, description: detail, tokens },
            Of::Use => What::Use { via: self.parsed(Detail)? },
            Of::Ask => What::Ask { json: detail },
            Of::Hook => What::Hook { outcome, program: detail, message, tokens },
            Of::Definition => What::Definition {
                description: detail,
                schema: self.text(Arguments),
                annotations: self.text(Command),
                witness: self.parsed(Message),
            },
            Of::Marker => What::Marker,
            Of::Invented => What::Invented,
            Of::Discovery => What::Discovery { json: detail },
            Of::Route => What::Route { json: detail },
            Of::Served => What::Served { level: self.parsed(Detail)? },
            Of::Superseded => return None,
        })
    }
}
