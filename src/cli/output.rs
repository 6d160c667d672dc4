//! Results on standard output, talk on standard error, and the exit status.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use anstream::{AutoStream, ColorChoice};
use serde_json::{Value, json};
use toolhone_base::{Category, Code, Error, Result};
use toolhone_core::text;
use toolhone_workspace::dry_run::Planned;

use super::lists::Shaped;
use super::options::Mode;
use super::reply::Reply;
use super::screen;
use super::spec::Spec;

#[derive(Clone)]
pub struct Printer {
    pub mode: Mode,
    pub quiet: bool,
    pub no_color: bool,
    pub dry_run: bool,
    /// None for a command line that was refused.
    pub spec: Option<&'static Spec>,
    pub started: Instant,
}

/// What is told beside a result.
#[derive(Default)]
pub struct Aside {
    pub warnings: Vec<String>,
    pub shaped: Shaped,
    pub plan: Vec<Planned>,
}

/// Writes to standard output. A closed pipe is no failure.
pub fn emit(data: &[u8], status: u8) -> ExitCode {
    match io::stdout().write_all(data).and_then(|()| io::stdout().flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            tell(&format!("error: cannot write the output: {cause}"));
            Code::Io.exit_status().into()
        }
        _ => status.into(),
    }
}

/// Writes a line to standard error. Nobody is left to tell if that is closed.
pub fn tell(words: &str) {
    let _ = io::stderr().write_all(format!("{}\n", text::printable(words)).as_bytes());
}

impl Printer {
    pub fn print(&self, reply: Result<Reply>, aside: &Aside) -> ExitCode {
        let status =
            reply.as_ref().map_or_else(|error| error.code().exit_status(), |reply| reply.status);
        let is_silent = reply.as_ref().is_ok_and(|reply| reply.is_silent);
        let (data, talk) = match self.mode {
            _ if is_silent => (String::new(), self.talk(None, aside)),
            Mode::Json => (
                format!("{}\n", self.envelope(reply.map(|reply| reply.result), aside)),
                String::new(),
            ),
            Mode::Jsonl => self.in_lines(reply, aside),
            _ => (
                reply.as_ref().map(|reply| self.in_words(reply, aside)).unwrap_or_default(),
                self.talk(reply.err(), aside),
            ),
        };
        let _ = io::stderr().write_all(talk.as_bytes());
        emit(data.as_bytes(), status)
    }

    fn list<'a>(&self, result: &'a Value) -> Option<&'a Value> {
        result.get(self.spec?.list?)
    }

    fn envelope(&self, result: Result<Value>, aside: &Aside) -> Value {
        let mut meta = json!({
            "tool": self.spec.map_or("toolhone".into(), |spec| format!("toolhone.{}", spec.name.replace(' ', "."))),
            "version": env!("CARGO_PKG_VERSION"),
            "duration_ms": self.started.elapsed().as_millis() as u64,
            "warnings": aside.warnings,
            "dry_run": self.dry_run,
        });
        if self.spec.is_some_and(|spec| spec.list.is_some()) && result.is_ok() {
            let next = &aside.shaped.next_cursor;
            (meta["truncated"], meta["next_cursor"]) = (next.is_some().into(), json!(next));
        }
        if self.dry_run {
            meta["plan"] = json!(aside.plan);
        }
        match result {
            Ok(result) => {
                Value::from_iter([("ok", true.into()), ("result", result), ("meta", meta)])
            }
            Err(error) => {
                let usual =
                    self.spec.and_then(|spec| spec.examples.first()).unwrap_or(&"--help-agent");
                json!({"ok": false, "error": describe(&error, &format!("toolhone {usual}")), "meta": meta})
            }
        }
    }

    /// An envelope for each item of a list. Warnings and the plan come with the last.
    fn in_lines(&self, reply: Result<Reply>, aside: &Aside) -> (String, String) {
        let line = |result, aside| format!("{}\n", self.envelope(result, aside));
        match reply
            .as_ref()
            .ok()
            .and_then(|reply| self.list(&reply.result)?.as_array())
            .map(|items| items.split_last())
        {
            None => (line(reply.map(|reply| reply.result), aside), String::new()),
            Some(None) => (String::new(), self.talk(None, aside)),
            Some(Some((last, others))) => {
                let plain = Aside::default();
                let others: String =
                    others.iter().map(|item| line(Ok(item.clone()), &plain)).collect();
                (others + &line(Ok(last.clone()), aside), String::new())
            }
        }
    }

    fn in_words(&self, reply: &Reply, aside: &Aside) -> String {
        let in_colour = !self.no_color && AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        let data = self.list(&reply.result).unwrap_or(&reply.result);
        let said = match self.mode {
            _ if self.quiet && !reply.is_essential => String::new(),
            Mode::Plain => screen::tab_separated(data),
            _ if aside.shaped.is_changed => screen::table(data, in_colour),
            _ if reply.is_verbatim => {
                text::printable(&reply.text).lines().flat_map(|line| [line, "\n"]).collect()
            }
            _ => screen::fitted(&reply.text, in_colour),
        };
        if !self.dry_run || self.mode == Mode::Plain {
            return said;
        }
        let step = |Planned { action, target, details }: &Planned| {
            let details = if details.is_empty() || details.contains('\n') {
                String::new()
            } else {
                format!(" ({details})")
            };
            format!("  {action} {}{details}\n", text::one_line(target))
        };
        let steps = if aside.plan.is_empty() {
            "  change nothing".into()
        } else {
            aside.plan.iter().map(step).collect::<String>()
        };
        let gap = if said.is_empty() { "" } else { "\n" };
        format!(
            "{said}{gap}{}",
            screen::fitted(&format!("This was a dry run. A real one would\n{steps}"), in_colour)
        )
    }

    fn talk(&self, error: Option<Error>, aside: &Aside) -> String {
        let in_colour = !self.no_color && AutoStream::choice(&io::stderr()) != ColorChoice::Never;
        let labelled = |label, style, words: &str| {
            format!("{} {}\n", screen::painted(label, style, in_colour), text::printable(words))
        };
        let mut talk: String = aside
            .warnings
            .iter()
            .map(|warning| labelled("warning:", screen::WARNING, &text::one_line(warning)))
            .collect();
        if let Some(cursor) =
            aside.shaped.next_cursor.as_ref().filter(|_| !self.quiet && aside.shaped.is_changed)
        {
            talk += &labelled(
                "hint:",
                screen::COMMAND,
                &format!("There are more; go on with --cursor {cursor}"),
            );
        }
        if let Some(error) = error {
            talk += &labelled("error:", screen::ERROR, &format!("{error}\n"));
            talk += &labelled("hint:", screen::COMMAND, error.hint());
        }
        talk
    }
}

fn describe(error: &Error, usual_example: &str) -> Value {
    let code = error.code();
    let action = match code.category() {
        _ if code.is_retryable() => "retry",
        Category::Input => "fix_input",
        Category::Internal => "report_bug",
        _ => "fix_workspace",
    };
    json!({
        "code": code.id(),
        "category": code.category(),
        "message": error.to_string(),
        "suggestion": {"action": action, "fix": error.hint(), "example": error.example().unwrap_or(usual_example)},
        "is_retryable": code.is_retryable(),
        "details": error.details(),
    })
}

/// For a command that stays running, whose lines end up in another program's log.
pub fn complain(words: &str) {
    tell(&format!("toolhone: {words}"));
}
