//! Runs `route`: its rounds, their calls and their audit trail.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use toolhone_base::{EntryKind, Result, SessionId, warn};
use toolhone_core::catalog::Catalog;
use toolhone_core::discovery::{Directory, Match, Query};
use toolhone_core::judge::{Chat, Ranking, SHORTLIST};
use toolhone_core::{Tool, text};
use toolhone_loader::journal::{self, Happening, RelayedCall};
use toolhone_logs::{error_kind, relayed_call};
use toolhone_models::{Configured, LanguageModel};
use toolhone_net::mcp;
use toolhone_workspace::{Workspace, dry_run};

use super::decide::{self, Choice, Policy};
use super::round::{Round, Stage, Status};
use crate::{arguments, catalog, discover};

const MOST_ROUNDS: usize = 3;
/// Characters of each result that a language model is shown.
const RESULT_HEAD: usize = 2000;

pub struct Request<'a> {
    pub query: Query,
    pub session: Option<&'a SessionId>,
    /// Only this server's tools are considered.
    pub server: Option<&'a str>,
    pub policy: Policy<'a>,
    /// The caller's, one for each round.
    pub arguments: &'a [Value],
    pub execution: Option<Execution<'a>>,
}

pub struct Execution<'a> {
    pub command: &'a [OsString],
    pub limit: Duration,
    /// Asks about a gated call that is allowed.
    pub confirm: &'a dyn Fn(&Tool, &Value) -> bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Routed {
    /// The last round that made a call, or else the first.
    #[serde(flatten)]
    pub outcome: Round,
    pub rounds: Vec<Round>,
}

struct Router<'a> {
    workspace: &'a Workspace,
    catalog: &'a Catalog,
    directory: &'a Directory,
    model: Option<LanguageModel<'a>>,
    request: Request<'a>,
    /// The request and the results so far, as a language model reads them.
    story: String,
    connection: Option<(mcp::Client, Vec<Value>)>,
}

pub fn route(workspace: &Workspace, request: Request<'_>) -> Result<Routed> {
    let Workspace { folders, settings, .. } = workspace;
    let directory = &discover::read_directory(folders)?;
    let catalog = &catalog::load(folders, &settings.aliases)?;
    // A name that matched nothing would deny nothing.
    let resolved = |written: &String| match written.strip_suffix("/*") {
        _ if written == "*" => Ok(written.clone()),
        Some(server) => Ok(format!("{}/*", catalog.find_server(server)?)),
        None => Ok(catalog.find(written)?.id.to_string()),
    };
    let [allow, deny] = [request.policy.allow, request.policy.deny]
        .map(|patterns| patterns.iter().map(resolved).collect::<Result<Vec<_>>>());
    let request = Request {
        server: request.server.map(|server| catalog.find_server(server)).transpose()?,
        policy: Policy { allow: &allow?, deny: &deny?, ..request.policy },
        ..request
    };
    let model = Configured::new(folders, &settings.judge).language_model();
    let story = request.query.request.clone();
    let mut router =
        Router { workspace, catalog, directory, model, request, story, connection: None };
    let mut rounds: Vec<Round> = Vec::new();
    while rounds.last().is_none_or(|last| last.status == Status::Executed) {
        let mut round = Round::default();
        let played = router.play(&mut round, &rounds);
        if let Err(fault) = &played {
            round.enter(Stage::Execute, Status::Failed, fault.to_string());
        }
        router.record(&round, rounds.len() + 1);
        // The results of calls that were made must reach the caller, whatever follows them.
        played.or_else(|fault| if rounds.is_empty() { Err(fault) } else { Ok(()) })?;
        rounds.push(round);
    }
    let last_call =
        rounds.iter().rfind(|round| matches!(round.status, Status::Executed | Status::Failed));
    Ok(Routed { outcome: last_call.unwrap_or(&rounds[0]).clone(), rounds })
}

impl<'a> Router<'a> {
    fn play(&mut self, round: &mut Round, earlier: &[Round]) -> Result<()> {
        if earlier.len() == MOST_ROUNDS {
            round.enter(
                Stage::Need,
                Status::Skipped,
                format!("stopped after {MOST_ROUNDS} rounds"),
            );
            return Ok(());
        }
        let given = self.request.arguments.get(earlier.len());
        let Some(tool) = decide::select(round, given, |rejected| self.choices(rejected))? else {
            return Ok(());
        };
        let confidence = round.selected_tool.as_ref().map_or(0.0, |selected| selected.confidence);
        let (status, reason) = self.request.policy.gate(tool, confidence);
        round.enter(Stage::Gate, status, reason);
        if status != Status::Approved || self.request.execution.is_none() {
            return Ok(());
        }
        let written = match (given, &self.model) {
            (None, Some(model)) => model.arguments(&self.story, tool)?,
            _ => given.cloned(),
        };
        let written = written.unwrap_or(json!({}));
        round.arguments = Some(written.clone());
        let is_same = |other: &Round| {
            other.arguments == round.arguments
                && other.selected_tool.as_ref().is_some_and(|selected| selected.tool == tool.id)
        };
        match arguments::breach(tool.schema(), &written) {
            Some(breach) => {
                round.enter(Stage::Execute, Status::Pending, format!("{breach}; give --arguments"))
            }
            None if earlier.iter().any(is_same) => {
                round.enter(Stage::Execute, Status::Skipped, "this very call has been made")
            }
            None => self.execute(round, tool, &written)?,
        }
        Ok(())
    }

    /// The candidates, best first.
    fn choices(&self, rejected: &[&str]) -> Result<Vec<Choice<'a>>> {
        let Request { query, server, .. } = &self.request;
        let vectors = discover::vectors(&self.workspace.folders, self.directory, query);
        let matches = self.directory.matches(query, &vectors, false, |entry| {
            entry.kind == EntryKind::Tool
                && !rejected.contains(&&*entry.id)
                && server.is_none_or(|server| server == entry.server)
        });
        // Without a model, a tool that has been called has had its turn. It stays in the ranking
        // until here, so that its rivals do not look surer for its absence.
        let is_open = |tool: &&Tool| {
            !tool.is_internal()
                && (self.model.is_some() || !query.recent_tools.contains(&tool.id.0))
        };
        let choice = |found: Match<'a>| {
            Some(Choice {
                tool: self.catalog.get(&found.entry.id).filter(is_open)?,
                confidence: found.alone.into(),
                found,
            })
        };
        let mut choices: Vec<Choice<'a>> =
            matches.into_iter().filter_map(choice).take(SHORTLIST).collect();
        choices.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        let Some(model) = &self.model else { return Ok(choices) };
        let tools: Vec<Tool> = choices.iter().map(|choice| choice.tool.clone()).collect();
        let mut ranking = Ranking {
            tools: (0..tools.len()).map(|index| (index, 0.0)).collect(),
            ..Ranking::default()
        };
        match model.rerank(&self.story, &tools, &mut ranking) {
            Ok(true) => {
                let Some(chosen) = ranking.best() else { return Ok(Vec::new()) };
                choices[..=chosen].rotate_right(1);
                let confidence = f64::from(ranking.confidence);
                choices
                    .iter_mut()
                    .for_each(|other| other.confidence = other.confidence.min(1.0 - confidence));
                choices[0].confidence = confidence;
                choices[0].found.triggers.push("chosen by the language model".into());
            }
            Ok(false) => {
                warn!("the language model gave no usable answer; the built-in judge stood in")
            }
            Err(fault) => warn!("{fault}; the built-in judge stood in. {}", fault.hint()),
        }
        Ok(choices)
    }

    fn execute(&mut self, round: &mut Round, tool: &Tool, arguments: &Value) -> Result<()> {
        let Some(Execution { command, limit, confirm }) = self.request.execution else {
            return Ok(());
        };
        if dry_run::withholds("call", &tool.id, arguments.to_string()) {
            return Ok(());
        }
        let (client, listed) = match &mut self.connection {
            Some(connection) => connection,
            none => none.insert(mcp::Client::connect(
                mcp::Stdio::start(toolhone_net::command(command))?,
                &tool.server,
                limit,
            )?),
        };
        // The server may be another than the catalog's, or have changed since.
        let live = listed.iter().find(|live| live["name"] == *tool.name).and_then(Value::as_object);
        let Some(live) =
            live.map(|definition| Tool { definition: definition.clone(), ..tool.clone() })
        else {
            round.enter(
                Stage::Execute,
                Status::Failed,
                "the server does not list this tool; name its own with --server",
            );
            return Ok(());
        };
        // A guess from its words is enough to promote a tool, but not to call it.
        let objection = match live.is_said_to_be_gated() {
            Some(false) if live.is_read_only() || self.workspace.may_ungate(&tool.id)? => None,
            Some(false) => Some(
                "only the manifest says that it only reads, so it waits for --allow or `toolhone allow`",
            ),
            Some(true) => Some("the server now says that it can write, so it waits for --allow"),
            None => Some(
                "neither its server nor the manifest says that it only reads, so it waits for --allow",
            ),
        };
        if let Some(objection) = objection.filter(|_| !self.request.policy.allows(tool)) {
            round.enter(Stage::Execute, Status::Pending, objection);
            return Ok(());
        }
        if (objection.is_some() || tool.is_gated()) && !confirm(tool, arguments) {
            round.enter(Stage::Execute, Status::UserDenied, "the user said no");
            return Ok(());
        }
        let started = Instant::now();
        let result = client
            .call(&tool.name, arguments)
            .unwrap_or_else(|fault| mcp::text_result(&fault.to_string(), true));
        let said = mcp::text_of(&result);
        let failure = (result["isError"] == true || result["resultType"] == "input_required")
            .then(|| error_kind(&said));
        match failure {
            Some(kind) => round.enter(
                Stage::Execute,
                Status::Failed,
                format!("the call failed: {}", kind.in_words()),
            ),
            None => round.enter(Stage::Execute, Status::Executed, "the call succeeded"),
        }
        let call = relayed_call(&tool.server, &tool.name, &arguments.to_string(), failure);
        let duration_ms = Some(started.elapsed().as_millis() as u64);
        self.journal([Happening::Call(RelayedCall { duration_ms, ..call })]);
        self.story += &format!(
            "\n\n{} was called with {arguments}, and returned: {}",
            tool.id,
            text::clip(&said, RESULT_HEAD)
        );
        self.request.query.recent_tools.push(tool.id.to_string());
        (self.request.query.recent_output, round.result) = (said, Some(result));
        Ok(())
    }

    fn record(&self, round: &Round, number: usize) {
        self.journal(round.trail.iter().map(|step| {
            let mut fields = serde_json::Map::from_iter([
                ("query".into(), text::digest(&self.request.query.request).into()),
                ("round".into(), number.into()),
            ]);
            fields.extend(json!(step).as_object().cloned().unwrap_or_default());
            Happening::Route(fields)
        }));
    }

    fn journal(&self, happened: impl IntoIterator<Item = Happening>) {
        journal::note(&self.workspace.folders, self.request.session, happened);
    }
}
