//! What a client adds to a conversation: listings, expanded commands, instructions and hooks' words.
//! Of a body, an instructions file or a hook's text, only the size and the names asked for are kept.

use itertools::Itertools;
use toolhone_base::{EntryKind, Outcome, key};
use toolhone_core::event::Offer;
use toolhone_core::text::orders::{Force, Mention, Noun, Occasion, Order, orders};
use toolhone_core::text::{self, shell};
use toolhone_core::{Ask, Asker, ToolName, Via, pattern};

use super::{Invocation, LONGEST_DEFINITION, Remarked, Transcript};
use crate::call::Arguments;
use crate::cause::{self, Refusal};
use crate::listing::{self, Entry};

const READING_PROGRAMS: &str = "cat sed head tail nl bat less more awk type get-content";
const INTERPRETERS: &str = "bash bun deno node npx pwsh python python3 ruby sh tsx uv zsh";
/// Bytes of a name that are kept.
const LONGEST_NAME: usize = 200;

fn hook_said(outcome: Outcome, program: &str, message: String) -> Remarked {
    Remarked::Hook { outcome, program: program.into(), message, paid_for: String::new() }
}

fn named(kind: EntryKind, name: &str) -> ToolName {
    let name = text::redact_within(name.trim().trim_start_matches('/'), LONGEST_NAME);
    ToolName::on_server(kind.into_str(), &name)
}

/// The skills whose scripts a command runs.
fn owners_of_scripts(command: &str) -> impl Iterator<Item = String> {
    let script = pattern!(r"[/\\]skills[/\\]([A-Za-z0-9_.-]+)[/\\]scripts[/\\]");
    let stages = script.is_match(command).then(|| shell::pipelines(command));
    stages.into_iter().flatten().flatten().filter_map(|stage| {
        let run = if text::listed(INTERPRETERS, stage.program()) { stage.words.len() } else { 1 };
        Some(stage.words.iter().take(run).find_map(|word| script.captures(word))?[1].to_owned())
    })
}

impl Transcript {
    /// A skill or a sub-agent in a listing.
    pub fn list(&mut self, kind: EntryKind, entry: &Entry<'_>) {
        self.aliases.extend(entry.alias.map(|alias| (alias.to_owned(), entry.name.to_owned())));
        let description = || text::redact_within(entry.description, LONGEST_DEFINITION).into();
        let texts = || (description(), entry.whole.into());
        self.offer_at_a_cost(named(kind, entry.name), Offer::Listed, texts);
    }

    pub fn withdraw(&mut self, kind: EntryKind, name: &str) {
        self.offer(named(kind, name), Offer::Withdrawn);
    }

    /// What a server tells the model about itself. `name` is as the user's settings have it.
    pub fn server_instructions(&mut self, name: &str, instructions: &str) {
        let server = pattern!(r"[^A-Za-z0-9_-]").replace_all(name, "_");
        let texts = || (text::redact(name).into(), instructions.into());
        self.offer_at_a_cost(ToolName::on_server(&server, ""), Offer::Listed, texts);
    }

    /// What a hook added as the session began.
    pub fn opening_context(&mut self, context: &str) {
        let is_opening = self.replies.is_empty() && self.calls.is_empty() && !context.is_empty();
        let id = key(&[b"hook", self.place.origin.session.as_bytes(), context.as_bytes()]);
        let (outcome, (program, message)) = (Outcome::Success, Default::default());
        let hook = || Remarked::Hook { outcome, program, message, paid_for: context.into() };
        if is_opening {
            self.remark(id, ToolName::in_client("SessionStart"), hook);
        }
    }

    /// A hook whose own command failed. One row stands for all such failures in the session.
    pub fn hook_failed(&mut self, event: &str, command: &str, error: &str) {
        let message = cause::of_output(error);
        let id = key(&[b"broken hook", self.place.origin.session.as_bytes(), message.as_bytes()]);
        if !message.is_empty() && !cause::is_finding(&message) {
            let hook = || hook_said(Outcome::Failure, cause::program_in(command), message);
            self.remark(id, ToolName::in_client(event), hook);
        }
    }

    /// Notes it if a call's result shows that a hook turned the call away.
    pub fn note_refusal(&mut self, handle: u64, result: &str) {
        let Some(refusal) = Refusal::marked(result).or_else(|| Refusal::unmarked(result)) else {
            return;
        };
        self.refused.insert(handle);
        if refusal.is_crash() {
            return self.hook_failed("PreToolUse", refusal.hook, refusal.reason);
        }
        let call = self.call_by(handle);
        let (id, name) =
            call.map_or((handle, ToolName::default()), |call| (call.id, call.name.clone()));
        let id = key(&[b"refusal", &id.to_le_bytes()]);
        self.remark(id, name, || hook_said(Outcome::Denied, refusal.hook, refusal.message()));
        // Whatever a refusal names is the way on, even among alternatives.
        let served = pattern!(r"mcp__[A-Za-z0-9_-]+").find_iter(refusal.reason).map(|name| {
            Mention { name: name.as_str().into(), noun: Some(Noun::Tool), is_certain: true }
        });
        let ordered =
            orders(refusal.reason, Mention::opening).into_iter().map(|order| order.target);
        for mention in served.chain(ordered) {
            let (force, occasion) = (Force::Ordered, Occasion::Now);
            let order = Order { target: mention, force, occasion, is_late: false };
            self.ask(id, &Ask::new(Asker::Hook, refusal.hook, order));
        }
    }

    fn call_by(&self, handle: u64) -> Option<&Invocation> {
        self.calls.iter().rfind(|call| call.handle == handle)
    }

    /// Whether the call with this handle runs a shell command.
    pub fn is_shell_call(&self, handle: u64) -> bool {
        self.call_by(handle).is_some_and(|call| !call.arguments.command.is_empty())
    }

    /// The skill that the call with this handle loads.
    pub fn skill_of_call(&self, handle: u64) -> Option<String> {
        Some(self.call_by(handle)?.arguments.target.clone())
    }

    /// The text that a command or a skill expands to. `within` is an id of the record that has it.
    pub fn body(&mut self, within: u64, command: &str, body: &str) {
        // What follows is the caller's own words.
        let body = body.split("\nARGUMENTS:").next().unwrap_or(body);
        for order in orders(body, Mention::opening) {
            let occasion = match order.occasion.clone() {
                Occasion::When(_) => continue,
                step @ Occasion::Before(_) => step,
                _ => Occasion::Now,
            };
            let from = named(EntryKind::Skill, command).tool;
            self.ask(within, &Ask::new(Asker::Command, &from, Order { occasion, ..order }));
        }
    }

    /// An instructions file, such as `CLAUDE.md`, as the model was given it.
    pub fn instructions(&mut self, path: &str, content: &str) {
        let within = key(&[self.place.origin.session.as_bytes(), path.as_bytes()]);
        Ask::of_instructions(path, content).for_each(|ask| self.ask(within, &ask));
        listing::skills_in(path).for_each(|imported| self.at_work(EntryKind::Skill, &imported));
    }

    fn ask(&mut self, within: u64, ask: &Ask) {
        let detail = serde_json::to_string(ask).unwrap_or_default();
        let id = key(&[b"ask", &within.to_le_bytes(), detail.as_bytes()]);
        if text::redact(&ask.mention.name) == ask.mention.name {
            self.remark(id, ToolName::default(), || Remarked::Ask(detail));
        }
    }

    /// A request that is a skill's or a command's name, which the client has expanded to `body`.
    pub fn typed_command(&mut self, id: u64, request: &str, name: &str, body: &str) {
        self.request(id, request);
        self.used(id, EntryKind::Skill, name, Via::Typed);
        self.body(id, name, body);
    }

    /// An agent that the person chose to lead the session.
    pub fn led_by(&mut self, agent: &str) {
        let session = key(&[self.place.origin.session.as_bytes()]);
        self.used(session, EntryKind::Agent, agent, Via::Entered);
    }

    /// Something that the log shows at work, and not what began that. Once a session is enough.
    pub fn at_work(&mut self, kind: EntryKind, name: &str) {
        let session = key(&[b"at work", self.place.origin.session.as_bytes()]);
        self.used(session, kind, name, Via::Handled);
    }

    /// A path may not show whose `SKILL.md` a command printed, but the front matter does.
    pub fn note_printed(&mut self, handle: u64, output: &str) {
        if self.call_by(handle).is_some_and(|call| call.arguments.command.contains("SKILL.md")) {
            for found in pattern!(r#"(?m)^name: *["']?([^"'\r\n]+)"#).captures_iter(output) {
                self.at_work(EntryKind::Skill, &found[1]);
            }
        }
    }

    /// A use that is no call. `within` is an id of the record that shows it.
    pub fn used(&mut self, within: u64, kind: EntryKind, name: &str, via: Via) {
        let name = named(kind, self.aliases.get(name).map_or(name, String::as_str));
        let id =
            key(&[b"use", &within.to_le_bytes(), name.server.as_bytes(), name.tool.as_bytes()]);
        if !name.tool.is_empty() {
            self.remark(id, name, || Remarked::Use(via));
        }
    }

    /// What a call to one of the client's own tools does with skills, sub-agents and servers.
    pub(super) fn note_uses(&mut self, call: u64, arguments: &mut Arguments) {
        if let Some(listed) = self.aliases.get(&arguments.target) {
            arguments.target = listed.clone();
        }
        let (read, command) = (&arguments.read_path, &arguments.command);
        let mut uses: Vec<(EntryKind, String, Via)> = Vec::new();
        uses.extend(listing::skill_at(read).map(|name| (EntryKind::Skill, name, Via::Read)));
        if command.contains("SKILL.md") {
            let stages = shell::pipelines(command).into_iter().flatten().filter(|stage| {
                text::listed(READING_PROGRAMS, &stage.program().to_lowercase())
                    && !stage.writes_file
                    && !stage.words.iter().any(|word| word.starts_with("-i"))
            });
            let mut read = stages.flat_map(|stage| stage.words).join(" ");
            if let Some(folder) =
                pattern!(r#"^cd +["']?([^\s"';&]+?)/?["']? *(?:&&|;)"#).captures(command)
            {
                read = read.replace(" SKILL.md", &format!(" {}/SKILL.md", &folder[1]));
            }
            uses.extend(listing::skills_in(&read).map(|name| (EntryKind::Skill, name, Via::Read)));
        }
        uses.extend(owners_of_scripts(command).map(|name| (EntryKind::Skill, name, Via::Handled)));
        let handled = std::mem::take(&mut arguments.skills_named);
        uses.extend(handled.into_iter().map(|name| (EntryKind::Skill, name, Via::Handled)));
        let definition = pattern!(r"[/\\](agents|commands)[/\\](?:.*[/\\])?([A-Za-z0-9_-]+)\.md$");
        uses.extend(definition.captures(read).map(|found| {
            let kind = if &found[1] == "agents" { EntryKind::Agent } else { EntryKind::Skill };
            (kind, found[2].to_owned(), Via::Handled)
        }));
        let server = Some(&arguments.resource_server).filter(|server| !server.is_empty());
        uses.extend(server.map(|server| (EntryKind::Server, server.clone(), Via::Read)));
        let delegated = orders(&std::mem::take(&mut arguments.brief), Mention::opening);
        uses.extend(
            delegated.into_iter().map(|it| (EntryKind::Skill, it.target.name, Via::Delegated)),
        );
        uses.into_iter().for_each(|(kind, name, via)| self.used(call, kind, &name, via));
    }
}
