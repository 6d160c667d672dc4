//! The user's own Claude Code or Codex as the language model. It runs in an empty folder, with its
//! tools, hooks, plugins and servers off, and saves no transcript. `bench/clients.py` checks that.

use std::io;
use std::time::Duration;
use std::{fs, iter};

use itertools::Itertools;
use serde_json::{Value, json};
use tempfile::TempDir;
use toolhone_base::settings::HeadlessClient;
use toolhone_core::json::Lenient;
use toolhone_core::text;

use crate::process;

/// Codex's catalog of models has each one's instructions.
const LONGEST_OUTPUT: u64 = 32 << 20;
const INSTRUCTIONS: &str = "instructions.md";
const MODELS: &str = "models.json";

const CLAUDE_CODE: [&str; 8] = [
    "--print",
    "--safe-mode",
    "--tools=",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
    r#"--settings={"disableAllHooks":true}"#,
    "--system-prompt-file",
];

const CODEX_FEATURES: &str = "hooks plugins apps shell_tool unified_exec shell_snapshot code_mode code_mode_only \
    multi_agent multi_agent_v2 view_image image_generation goals sleep_tool memories tool_suggest browser_use \
    computer_use standalone_web_search request_permissions_tool";
const CODEX_SETTINGS: [&str; 7] = [
    "web_search=disabled",
    "tools.update_plan.enabled=false",
    "tools.experimental_request_user_input.enabled=false",
    "skills.include_instructions=false",
    "project_doc_max_bytes=0",
    "notify=[]",
    "history.persistence=none",
];

pub struct Headless {
    folder: TempDir,
    /// The program, with its arguments.
    words: Vec<String>,
    limit: Duration,
}

pub fn program(client: HeadlessClient) -> &'static str {
    match client {
        HeadlessClient::ClaudeCode => "claude",
        HeadlessClient::Codex => "codex",
    }
}

impl Headless {
    /// With no `model`, the client takes the user's usual one.
    pub fn new(
        client: HeadlessClient,
        model: Option<&str>,
        limit: Duration,
    ) -> io::Result<Headless> {
        let mut headless =
            Headless { folder: TempDir::new()?, words: vec![program(client).into()], limit };
        let arguments = match client {
            HeadlessClient::ClaudeCode => CLAUDE_CODE
                .map(String::from)
                .into_iter()
                .chain([headless.path(INSTRUCTIONS)])
                .collect(),
            HeadlessClient::Codex => headless.arguments_of_codex()?,
        };
        headless
            .words
            .extend(arguments.into_iter().chain(model.map(|model| format!("--model={model}"))));
        Ok(headless)
    }

    /// `data` is JSON. A client would read `@file` and `$skill` in it as orders to attach those.
    pub fn answer(&self, instructions: &str, data: &str) -> io::Result<String> {
        fs::write(self.path(INSTRUCTIONS), instructions)?;
        self.run(&[], &data.replace('@', r"\u0040").replace('$', r"\u0024"))
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).to_string_lossy().into()
    }

    fn run(&self, arguments: &[&str], input: &str) -> io::Result<String> {
        let mut command = toolhone_net::command(&self.words);
        command.args(arguments).current_dir(self.folder.path());
        process::answer(command, input, self.limit, LONGEST_OUTPUT)
    }

    /// Codex has no one switch. Its tools come from features, from servers, and from what its catalog
    /// says of the model; and it refuses a setting that it does not know.
    fn arguments_of_codex(&self) -> io::Result<Vec<String>> {
        let known = self.run(&["features", "list"], "")?;
        let features = known.lines().filter_map(|line| line.split(' ').next());
        let features = features.filter(|name| text::listed(CODEX_FEATURES, name));
        let features = features.map(|name| format!("--config=features.{name}=false")).collect_vec();

        let list = ["mcp", "list", "--json"].into_iter().chain(features.iter().map(String::as_str));
        let servers: Value = serde_json::from_str(&self.run(&list.collect_vec(), "")?)?;
        let servers = servers
            .list()
            .iter()
            .map(|server| format!("{}={{enabled=false}}", server["name"]))
            .join(",");

        let mut catalog: Value = serde_json::from_str(&self.run(&["debug", "models"], "")?)?;
        let no_tools = json!({
            "shell_type": "disabled",
            "apply_patch_tool_type": null,
            "tool_mode": null,
            "multi_agent_version": null,
            "supports_search_tool": false,
            "experimental_supported_tools": [],
        });
        for model in
            catalog["models"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut)
        {
            model.extend(no_tools.fields().map(|(name, value)| (name.to_owned(), value.clone())));
        }
        fs::write(self.path(MODELS), catalog.to_string())?;

        let settings = CODEX_SETTINGS.map(String::from).into_iter().chain([
            format!("mcp_servers={{{servers}}}"),
            format!("model_catalog_json={}", json!(self.path(MODELS))),
            format!("model_instructions_file={}", json!(self.path(INSTRUCTIONS))),
        ]);
        let run = ["--ephemeral", "--skip-git-repo-check", "--sandbox=read-only"].map(String::from);
        Ok(iter::once("exec".into())
            .chain(run)
            .chain(features)
            .chain(settings.map(|it| format!("--config={it}")))
            .collect())
    }
}
