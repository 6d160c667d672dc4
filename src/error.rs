//! Failures: what went wrong, where, and what to do next.

use std::fmt;
use std::io;
use std::path::Path;

use serde_json::{Map, Value};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// The kinds of failure. Their codes and exit statuses are a fixed interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Code {
    Usage,
    MissingPath,
    BadSetting,
    BadFile,
    BadTemplate,
    UnknownTool,
    NothingReadable,
    NoSnapshot,
    NewerState,
    DamagedState,
    WrongState,
    Locked,
    Io,
    Peer,
    TimedOut,
    Internal,
}

impl Code {
    pub fn id(self) -> &'static str {
        match self {
            Code::Usage => "E1001",
            Code::MissingPath => "E1002",
            Code::BadSetting => "E1003",
            Code::BadFile => "E1004",
            Code::BadTemplate => "E1005",
            Code::UnknownTool => "E1006",
            Code::NothingReadable => "E1007",
            Code::NoSnapshot => "E3001",
            Code::NewerState => "E3002",
            Code::DamagedState => "E3003",
            Code::WrongState => "E3004",
            Code::Locked => "E3005",
            Code::Io => "E4001",
            Code::Peer => "E4002",
            Code::TimedOut => "E4003",
            Code::Internal => "E5001",
        }
    }

    pub fn category(self) -> &'static str {
        match &self.id()[..2] {
            "E1" => "input",
            "E3" => "state",
            "E4" => "runtime",
            _ => "internal",
        }
    }

    pub fn exit_status(self) -> u8 {
        match (self, self.category()) {
            (Code::NothingReadable, _) => 65,
            (Code::Locked, _) => 75,
            (_, "input") => 2,
            (_, "state") => 10,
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
    pub(crate) fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        let (message, hint) = (message.into(), hint.into());
        Error(Box::new(Parts { code, message, hint, example: None, details: Map::new() }))
    }

    /// A failed file operation; `action` completes "cannot …".
    pub(crate) fn io(action: &str, path: &Path, cause: &io::Error) -> Self {
        let (code, hint) = match cause.kind() {
            io::ErrorKind::NotFound => (Code::MissingPath, "Check the path and try again"),
            io::ErrorKind::StorageFull
            | io::ErrorKind::QuotaExceeded
            | io::ErrorKind::FileTooLarge => (Code::Io, "Free some disk space and run again"),
            _ => (Code::Io, "Check the path and its permissions, and run again"),
        };
        Error::new(code, format!("cannot {action}: {cause}"), hint).at(path, None)
    }

    pub(crate) fn internal(cause: impl fmt::Display) -> Self {
        Error::new(Code::Internal, cause.to_string(), "This is a bug in toolhone; please report it")
    }

    /// Names the place, in the message and in the details.
    pub(crate) fn at(mut self, path: &Path, line: Option<usize>) -> Self {
        let path = path.display().to_string();
        self.0.message = match line {
            Some(line) => format!("{path}:{line}: {}", self.0.message),
            None => format!("{path}: {}", self.0.message),
        };
        self.0.details.insert("path".into(), path.into());
        if let Some(line) = line {
            self.0.details.insert("line".into(), line.into());
        }
        self
    }

    pub(crate) fn with_example(mut self, command: impl Into<String>) -> Self {
        self.0.example = Some(command.into());
        self
    }

    pub(crate) fn with_detail(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.details.insert(name.into(), value.into());
        self
    }

    /// What to do next.
    pub fn hint(&self) -> &str {
        &self.0.hint
    }

    pub(crate) fn code(&self) -> Code {
        self.0.code
    }

    pub(crate) fn example(&self) -> Option<&str> {
        self.0.example.as_deref()
    }

    pub(crate) fn details(&self) -> &Map<String, Value> {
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
pub(crate) trait At<T> {
    fn at(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::io(action, path, &cause))
    }
}

/// serde_json's message without its position, which callers state in their own terms.
pub(crate) fn json_cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(message.clone(), |(cause, _)| cause.to_owned())
}
