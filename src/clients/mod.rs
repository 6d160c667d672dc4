//! Agent clients: where each keeps its settings and transcripts, and how it names tools.

mod connect;
pub mod cron;
mod edit;
pub mod hook;
pub mod install;
pub mod launch;
mod plugins;
mod project;
pub mod rules;
pub mod servers;
pub mod setup;
pub mod skills;
pub mod trust;
mod undo;

use std::env;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::{Code, Error, Result};
use crate::model::named_enum;
use crate::text;
use crate::workspace::files;

named_enum! {
    Client {
        ClaudeCode = "claude-code",
        Codex = "codex",
        Gemini = "gemini-cli",
        ClaudeDesktop = "claude-desktop",
        Cursor = "cursor",
        VsCode = "vscode",
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn home() -> PathBuf {
    env::home_dir().unwrap_or_default()
}

/// Where desktop programs keep their settings.
fn application_data() -> PathBuf {
    if cfg!(target_os = "macos") {
        return home().join("Library/Application Support");
    }
    variable(if cfg!(windows) { "APPDATA" } else { "XDG_CONFIG_HOME" })
        .unwrap_or_else(|| home().join(".config"))
}

impl Client {
    pub const ALL: [Client; 6] = [
        Client::ClaudeCode,
        Client::Codex,
        Client::Gemini,
        Client::ClaudeDesktop,
        Client::Cursor,
        Client::VsCode,
    ];
    /// These also have transcripts that toolhone reads.
    pub const WITH_HOOKS: [Client; 3] = [Client::ClaudeCode, Client::Codex, Client::Gemini];

    /// The user's folder of its settings.
    pub fn folder(self) -> PathBuf {
        match self {
            Client::ClaudeCode => {
                variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home().join(".claude"))
            }
            Client::Codex => variable("CODEX_HOME").unwrap_or_else(|| home().join(".codex")),
            Client::Gemini => variable("GEMINI_CLI_HOME").unwrap_or_else(home).join(".gemini"),
            Client::ClaudeDesktop => application_data().join("Claude"),
            Client::Cursor => home().join(".cursor"),
            Client::VsCode => application_data().join("Code/User"),
        }
    }

    /// Its folder within a project.
    fn folder_in(self, project: &Path) -> PathBuf {
        project.join(match self {
            Client::ClaudeCode | Client::ClaudeDesktop => ".claude",
            Client::Codex => ".codex",
            Client::Gemini => ".gemini",
            Client::Cursor => ".cursor",
            Client::VsCode => ".vscode",
        })
    }

    pub fn is_present(self) -> bool {
        self.folder().is_dir() || self.servers_file(None).is_some_and(|file| file.is_file())
    }

    pub fn transcripts(self) -> Vec<PathBuf> {
        let names: &[&str] = match self {
            Client::ClaudeCode => &["projects"],
            Client::Codex => &["sessions", "archived_sessions"],
            Client::Gemini => &["tmp"],
            _ => &[],
        };
        names.iter().map(|name| self.folder().join(name)).collect()
    }

    /// Those that exist, by the real paths under which their logs are found.
    pub fn real_transcripts(self) -> Vec<PathBuf> {
        self.transcripts().iter().filter_map(|folder| folder.canonicalize().ok()).collect()
    }

    /// Whether a file, by its path from the folder of transcripts, is one and no note, result or index.
    pub fn is_transcript(self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_in = |folder: &str| path.iter().any(|part| part == folder);
        match self {
            Client::Gemini => is_in("chats") && name.contains(".json"),
            Client::Codex => name.contains(".json"),
            _ => name.contains(".jsonl") && name != "journal.jsonl" && !is_in("tool-results"),
        }
    }

    /// As its makers write it.
    pub fn title(self) -> &'static str {
        match self {
            Client::ClaudeCode => "Claude Code",
            Client::Codex => "Codex",
            Client::Gemini => "Gemini CLI",
            Client::ClaudeDesktop => "Claude Desktop",
            Client::Cursor => "Cursor",
            Client::VsCode => "VS Code",
        }
    }

    /// The name of the files of instructions that it gives its model.
    pub fn instructions_name(self) -> &'static str {
        match self {
            Client::ClaudeCode => "CLAUDE.md",
            Client::Gemini => "GEMINI.md",
            _ => "AGENTS.md",
        }
    }

    /// The file with the user's MCP servers, or with a project's.
    fn servers_file(self, project: Option<&Path>) -> Option<PathBuf> {
        let folder = project.map_or_else(|| self.folder(), |project| self.folder_in(project));
        Some(match (self, project) {
            (Client::ClaudeCode, None) => {
                variable("CLAUDE_CONFIG_DIR").unwrap_or_else(home).join(".claude.json")
            }
            (Client::ClaudeCode, Some(project)) => project.join(".mcp.json"),
            (Client::Codex, _) => folder.join("config.toml"),
            (Client::Gemini, _) => folder.join("settings.json"),
            (Client::ClaudeDesktop, None) => folder.join("claude_desktop_config.json"),
            (Client::ClaudeDesktop, Some(_)) => return None,
            (Client::Cursor | Client::VsCode, _) => folder.join("mcp.json"),
        })
    }

    /// The file for the user's hooks, or for a project's.
    pub fn hooks_file(self, project: Option<&Path>) -> PathBuf {
        let folder = project.map_or_else(|| self.folder(), |project| self.folder_in(project));
        folder.join(match (self, project) {
            (Client::Codex, _) => "hooks.json",
            // The command holds this machine's paths, so it stays out of the shared file.
            (Client::ClaudeCode, Some(_)) => "settings.local.json",
            _ => "settings.json",
        })
    }

    /// The name that its model sees, unless it leaves the tool out.
    pub fn tool_name(self, server: &str, tool: &str) -> Option<String> {
        let spelt = |name: String, kept: &str| {
            name.replace(|c: char| !c.is_ascii_alphanumeric() && !kept.contains(c), "_")
        };
        match self {
            Client::Gemini => {
                let server = server.strip_prefix("mcp_").unwrap_or(server);
                let name = spelt(format!("mcp_{server}_{tool}"), "-.:");
                Some(if name.len() > 63 {
                    format!("{}...{}", &name[..30], &name[name.len() - 30..])
                } else {
                    name
                })
            }
            _ => Some(spelt(
                format!("mcp__{server}__{tool}"),
                if self == Client::Codex { "" } else { "-" },
            ))
            .filter(|name| name.len() <= 128),
        }
    }
}

/// A folder, and those above it as far as its repository's root: where a project's settings may be.
pub fn project_folders(here: &Path) -> Vec<&Path> {
    let depth = here.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    here.ancestors().take(depth + 1).collect()
}

/// A settings file in JSON, JSON with comments, or TOML. One that is absent or empty is null.
pub fn read_settings(path: &Path) -> Result<Value> {
    files::read_text_if_present(path)?
        .map_or(Ok(Value::Null), |source| parse_settings(path, &source))
}

fn parse_settings(path: &Path, source: &str) -> Result<Value> {
    if is_toml(path) {
        let line =
            |cause: &toml::de::Error| cause.span().map(|span| text::line_at(source, span.start));
        return toml::from_str(source)
            .map_err(|cause| unreadable(path, line(&cause), cause.message()));
    }
    serde_json::from_str(source)
        .or_else(|_| Ok(edit::json_tree(path, source)?.to_serde_value().unwrap_or_default()))
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "toml")
}

fn unreadable(path: &Path, line: Option<usize>, cause: &str) -> Error {
    Error::new(Code::BadFile, text::one_line(cause), "Correct the file; it was left as it is")
        .at(path, line)
}

/// A path as people write it in settings: from `~` where it is under the home folder.
pub fn abbreviated(path: &Path) -> String {
    match path.strip_prefix(home()) {
        Ok(rest) if home().is_absolute() => {
            format!("~/{}", rest.to_string_lossy().replace('\\', "/"))
        }
        _ => path.display().to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::Client;

    #[test]
    fn each_client_spells_names_in_its_own_way() {
        let names =
            Client::WITH_HOOKS.map(|client| client.tool_name("s", "odd.name-with/slash").unwrap());
        assert_eq!(
            names,
            [
                "mcp__s__odd_name-with_slash",
                "mcp__s__odd_name_with_slash",
                "mcp_s_odd.name-with_slash"
            ]
        );
        assert_eq!(Client::Gemini.tool_name("s", &"x".repeat(125)).unwrap().len(), 63);
        assert_eq!(Client::ClaudeCode.tool_name("s", &"x".repeat(125)), None);
    }
}
