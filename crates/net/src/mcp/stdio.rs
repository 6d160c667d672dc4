//! A server that runs as a child process.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{self, Command};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolhone_base::Result;
use toolhone_core::text::{self, when};

use super::{LONGEST_MESSAGE, Silence, Transport, answers, message_in};
use crate::child::Child;

/// How long a server has to leave once its input is closed.
const GRACE: Duration = Duration::from_millis(500);

pub struct Stdio {
    command: Option<Command>,
    child: Child,
    /// A thread does the writing, so that a server that stops reading cannot outlast a deadline.
    input: Option<Sender<String>>,
    messages: Receiver<Value>,
    /// Gives the last line that the server wrote to standard error.
    last_words: Option<JoinHandle<String>>,
}

impl Stdio {
    pub fn start(mut command: Command) -> Result<Self> {
        let mut child = Child::spawn(command.stderr(process::Stdio::piped()))?;
        let (input, outgoing) = mpsc::channel::<String>();
        if let Some(mut pipe) = child.process.stdin.take() {
            // A server that has gone shows as the end of its output, which says more than a broken pipe.
            thread::spawn(move || {
                outgoing.iter().try_for_each(|line| pipe.write_all(line.as_bytes()))
            });
        }
        let (sender, messages) = mpsc::sync_channel(16);
        let output = child.process.stdout.take().into_iter().flat_map(lines);
        // Lines that are not JSON are a server's stray logging.
        thread::spawn(move || {
            output
                .filter_map(|line| message_in(&line).ok())
                .try_for_each(|message| sender.send(message))
        });
        let errors = child.process.stderr.take().into_iter().flat_map(lines);
        let last_words = thread::spawn(move || {
            let last = errors.filter(|line| !line.trim_ascii().is_empty()).last();
            String::from_utf8_lossy(&last.unwrap_or_default()).trim().to_owned()
        });
        let (command, input, last_words) = (Some(command), Some(input), Some(last_words));
        Ok(Stdio { command, child, input, messages, last_words })
    }

    fn write(&mut self, message: &Value) {
        let _ = self.input.as_ref().map(|input| input.send(format!("{message}\n")));
    }

    fn stop(&mut self) -> Option<process::ExitStatus> {
        drop(self.input.take()?);
        let deadline = Instant::now() + GRACE;
        while !self.child.has_exited() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
        self.child.end()
    }

    fn why_it_ended(&mut self) -> Silence {
        let status = self.stop().map_or(String::new(), |status| format!(" ({status})"));
        thread::sleep(Duration::from_millis(50));
        let reader = self.last_words.take_if(|reader| reader.is_finished());
        let said = reader.and_then(|reader| reader.join().ok()).unwrap_or_default();
        let said = when(!said.is_empty(), format!(": {}", text::quotable(&said)));
        Silence::Failed(format!("it ended before it answered{status}{said}"))
    }
}

fn lines(input: impl Read) -> impl Iterator<Item = Vec<u8>> {
    let mut input = BufReader::new(input);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let read = input.by_ref().take(LONGEST_MESSAGE).read_until(b'\n', &mut line);
        (read.ok()? > 0).then_some(line)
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
        while message.get("id").is_some() {
            let patience =
                deadline.checked_duration_since(Instant::now()).ok_or(Silence::TimedOut)?;
            match self.messages.recv_timeout(patience) {
                Ok(reply) if answers(&reply, message) => return Ok(reply),
                Ok(asked) if asked.get("method").is_some() && !asked["id"].is_null() => {
                    self.write(&match asked["method"] == "ping" {
                        true => json!({"jsonrpc": "2.0", "id": asked["id"], "result": {}}),
                        false => json!({"jsonrpc": "2.0", "id": asked["id"], "error": {"code": -32601, "message": "Method not found"}}),
                    });
                }
                Ok(_) => {}
                Err(RecvTimeoutError::Timeout) => return Err(Silence::TimedOut),
                Err(RecvTimeoutError::Disconnected) => return Err(self.why_it_ended()),
            }
        }
        Ok(Value::Null)
    }

    /// Some older servers exit when their first message is not `initialize`.
    fn revive(&mut self) -> Result<(), Silence> {
        if let Some(command) = self.command.take_if(|_| self.input.is_none()) {
            *self = Self::start(command).map_err(|cause| Silence::Failed(cause.to_string()))?;
        }
        Ok(())
    }
}

impl Drop for Stdio {
    fn drop(&mut self) {
        self.stop();
    }
}
