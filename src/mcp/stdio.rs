//! A server that runs as a child process.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{self, Child, Command};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{LONGEST_MESSAGE, Silence, Transport, answers};
use crate::error::{Code, Error, Result};
use crate::text;

/// How long a server has to leave once its input is closed.
const GRACE: Duration = Duration::from_millis(500);

pub struct Stdio {
    command: Vec<OsString>,
    child: Child,
    messages: Receiver<Value>,
    /// Gives the last line that the server wrote to standard error.
    last_words: Option<JoinHandle<String>>,
}

impl Stdio {
    pub fn start(command: &[OsString]) -> Result<Self> {
        Self::spawn(command).map_err(|cause| {
            let message = format!("cannot start `{}`: {cause}", command[0].to_string_lossy());
            Error::new(
                Code::MissingPath,
                message,
                "Check the command after `--`, and that it is on the PATH",
            )
        })
    }

    fn spawn(command: &[OsString]) -> io::Result<Self> {
        let mut launch = Command::new(&command[0]);
        launch
            .args(&command[1..])
            .stdin(process::Stdio::piped())
            .stdout(process::Stdio::piped())
            .stderr(process::Stdio::piped());
        // A launcher such as npx leaves the real server as its child; a group lets us end both.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut launch, 0);
        let mut child = launch.spawn()?;
        let (sender, messages) = mpsc::sync_channel(16);
        let output = child.stdout.take().into_iter().flat_map(lines);
        // Lines that are not JSON are a server's stray logging.
        thread::spawn(move || {
            output
                .filter_map(|line| serde_json::from_slice(&line).ok())
                .try_for_each(|message| sender.send(message))
        });
        let errors = child.stderr.take().into_iter().flat_map(lines);
        let last_words = thread::spawn(move || {
            let last = errors.filter(|line| !line.trim_ascii().is_empty()).last();
            String::from_utf8_lossy(&last.unwrap_or_default()).trim().to_owned()
        });
        Ok(Stdio { command: command.to_vec(), child, messages, last_words: Some(last_words) })
    }

    fn write(&mut self, message: &Value) {
        // A server that has gone shows as the end of its output, which says more than a broken pipe.
        let _ = self
            .child
            .stdin
            .as_mut()
            .map(|input| input.write_all(format!("{message}\n").as_bytes()));
    }

    fn stop(&mut self) -> Option<process::ExitStatus> {
        drop(self.child.stdin.take()?);
        let deadline = Instant::now() + GRACE;
        while matches!(self.child.try_wait(), Ok(None)) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
        #[cfg(unix)]
        let _ = rustix::process::kill_process_group(
            rustix::process::Pid::from_child(&self.child),
            rustix::process::Signal::KILL,
        );
        let _ = self.child.kill();
        self.child.wait().ok()
    }

    fn obituary(&mut self) -> Silence {
        let status = self.stop().map_or(String::new(), |status| format!(" ({status})"));
        thread::sleep(Duration::from_millis(50));
        let said = self
            .last_words
            .take_if(|reader| reader.is_finished())
            .and_then(|reader| reader.join().ok());
        let said = said
            .filter(|said| !said.is_empty())
            .map(|said| format!(": {}", text::clip(&text::redact(&said), 300)));
        Silence::Failed(format!("it ended before it answered{status}{}", said.unwrap_or_default()))
    }
}

fn lines(input: impl Read) -> impl Iterator<Item = Vec<u8>> {
    let mut input = BufReader::new(input);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        (input.by_ref().take(LONGEST_MESSAGE).read_until(b'\n', &mut line).ok()? > 0)
            .then_some(line)
    })
}

impl Transport for Stdio {
    fn send(
        &mut self,
        message: &Value,
        _: Option<&str>,
        deadline: Instant,
    ) -> Result<Value, Silence> {
        self.write(message);
        let mut questions = 0;
        while message.get("id").is_some() {
            let patience =
                deadline.checked_duration_since(Instant::now()).ok_or(Silence::TimedOut)?;
            match self.messages.recv_timeout(patience) {
                Ok(reply) if answers(&reply, message) => return Ok(reply),
                // Few enough answers never to fill the pipe of a server that does not read them.
                Ok(asked)
                    if asked.get("method").is_some()
                        && asked["id"].to_string().len() < 100
                        && !asked["id"].is_null()
                        && questions < 20 =>
                {
                    questions += 1;
                    self.write(&match asked["method"] == "ping" {
                        true => json!({"jsonrpc": "2.0", "id": asked["id"], "result": {}}),
                        false => json!({"jsonrpc": "2.0", "id": asked["id"], "error": {"code": -32601, "message": "Method not found"}}),
                    });
                }
                Ok(_) => {}
                Err(RecvTimeoutError::Timeout) => return Err(Silence::TimedOut),
                Err(RecvTimeoutError::Disconnected) => return Err(self.obituary()),
            }
        }
        Ok(Value::Null)
    }

    /// Some older servers exit when their first message is not `initialize`.
    fn revive(&mut self) -> Result<(), Silence> {
        if self.child.stdin.is_none() {
            *self =
                Self::spawn(&self.command).map_err(|cause| Silence::Failed(cause.to_string()))?;
        }
        Ok(())
    }
}

impl Drop for Stdio {
    fn drop(&mut self) {
        self.stop();
    }
}
