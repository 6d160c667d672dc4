//! A sealed workspace: its own home, an empty environment and a set clock.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, Mutex};

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");
pub const TOOLHONE: &str = env!("CARGO_BIN_EXE_toolhone");

const CRONTAB: &str = r#"if [ "$1" = -l ]; then cat "$HOME/crontab" 2>/dev/null || { echo "no crontab for you" >&2; exit 1; }; else cat > "$HOME/crontab"; fi"#;

pub struct World {
    scratch: TempDir,
    pub now: Cell<DateTime<Utc>>,
    /// The width of the screen, if not the usual one.
    pub columns: Option<usize>,
}

/// 03:00 on the given day after 1 November 2026.
pub fn night(day: i64) -> DateTime<Utc> {
    "2026-11-01T03:00:00Z".parse::<DateTime<Utc>>().unwrap() + TimeDelta::days(day)
}

impl World {
    pub fn new() -> World {
        let world =
            World { scratch: TempDir::new().unwrap(), now: Cell::new(night(0)), columns: None };
        fs::create_dir(world.home()).unwrap();
        fs::create_dir(world.path("")).unwrap();
        // So that no test can reach the real one.
        world.script("crontab", CRONTAB);
        world
    }

    /// With the example's catalog, whose server is `code`.
    pub fn with_example_catalog() -> World {
        let world = World::new();
        world.write(
            "catalog/code.json",
            fs::read(Path::new(PROJECT).join("catalog/code.json")).unwrap(),
        );
        world
    }

    /// With one server, `s`, of these names and descriptions.
    pub fn with_tools(tools: &[(&str, &str)]) -> World {
        let world = World::new();
        world.write_tools(tools);
        world
    }

    pub fn write_tools(&self, tools: &[(&str, &str)]) {
        let tools: Vec<Value> = tools
            .iter()
            .map(|(name, description)| json!({"name": name, "description": description}))
            .collect();
        self.write("catalog/s.json", json!({"tools": tools}).to_string());
    }

    /// Another world with the same workspace, at the same time.
    pub fn copy(&self) -> World {
        let copy = World::new();
        copy.now.set(self.now.get());
        for (name, content) in files_under(&self.path("")) {
            copy.write(&name.to_string_lossy(), content);
        }
        copy
    }

    pub fn home(&self) -> PathBuf {
        self.scratch.path().join("home")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join("workspace").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// A shell script on the sealed PATH.
    pub fn script(&self, name: &str, source: &str) {
        let name = format!("../home/bin/{name}");
        self.write(&name, format!("#!/bin/sh\n{source}\n"));
        #[cfg(unix)]
        fs::set_permissions(self.path(&name), std::os::unix::fs::PermissionsExt::from_mode(0o755))
            .unwrap();
    }

    /// Every line that sessions have journalled, of one kind.
    pub fn journal(&self, kind: &str) -> Vec<Value> {
        let folder = self.path(".toolhone/journal");
        let files = if folder.is_dir() { files_under(&folder) } else { BTreeMap::new() };
        let lines = files
            .values()
            .flat_map(|lines| serde_json::Deserializer::from_slice(lines).into_iter::<Value>());
        lines.map(Result::unwrap).filter(|line| line["kind"] == kind).collect()
    }

    /// A session that the tool's live trial gives its text, and one that it gives the card.
    pub fn sessions_by_arm(&self, tool: &str) -> [String; 2] {
        let is_treated = |session: &String| {
            about(&self.json(&["load", "--dry-run", "--session", session])["tools"], tool)["variant"]
                == "augmented"
        };
        [true, false].map(|wanted| {
            (0..40)
                .map(|number| format!("session-{number}"))
                .find(|session| is_treated(session) == wanted)
                .unwrap()
        })
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    pub fn read_json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Appends JSON lines to a file in tool-usage-metrics/.
    pub fn log(&self, name: &str, records: impl IntoIterator<Item = Value>) {
        fs::create_dir_all(self.path("tool-usage-metrics")).unwrap();
        let mut file = fs::File::options()
            .create(true)
            .append(true)
            .open(self.path("tool-usage-metrics").join(name))
            .unwrap();
        file.write_all(
            records.into_iter().map(|record| format!("{record}\n")).collect::<String>().as_bytes(),
        )
        .unwrap();
    }

    /// Any program, in the sealed environment.
    pub fn sealed(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.path("")).stdin(Stdio::null());
        command.env("HOME", self.home()).env("TOOLHONE_NOW", self.now.get().to_rfc3339());
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let folders =
            [self.home().join("bin")].into_iter().chain(std::env::split_paths(&inherited));
        command.env("PATH", std::env::join_paths(folders).unwrap());
        command.envs(self.columns.map(|columns| ("COLUMNS", columns.to_string())));
        command.envs(std::env::var_os("SYSTEMROOT").map(|root| ("SYSTEMROOT", root)));
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.sealed(TOOLHONE);
        command.args(arguments);
        command
    }

    pub fn output(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    pub fn piped(&self, arguments: &[&str], input: &[u8]) -> Output {
        let mut child = self
            .command(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        child.wait_with_output().unwrap()
    }

    /// What a command that succeeds prints for people.
    pub fn text(&self, arguments: &[&str]) -> String {
        let output = self.output(arguments);
        assert!(
            output.status.success(),
            "{arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn envelope(&self, arguments: &[&str]) -> (i32, Value) {
        let output = self.output(&[&["--json"], arguments].concat());
        let envelope = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("{arguments:?}: {output:?}"));
        (output.status.code().unwrap(), envelope)
    }

    /// The `result` of a command that succeeds.
    pub fn json(&self, arguments: &[&str]) -> Value {
        let (status, mut envelope) = self.envelope(arguments);
        assert_eq!(status, 0, "{arguments:?}: {envelope}");
        envelope["result"].take()
    }

    pub fn warnings(&self, arguments: &[&str]) -> String {
        let (status, envelope) = self.envelope(arguments);
        assert_eq!(status, 0, "{arguments:?}: {envelope}");
        list(&envelope["meta"]["warnings"])
            .iter()
            .map(|warning| format!("{}\n", warning.as_str().unwrap()))
            .collect()
    }

    /// The message and the fix of a command that fails with `status`.
    pub fn failure(&self, arguments: &[&str], status: i32) -> String {
        let (found, envelope) = self.envelope(arguments);
        assert_eq!((found, &envelope["ok"]), (status, &json!(false)), "{envelope}");
        format!(
            "{} | {}",
            envelope["error"]["message"].as_str().unwrap(),
            envelope["error"]["suggestion"]["fix"].as_str().unwrap()
        )
    }

    /// Every file outside the state folder.
    pub fn tracked_files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut files = files_under(&self.path(""));
        files.retain(|path, _| !path.starts_with(".toolhone"));
        files
    }
}

pub fn files_under(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = walkdir::WalkDir::new(root)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file());
    files
        .map(|entry| {
            (entry.path().strip_prefix(root).unwrap().into(), fs::read(entry.path()).unwrap())
        })
        .collect()
}

/// The fenced blocks of one language, in a page of the project.
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let page = fs::read_to_string(Path::new(PROJECT).join(page)).unwrap();
    let opening = format!("```{language}\n");
    let blocks = page.split(&opening).skip(1).map(|rest| rest.split("```").next().unwrap().into());
    blocks.collect()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

/// One text field of each item.
pub fn each<'a>(items: &'a Value, field: &str) -> Vec<&'a str> {
    list(items).iter().map(|item| item[field].as_str().unwrap()).collect()
}

/// The last item of a list that is about `tool`.
pub fn about<'a>(items: &'a Value, tool: &str) -> &'a Value {
    list(items)
        .iter()
        .rfind(|item| item["tool"] == tool)
        .unwrap_or_else(|| panic!("nothing about {tool} in {items}"))
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

pub fn tokens(text: &str) -> usize {
    tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len()
}

/// The head and the JSON body of each request that a mock server has had.
pub type Received = Arc<Mutex<Vec<(String, Value)>>>;

/// Serves HTTP on loopback. `answer` gives the status, further header lines and the body.
pub fn mock_http(
    answer: impl Fn(&str, &Value) -> (u16, String, String) + Send + 'static,
) -> (String, Received) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, received) =
        (format!("http://{}", listener.local_addr().unwrap()), Received::default());
    let log = received.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let head: Vec<String> = stream
                .by_ref()
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let head = head.join("\n").to_lowercase();
            let length =
                head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let body = serde_json::from_reader(stream.by_ref().take(length.unwrap_or(0)))
                .unwrap_or_default();
            log.lock().unwrap().push((head.clone(), Value::clone(&body)));
            let (status, headers, reply) = answer(&head, &body);
            let _ = write!(
                stream.get_mut(),
                "HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n{reply}",
                reply.len()
            );
        }
    });
    (address, received)
}
