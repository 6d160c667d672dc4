//! What is kept of a call's result.

use std::sync::LazyLock;

use regex::RegexSet;
use toolhone_base::{ErrorKind, Outcome};
use toolhone_core::pattern;

use crate::cause;

/// Bytes of a result that are looked at.
pub const RESULT_HEAD: usize = 600;

/// How a call ended.
#[derive(Clone, Default)]
pub struct Ending {
    pub outcome: Outcome,
    pub error_kind: Option<ErrorKind>,
    pub duration_ms: Option<u64>,
    /// Status 1 and no output, which from a search means "nothing found".
    pub silent_exit: bool,
    /// Of a failure, the line that names its cause.
    pub message: String,
    /// The length of the result's text.
    pub bytes: usize,
}

impl Ending {
    pub fn new(outcome: Outcome) -> Self {
        Ending { outcome, ..Ending::default() }
    }

    pub fn failure(message: &str) -> Self {
        let (error_kind, message) = (Some(error_kind(message)), cause::of_error(message));
        Ending { error_kind, message, ..Ending::new(Outcome::Failure) }
    }

    pub fn exit(status: i64, output: &str) -> Self {
        if status == 0 {
            return Ending::new(Outcome::Success);
        }
        let silent_exit = status == 1 && output.trim().is_empty();
        let (error_kind, message) = (Some(ErrorKind::ExitStatus), cause::of_output(output));
        Ending { error_kind, silent_exit, message, ..Ending::new(Outcome::Failure) }
    }

    /// An Anthropic `tool_result` with `is_error`, which also covers denials and cancellations.
    pub fn from_error_result(message: &str, denial_kind: &str) -> Self {
        let cancelled = pattern!(
            r"^(?:<tool_use_error>(?:Sibling tool call errored|Cancelled: parallel)|\[Request interrupted)"
        );
        let denied = pattern!(
            r"(?s)^(?:The user doesn.t want to|Permission (?:to use|for this action) .*denied",
            r"|Claude requested permissions|This (?:Bash )?command [^\n]*requires? approval",
            r"|Hook PreToolUse:[^ ]+ denied|PreToolUse:[^ ]+ hook error)"
        );
        let exit = message.strip_prefix("Exit code ").and_then(|rest| {
            let (status, output) = rest.split_once('\n').unwrap_or((rest, ""));
            Some(Ending::exit(status.trim().parse().ok().filter(|&status| status != 0)?, output))
        });
        if denial_kind == "interrupted" || cancelled.is_match(message) {
            Ending::new(Outcome::Cancelled)
        } else if !denial_kind.is_empty() || denied.is_match(message) {
            Ending::new(Outcome::Denied)
        } else {
            exit.unwrap_or_else(|| Ending::failure(message))
        }
    }

    pub fn unless(has_failed: bool, message: &str) -> Self {
        if has_failed { Ending::failure(message) } else { Ending::new(Outcome::Success) }
    }

    pub fn lasting(self, duration_ms: Option<u64>) -> Self {
        Ending { duration_ms, ..self }
    }

    pub fn sized(self, bytes: usize) -> Self {
        Ending { bytes, ..self }
    }
}

/// Phrases that show each kind of error, the most telling kind first.
const SIGNS: [(ErrorKind, &str); 9] = [
    // What is required here is the server's to have, and no argument.
    (
        ErrorKind::Permission,
        "(?:api[ _-]?key|(?:access|api|auth|bearer)[ _-]?token|credentials?|authentication|authorization|log ?in|environment variable)\
         (?: [a-z_]+)? (?:is |are )?(?:required|missing|not set)",
    ),
    (
        ErrorKind::UnknownTool,
        "no such tool|unknown tool|unsupported call|not found in registry|tool not found\
         |unavailable tool|was not advertised|is not registered in this session|^tool [!-~]+ (?:does not exist|not found)",
    ),
    (
        ErrorKind::InvalidParams,
        "-32602|validationerror|validation error|validation failed for tool|invalid param|invalid_param|invalid arg|invalid_arg\
             |invalid input|missing required|required param|is required|required property|parse function arguments",
    ),
    (ErrorKind::Timeout, "timed out|timeout|timed_out|deadline exceeded"),
    (ErrorKind::RateLimit, "rate limit|rate_limit|too many requests|quota| 429"),
    (
        ErrorKind::Connection,
        "unable to connect|econn|connection|not connected|enotfound|fetch failed| 502| 503",
    ),
    (
        ErrorKind::Permission,
        "permission denied|unauthorized|forbidden|eacces|authenticat| 401| 403",
    ),
    (ErrorKind::TooLarge, "exceeds maximum|too large|too long"),
    (ErrorKind::NotFound, "not found|not_found|does not exist|no such file|enoent| 404"),
];

/// By the start of the message, which says what went wrong. The rest may quote anything.
pub fn error_kind(message: &str) -> ErrorKind {
    static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(SIGNS.map(|(_, phrases)| format!("(?i-u){phrases}")))
            .expect("the phrases are valid")
    });
    let head = &message[..message.floor_char_boundary(RESULT_HEAD)];
    let first =
        PATTERNS.is_match(head).then(|| PATTERNS.matches(head).into_iter().next()).flatten();
    first.map_or(ErrorKind::Other, |index| SIGNS[index].0)
}
