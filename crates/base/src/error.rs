//! Failures: what went wrong, where, and what to do next.

use std::path::Path;
use std::{fmt, io};

use serde::Serialize;
use serde_json::{Map, Value};

use crate::warn;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kinds of failure. Their numbers and exit statuses are a fixed interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Usage = 1001,
    MissingPath,
    BadSetting,
    BadFile,
    BadTemplate,
    UnknownTool,
    NothingReadable,
    NoSnapshot = 3001,
    NewerState,
    DamagedState,
    WrongState,
    Locked,
    Io = 4001,
    Peer,
    TimedOut,
    Internal = 5001,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Input,
    State,
    Runtime,
    Internal,
}

impl Code {
    pub fn id(self) -> String {
        format!("E{}", self as u16)
    }

    pub fn category(self) -> Category {
        match self as u16 / 1000 {
            1 => Category::Input,
            3 => Category::State,
            4 => Category::Runtime,
            _ => Category::Internal,
        }
    }

    pub fn exit_status(self) -> u8 {
        match (self, self.category()) {
            (Code::NothingReadable, _) => 65,
            (Code::Locked, _) => 75,
            (_, Category::Input) => 2,
            (_, Category::State) => 10,
            _ => 70,
        }
    }

    pub fn is_retryable(self) -> bool {
        matches!(self, Code::Locked | Code::Peer | Code::TimedOut)
    }
}

/// A failure, with its cause and the next step to take.
#[derive(Debug)]
pub struct Error(Box<Parts>);

#[derive(Debug)]
struct Parts {
    code: Code,
    message: String,
    hint: String,
    example: Option<String>,
    details: Map<String, Value>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        let (message, hint) = (message.into(), hint.into());
        Error(Box::new(Parts { code, message, hint, example: None, details: Map::new() }))
    }

    /// A failed file operation; `action` completes "cannot …".
    pub fn io(action: &str, path: &Path, cause: &io::Error) -> Self {
        let (code, hint) = match cause.kind() {
            io::ErrorKind::NotFound => (Code::MissingPath, "Check the path and try again"),
            io::ErrorKind::StorageFull
            | io::ErrorKind::QuotaExceeded
            | io::ErrorKind::FileTooLarge => (Code::Io, "Free some disk space and run again"),
            _ => (Code::Io, "Check the path and its permissions, and run again"),
        };
        Error::new(code, format!("cannot {action}: {cause}"), hint).at(path, None)
    }

    /// A mistake on the command line.
    pub fn usage(message: impl Into<String>, hint: impl Into<String>) -> Error {
        Error::new(Code::Usage, message, hint)
    }

    pub fn internal(cause: impl fmt::Display) -> Self {
        Error::new(Code::Internal, cause.to_string(), "This is a bug in toolhone; please report it")
    }

    /// Names the place, in the message and in the details.
    pub fn at(mut self, path: &Path, line: Option<usize>) -> Self {
        let place = line.map_or(String::new(), |line| format!(":{line}"));
        self.0.message = format!("{}{place}: {}", path.display(), self.0.message);
        self.0.details.insert("path".into(), path.to_string_lossy().into());
        self.0.details.extend(line.map(|line| ("line".into(), line.into())));
        self
    }

    pub fn with_hint(mut self, hint: String) -> Self {
        self.0.hint = hint;
        self
    }

    pub fn with_example(mut self, command: impl Into<String>) -> Self {
        self.0.example = Some(command.into());
        self
    }

    pub fn with_detail(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.details.insert(name.into(), value.into());
        self
    }

    /// Notes it as a warning, for a command that can go on.
    pub fn warn(&self) {
        warn!("{self}. {}", self.hint());
    }

    /// What to do next.
    pub fn hint(&self) -> &str {
        &self.0.hint
    }

    pub fn code(&self) -> Code {
        self.0.code
    }

    pub fn example(&self) -> Option<&str> {
        self.0.example.as_deref()
    }

    pub fn details(&self) -> &Map<String, Value> {
        &self.0.details
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// Turns an I/O error into one that names its file.
pub trait At<T> {
    fn at(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::io(action, path, &cause))
    }
}

/// serde_json's message without its position, which callers state in their own terms.
pub fn json_cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(message.clone(), |(cause, _)| cause.to_owned())
}
