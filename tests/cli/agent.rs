//! A scripted agent, not a model: it reads what `load` gave it and rolls seeded dice.

use chrono::{DateTime, TimeDelta, Utc};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::world::{World, about, night};

pub const TOOL: &str = "s/find_callers";
pub const DRAFT: &str = "augmented/s/find_callers-persuasive.md";
pub const TOOLS: [(&str, &str); 3] = [
    ("find_callers", "List the callers of a function: every call site, across the repository."),
    ("search_text", "Search files for a regular expression and return the matching lines."),
    ("weather", "Get the weather forecast for a city."),
];

/// Chances in one arm.
#[derive(Clone, Copy)]
pub struct Habits {
    pub usage: f64,
    pub success: f64,
    pub misuse: f64,
}

pub const PLAIN: Habits = Habits { usage: 0.1, success: 0.5, misuse: 0.0 };
pub const PERSUADED: Habits = Habits { usage: 0.8, success: 0.9, misuse: 0.0 };

#[derive(Clone, Copy, PartialEq)]
pub enum Logs {
    UsageRecords,
    /// Claude Code transcripts, in which a failure shows only as the user's correction.
    Transcripts,
}

pub struct Agent {
    pub world: World,
    /// How it behaves once it has read a long text.
    pub persuaded: Habits,
    pub day: i64,
    pub sessions_a_day: i64,
    /// Sessions that were given the card, and the long text.
    pub served: [usize; 2],
    logs: Logs,
    random: Rng,
}

impl Agent {
    /// After a day of sessions without toolhone, and before the first night.
    pub fn new(logs: Logs, persuaded: Habits) -> Agent {
        let mut agent = Agent {
            world: World::with_tools(&TOOLS),
            persuaded,
            day: 0,
            sessions_a_day: 30,
            served: [0; 2],
            logs,
            random: Rng::with_seed(3),
        };
        for session in 0..60 {
            agent.session(
                &format!("before-{session}"),
                night(-1) + TimeDelta::minutes(session),
                PLAIN,
            );
        }
        agent
    }

    /// The tool's latest trial after tonight's run.
    pub fn run(&self) -> Value {
        self.world.now.set(night(self.day));
        about(&self.world.json(&["run"])["experiments"], TOOL).clone()
    }

    pub fn work_a_day(&mut self) {
        for number in 0..self.sessions_a_day {
            let (session, time) = (
                format!("day{}-{number}", self.day),
                night(self.day) + TimeDelta::minutes(60 + number),
            );
            self.world.now.set(time);
            let is_persuaded = self.reads_long_text(Some(&session));
            self.served[usize::from(is_persuaded)] += 1;
            self.session(&session, time, if is_persuaded { self.persuaded } else { PLAIN });
        }
        self.day += 1;
    }

    pub fn reads_long_text(&self, session: Option<&str>) -> bool {
        let arguments: Vec<&str> = ["load"]
            .into_iter()
            .chain(session.into_iter().flat_map(|id| ["--session", id]))
            .collect();
        about(&self.world.json(&arguments)["tools"], TOOL)["text"].as_str().unwrap().len() > 250
    }

    /// Plays days and nights until the trial leaves `state`.
    pub fn play_while(&mut self, state: &str) -> Value {
        for _ in 0..30 {
            let trial = self.run();
            if trial["state"] != state {
                return trial;
            }
            self.work_a_day();
        }
        panic!("still {state} after thirty nights: {}", self.run());
    }

    fn session(&mut self, session: &str, time: DateTime<Utc>, habits: Habits) {
        let subject =
            ["parse", "flush", "connect", "retry", "render", "verify"][self.random.usize(..6)];
        let request = [
            "list the callers of {}",
            "find every call site of the function {}",
            "who are the callers of function {}?",
        ][self.random.usize(..3)]
        .replace("{}", subject);
        let [used, succeeded, misused] =
            [habits.usage, habits.success, habits.misuse].map(|chance| self.random.f64() < chance);
        let outcome = if succeeded { "success" } else { "failure" };
        if self.logs == Logs::UsageRecords {
            let fitting = json!({
                "session_id": session, "timestamp": time, "context": request, "tool_name": "find_callers", "outcome": outcome,
                "usage_decision": if used { "used" } else { "missed" }, "alternative_tool": (!used).then_some("search_text"),
            });
            let other = json!({
                "session_id": session, "timestamp": time + TimeDelta::seconds(30), "context": "what is the forecast for Oslo?", "outcome": "success",
                "tool_name": if misused { "find_callers" } else { "weather" }, "usage_decision": if misused { "misused" } else { "used" },
            });
            return self.world.log("usage.jsonl", [fitting, other]);
        }
        let mut transcript = Transcript::new(session, time);
        transcript
            .announce(&["mcp__s__find_callers", "mcp__s__search_text", "mcp__s__weather"])
            .ask(&request);
        transcript
            .call(
                if used { "mcp__s__find_callers" } else { "mcp__s__search_text" },
                json!({"name": subject}),
                None,
            )
            .say("Here they are.");
        if !succeeded {
            transcript.ask("No, that's wrong.").say("Sorry.");
        }
        self.world.log(&format!("{session}.jsonl"), transcript.lines);
    }
}

/// A Claude Code session, written a record at a time.
pub struct Transcript {
    pub lines: Vec<Value>,
    pub version: &'static str,
    pub project: &'static str,
    session: String,
    start: DateTime<Utc>,
}

impl Transcript {
    pub fn new(session: &str, start: DateTime<Utc>) -> Self {
        Transcript {
            lines: Vec::new(),
            version: "2.1.200",
            project: "/home/dev/app",
            session: session.into(),
            start,
        }
    }

    fn push(&mut self, kind: &str, field: &str, content: Value) -> &mut Self {
        let number = self.lines.len();
        self.lines.push(json!({
            "type": kind, field: content, "parentUuid": null, "uuid": format!("{}-record-{number:08}", self.session), "sessionId": self.session,
            "timestamp": self.start + TimeDelta::seconds(number as i64), "version": self.version, "cwd": self.project,
        }));
        self
    }

    pub fn announce(&mut self, names: &[&str]) -> &mut Self {
        self.push(
            "attachment",
            "attachment",
            json!({"type": "deferred_tools_delta", "addedNames": names}),
        )
    }

    pub fn ask(&mut self, request: &str) -> &mut Self {
        self.push("user", "message", json!({"role": "user", "content": request}))
    }

    pub fn say(&mut self, reply: &str) -> &mut Self {
        self.push(
            "assistant",
            "message",
            json!({"content": [{"type": "text", "text": reply}], "stop_reason": "end_turn"}),
        )
    }

    pub fn call(&mut self, name: &str, input: Value, error: Option<&str>) -> &mut Self {
        let id = format!("toolu_{}_{:08}", self.session, self.lines.len());
        let usage = json!({"input_tokens": 100, "output_tokens": 10});
        self.push("assistant", "message", json!({"id": id, "usage": usage, "content": [{"type": "tool_use", "id": id, "name": name, "input": input}]}));
        let result = json!({"type": "tool_result", "tool_use_id": id, "is_error": error.is_some(), "content": error.unwrap_or("a private result")});
        self.push("user", "message", json!({"content": [result]}))
    }
}
