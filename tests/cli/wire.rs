//! Both ends of a proxy, played by the test: it is the client, and through two pipes also the server.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::world::{World, list};

/// Only a test that has already failed waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct End {
    output: Option<Box<dyn Write + Send>>,
    lines: Receiver<String>,
}

impl End {
    fn new(input: impl Read + Send + 'static, output: impl Write + Send + 'static) -> End {
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(input)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        End { output: Some(Box::new(output)), lines }
    }

    /// The client's end of any process.
    pub fn of(command: &mut Command) -> (Child, End) {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let end = End::new(child.stdout.take().unwrap(), child.stdin.take().unwrap());
        (child, end)
    }

    pub fn send(&mut self, line: impl ToString) {
        self.output.as_mut().unwrap().write_all((line.to_string() + "\n").as_bytes()).unwrap();
    }

    pub fn line(&self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("a line")
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(request(9, method, params));
        self.json()["result"].take()
    }

    pub fn hang_up(&mut self) {
        self.output = None;
    }

    pub fn is_closed(&self) -> bool {
        self.lines.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Disconnected)
    }
}

pub fn request(id: u32, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

pub struct Wire {
    pub client: End,
    pub server: End,
    proxy: Child,
    _pipes: TempDir,
}

impl Wire {
    pub fn new(world: &World, flags: &[&str]) -> Wire {
        Wire::around(world.command(&[&["proxy"], flags].concat()))
    }

    pub fn around(mut proxy: Command) -> Wire {
        let pipes = TempDir::new().unwrap();
        let [to, from] = ["to", "from"].map(|name| pipes.path().join(name));
        assert!(Command::new("mkfifo").args([&to, &from]).status().unwrap().success());
        let (proxy, client) = End::of(
            proxy.args(["--", "sh", "-c", r#"cat "$1" & exec cat > "$0""#]).args([&to, &from]),
        );
        let server =
            End::new(File::open(to).unwrap(), File::options().write(true).open(from).unwrap());
        Wire { client, server, proxy, _pipes: pipes }
    }

    /// What the client gets when the server answers its request with `result`.
    pub fn exchange(&mut self, method: &str, params: Value, result: Value) -> Value {
        let asked = request(1, method, params);
        self.client.send(&asked);
        assert_eq!(self.server.json(), asked);
        self.server.send(json!({"jsonrpc": "2.0", "id": 1, "result": result}));
        self.client.json()["result"].take()
    }

    pub fn list(&mut self, tools: &Value) -> Vec<Value> {
        list(&self.exchange("tools/list", json!({}), json!({"tools": tools}))["tools"]).to_vec()
    }

    /// Ends the conversation, and gives what the proxy said on standard error.
    pub fn finish(mut self) -> String {
        self.client.hang_up();
        let output = self.proxy.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }
}
