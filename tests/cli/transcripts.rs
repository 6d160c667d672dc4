//! Invented sessions of Claude Code and Codex, written where the clients keep theirs.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use crate::world::{World, files_under, list};

/// One session. Each begins an hour after the last, and its rows are a second apart.
pub struct Session {
    pub id: String,
    path: PathBuf,
    project: PathBuf,
    time: DateTime<Utc>,
    rows: usize,
}

impl World {
    pub fn project(&self) -> PathBuf {
        let project = self.home().join("shop");
        fs::create_dir_all(project.join(".git")).unwrap();
        project
    }

    /// Writes a file in the home folder, as if long before any session.
    pub fn install(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        self.write(&format!("../home/{name}"), content);
        let path = self.home().join(name);
        let long_ago = self.now.get() - TimeDelta::days(100);
        fs::File::options().write(true).open(&path).unwrap().set_modified(long_ago.into()).unwrap();
        path
    }

    pub fn install_skill(&self, folder: &str, name: &str, more: &str) -> PathBuf {
        let source =
            format!("---\nname: {name}\ndescription: Does the {name} job.\n{more}---\nSteps.\n");
        self.install(&format!("{folder}/{name}/SKILL.md"), source)
    }

    fn session(&self, folder: &str) -> Session {
        let logs = files_under(&self.home()).into_keys();
        let number = logs.filter(|path| path.to_string_lossy().contains("invented-")).count();
        let id = format!("invented-session-{number:04}");
        let time = self.now.get() - TimeDelta::days(5) + TimeDelta::hours(number as i64);
        let path = self.home().join(format!("{folder}/{id}.jsonl"));
        Session { id, path, project: self.project(), time, rows: 0 }
    }

    pub fn claude(&self) -> Claude {
        Claude(self.session(".claude/projects/shop"))
    }

    pub fn codex(&self, source: Value) -> Codex {
        let session = self.session(".codex/sessions");
        let meta = json!({"id": session.id, "cwd": session.project, "source": source});
        Codex(session).row("session_meta", meta)
    }

    /// The result of a night in the personal workspace.
    pub fn personal_night(&self) -> Value {
        self.json(&["-g", "run"])
    }
}

impl Session {
    fn fresh_id(&self) -> String {
        format!("{}-{}", self.id, self.rows)
    }

    fn append(&mut self, mut row: Value) {
        (self.rows, self.time) = (self.rows + 1, self.time + TimeDelta::seconds(1));
        row["timestamp"] = self.time.to_rfc3339().into();
        fs::create_dir_all(self.path.parent().unwrap()).unwrap();
        let mut file = fs::File::options().create(true).append(true).open(&self.path).unwrap();
        writeln!(file, "{row}").unwrap();
    }
}

pub struct Claude(pub Session);

impl Claude {
    pub fn row(mut self, kind: &str, mut row: Value) -> Self {
        let Session { id, project, .. } = &self.0;
        let common = json!({"type": kind, "uuid": self.0.fresh_id(), "parentUuid": null, "sessionId": id, "cwd": project, "version": "2.1.200"});
        row.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
        self.0.append(row);
        self
    }

    pub fn attach(self, attachment: Value) -> Self {
        self.row("attachment", json!({"attachment": attachment}))
    }

    pub fn skills(self, names: &[&str]) -> Self {
        self.attach(json!({"type": "skill_listing", "content": listing(names)}))
    }

    pub fn agents(self, names: &[&str]) -> Self {
        let lines: Vec<String> =
            names.iter().map(|name| listing(&[name]) + " (Tools: Read)").collect();
        self.attach(
            json!({"type": "agent_listing_delta", "addedTypes": names, "addedLines": lines}),
        )
    }

    pub fn deferred(self, names: &[&str]) -> Self {
        self.attach(json!({"type": "deferred_tools_delta", "addedNames": names}))
    }

    pub fn says(self, words: &str) -> Self {
        self.row("user", json!({"message": {"content": words}}))
    }

    /// A command that the client expands to this body.
    pub fn types(self, command: &str, body: &str) -> Self {
        let tags = format!(
            "<command-message>{command}</command-message>\n<command-name>/{command}</command-name>"
        );
        self.says(&tags).row("user", json!({"isMeta": true, "message": {"content": body}}))
    }

    pub fn gets(self, tool: &str, input: Value, result: &str, is_error: bool) -> Self {
        let id = self.0.fresh_id();
        let call = json!({"type": "tool_use", "id": id, "name": tool, "input": input});
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": result, "is_error": is_error});
        let called = self.row("assistant", json!({"message": {"id": id, "content": [call]}}));
        called.row("user", json!({"message": {"content": [result]}}))
    }

    pub fn calls(self, tool: &str, input: Value) -> Self {
        self.gets(tool, input, "ok", false)
    }

    pub fn loads(self, skill: &str) -> Self {
        self.calls("Skill", json!({"skill": skill}))
    }

    pub fn runs(self, command: &str) -> Self {
        self.calls("Bash", json!({"command": command}))
    }

    pub fn fails(self, command: &str, error: &str) -> Self {
        self.gets("Bash", json!({"command": command}), error, true)
    }

    pub fn ends(self) -> Self {
        let reply =
            json!({"content": [{"type": "text", "text": "Done."}], "stop_reason": "end_turn"});
        self.row("assistant", json!({"message": reply}))
    }

    /// Does a job by hand, and ends the turn.
    pub fn works(self) -> Self {
        self.calls("Edit", json!({"file_path": "cart.rs"})).ends()
    }
}

pub fn listing(names: &[&str]) -> String {
    let lines: Vec<String> =
        names.iter().map(|name| format!("- {name}: Does the {name} job.")).collect();
    lines.join("\n")
}

pub struct Codex(pub Session);

impl Codex {
    pub fn row(mut self, kind: &str, payload: Value) -> Self {
        self.0.append(json!({"type": kind, "payload": payload}));
        self
    }

    pub fn hears(self, role: &str, text: &str) -> Self {
        let content = json!([{"type": "input_text", "text": text}]);
        self.row("response_item", json!({"type": "message", "role": role, "content": content}))
    }

    pub fn says(self, words: &str) -> Self {
        self.row("event_msg", json!({"type": "user_message", "message": words}))
    }

    pub fn runs(self, command: &str) -> Self {
        let (id, arguments) = (self.0.fresh_id(), json!({"cmd": command}).to_string());
        let call = json!({"type": "function_call", "name": "exec_command", "call_id": id, "arguments": arguments});
        let output = json!({"type": "function_call_output", "call_id": id, "output": "ok"});
        self.row("response_item", call)
            .row("response_item", output)
            .row("event_msg", json!({"type": "task_complete"}))
    }

    /// A script that calls a server's tool.
    pub fn scripts(self, server: &str, tool: &str) -> Self {
        let id = self.0.fresh_id();
        let script = json!({"type": "custom_tool_call", "name": "exec", "call_id": id, "input": "await go()"});
        let invocation = json!({"server": server, "tool": tool, "arguments": {}});
        let end = json!({"type": "mcp_tool_call_end", "call_id": format!("inner-{id}"), "invocation": invocation, "result": {"Ok": {}}});
        self.row("response_item", script).row("event_msg", end)
    }
}

/// Some fields of each item, as one line.
pub fn lines(items: &Value, fields: &[&str]) -> Vec<String> {
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let line =
        |item: &Value| fields.iter().map(|field| cell(&item[field])).collect::<Vec<_>>().join(" ");
    list(items).iter().map(line).collect()
}
