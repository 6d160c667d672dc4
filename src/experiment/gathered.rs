//! Takes the sessions that the documented SQL has gathered, in place of their events in a store.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::Deserialize;
use toolhone_base::{
    Arm, At, Code, Decision, Error, Outcome, Result, SessionId, TrialId, json_cause, key, time,
};
use toolhone_core::ToolName;
use toolhone_core::event::{Call, Event, Kind, Request, TokenUsage, Turn, What};
use toolhone_core::teacher::history::HistoryBuilder;
use toolhone_core::trials::SessionRow;
use toolhone_loader::arm;
use toolhone_logs::{find_logs, kind_of_log};
use toolhone_store::Seen;
use toolhone_workspace::files;

use super::Counter;

/// So many events are judged together.
const AT_ONCE: usize = 500_000;
const HINT: &str = "Write the output of the query in docs/scale.md as JSON, one row to a line";

#[derive(Deserialize)]
struct Gathered {
    trial: TrialId,
    session: SessionId,
    /// None if it has no exposure.
    arm: Option<Arm>,
    /// Of its exposure, or else of its first work.
    began: String,
    events: Option<Vec<Row>>,
}

/// Under the names of the store's columns.
#[derive(Deserialize)]
struct Row {
    kind: String,
    time: String,
    format: String,
    undated: Option<bool>,
    line: Option<u64>,
    request_id: Option<i64>,
    request: Option<String>,
    topic: Option<String>,
    server: Option<String>,
    tool: Option<String>,
    decision: Option<Decision>,
    outcome: Option<Outcome>,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

impl Row {
    fn event<'a>(&'a self, session: &'a str) -> Option<Event<'a>> {
        let text = |field: &'a Option<String>| field.as_deref().unwrap_or_default();
        let [input, output] =
            [self.input_tokens, self.output_tokens].map(Option::unwrap_or_default);
        let (outcome, tokens) =
            (self.outcome.unwrap_or_default(), TokenUsage { input, output, cached: 0 });
        let call = Call { decision: self.decision, outcome, tokens, ..Call::default() };
        let id = self.request_id.unwrap_or(0).cast_unsigned();
        Some(Event {
            time: time::parse(&self.time)?,
            undated: self.undated == Some(true),
            session: SessionId(session),
            format: &self.format,
            line: self.line.unwrap_or(0),
            request: Request { id, text: text(&self.request), topic: text(&self.topic) },
            name: ToolName { server: text(&self.server), tool: text(&self.tool), builtin: false },
            what: match self.kind.parse().ok()? {
                Kind::Request => What::Request(Turn { outcome, tokens, ..Turn::default() }),
                Kind::Call => What::Call(call),
                Kind::Decision => What::Decision(call),
                Kind::Verdict => What::Verdict { outcome, note: "" },
                _ => return None,
            },
            ..Event::default()
        })
    }
}

impl Counter<'_> {
    /// Goes through the files at or under `path` that are new, and gives what it has then seen.
    pub fn settle_gathered(&mut self, path: &Path) -> Result<Seen> {
        let mut seen = Seen::default();
        for input in find_logs(path)? {
            let name = input.path.file_name().unwrap_or_default().to_string_lossy();
            // Spark leaves marks and checksums beside its output.
            if name.starts_with(['_', '.']) {
                continue;
            }
            let stamp = key(&[format!("{name} {:?}", input.stamp).as_bytes()]);
            seen.0.insert(stamp);
            for index in 0..self.phases.len() {
                if !self.phases[index].settled.seen().0.contains(&stamp) {
                    self.settle_file(&input.path, index)?;
                }
            }
        }
        Ok(seen)
    }

    fn settle_file(&mut self, path: &Path, index: usize) -> Result<()> {
        let (phase, catalog) = (self.phases[index].phase, self.window.catalog);
        let file = files::decoded(File::open(path).at("read", path)?);
        let mut lines = (1..).zip(BufReader::new(file).lines()).peekable();
        while lines.peek().is_some() {
            let mut builder = HistoryBuilder::new(catalog, kind_of_log);
            let (mut unexposed, mut events) = (Vec::new(), 0);
            while let Some((number, line)) = lines.next_if(|_| events < AT_ONCE) {
                let line = line.at("read", path)?;
                if line.trim().is_empty() {
                    continue;
                }
                let bad = |cause: &str| {
                    let message = format!("this is no row of a session: {cause}");
                    Error::new(Code::BadFile, message, HINT).at(path, Some(number))
                };
                let row: Gathered =
                    serde_json::from_str(&line).map_err(|it| bad(&json_cause(&it)))?;
                let time = time::parse(&row.began).ok_or_else(|| bad("`began` is no time"))?;
                if row.trial != phase.id {
                    continue;
                }
                let (session, rows) = (&*row.session, row.events.as_deref().unwrap_or_default());
                events += 1 + rows.len();
                let Some(arm) = row.arm else {
                    let by_name = arm(&phase.id, &row.session, phase.share);
                    unexposed.push(SessionRow::unexposed(
                        key(&[session.as_bytes()]),
                        time,
                        by_name,
                    ));
                    continue;
                };
                let what = What::Exposure { trial: TrialId(&phase.id), arm, route: "" };
                builder.push(&Event {
                    time,
                    session: SessionId(session),
                    what,
                    ..Event::default()
                });
                for row in rows {
                    builder.push(
                        &row.event(session)
                            .ok_or_else(|| bad("an event's kind or time is unknown"))?,
                    );
                }
            }
            self.phases[index].settled.take(unexposed)?;
            self.observe(&builder.finish(&[]))?;
        }
        Ok(())
    }
}
