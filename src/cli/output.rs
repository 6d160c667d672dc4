//! Results on standard output, talk on standard error, and the exit status.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use serde::Serialize;
use serde_json::{Value, json};

use crate::error::{Code, Error, Result};
use crate::text;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Text,
    Json,
}

/// What a command has to say, for programs and for people.
pub struct Reply {
    result: Value,
    text: String,
    /// The text is the command's product, or news: `--quiet` does not hide it.
    is_essential: bool,
    /// Its lines are not to be wrapped or styled.
    is_verbatim: bool,
    status: u8,
}

impl Reply {
    pub fn new(result: &impl Serialize, text: impl Into<String>) -> Result<Reply> {
        Ok(Reply {
            result: serde_json::to_value(result).map_err(Error::internal)?,
            text: text.into(),
            is_essential: false,
            is_verbatim: false,
            status: 0,
        })
    }

    pub fn essential_if(self, is_essential: bool) -> Reply {
        Reply { is_essential, ..self }
    }

    pub fn verbatim(self) -> Reply {
        Reply { is_verbatim: true, ..self }
    }

    pub fn with_status(self, status: u8) -> Reply {
        Reply { status, ..self }
    }
}

pub struct Printer {
    pub mode: Mode,
    pub quiet: bool,
    pub command: String,
    pub started: Instant,
}

impl Printer {
    pub fn print(&self, reply: Result<Reply>, warnings: &[String]) -> ExitCode {
        let status =
            reply.as_ref().map_or_else(|error| error.code().exit_status(), |reply| reply.status);
        let (data, talk) = match self.mode {
            Mode::Json => (format!("{}\n", self.envelope(reply, warnings)), String::new()),
            Mode::Text => self.in_words(reply, warnings),
        };
        // Nobody is left to tell if standard error is closed.
        let _ = io::stderr().write_all(talk.as_bytes());
        match io::stdout().write_all(data.as_bytes()).and_then(|()| io::stdout().flush()) {
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                let _ = writeln!(io::stderr(), "error: cannot write the output: {cause}");
                Code::Io.exit_status().into()
            }
            _ => status.into(),
        }
    }

    fn envelope(&self, reply: Result<Reply>, warnings: &[String]) -> Value {
        let meta = json!({
            "tool": format!("toolhone {}", self.command).trim_end().replace(' ', "."),
            "version": env!("CARGO_PKG_VERSION"),
            "duration_ms": self.started.elapsed().as_millis() as u64,
            "warnings": warnings,
        });
        match reply {
            Ok(reply) => {
                Value::from_iter([("ok", true.into()), ("result", reply.result), ("meta", meta)])
            }
            Err(error) => json!({"ok": false, "error": describe(&error), "meta": meta}),
        }
    }

    fn in_words(&self, reply: Result<Reply>, warnings: &[String]) -> (String, String) {
        let mut talk: String = warnings
            .iter()
            .map(|warning| format!("warning: {}\n", text::one_line(warning)))
            .collect();
        let data = match reply {
            Ok(reply) if self.quiet && !reply.is_essential => String::new(),
            Ok(reply) if reply.is_verbatim => {
                text::printable(&reply.text).lines().flat_map(|line| [line, "\n"]).collect()
            }
            Ok(reply) => fitted(&text::printable(&reply.text)),
            Err(error) => {
                talk += &format!("error: {error}\n\nhint: {}\n", error.hint());
                String::new()
            }
        };
        (data, text::printable(&talk))
    }
}

/// Wraps each line to the terminal, under its own indentation. Commands stay whole, to be pasted.
fn fitted(page: &str) -> String {
    let declared = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let width = declared
        .or_else(|| Some(usize::from(terminal_size::terminal_size_of(io::stdout())?.0.0)))
        .unwrap_or(100)
        .max(30);
    let wrapped = page.lines().map(|line| {
        let content = line.trim_start_matches([' ', '-']);
        let indent = " ".repeat(line.len() - content.len());
        let options = textwrap::Options::new(width)
            .subsequent_indent(&indent)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        if content.starts_with("$ ") { line.to_owned() } else { textwrap::fill(line, options) }
    });
    wrapped.map(|line| line + "\n").collect()
}

fn describe(error: &Error) -> Value {
    let code = error.code();
    let action = match code.category() {
        _ if code.is_retryable() => "retry",
        "input" => "fix_input",
        "internal" => "report_bug",
        _ => "fix_workspace",
    };
    json!({
        "code": code.id(),
        "category": code.category(),
        "message": error.to_string(),
        "suggestion": {"action": action, "fix": error.hint(), "example": error.example()},
        "is_retryable": code.is_retryable(),
        "details": error.details(),
    })
}
