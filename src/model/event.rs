//! One row of the store.

use xxhash_rust::xxh3::xxh3_64_with_seed;

named_enum! {
    /// What a row records.
    #[derive(Default)]
    Kind {
        /// Something the user asked for.
        #[default]
        Request = "request",
        /// A call that was made.
        Call = "call",
        /// A logged `missed` or `not_applicable`: about a tool, but not a call.
        Decision = "decision",
        /// Words that the user typed in mid-turn.
        Interjection = "interjection",
        /// An outside judgement of a session or a request.
        Verdict = "verdict",
        /// The arm of a trial that a session was given.
        Exposure = "exposure",
        /// A tool that was on offer in a session.
        Offer = "offer",
        /// A skill, sub-agent or server that was used without a call to it.
        Use = "use",
        /// A command's body, a hook or an instructions file named a tool to use.
        Ask = "ask",
        /// A hook added text, turned a call away, or failed.
        Hook = "hook",
        /// A description that a log revealed.
        Definition = "definition",
        /// Text that imitates a call, which no client ran.
        Marker = "marker",
        /// What `discover` or the prompt hook gave for a request.
        Discovery = "discovery",
        /// One stage of `route`.
        Route = "route",
        /// The level at which the proxy listed a server's tools.
        Served = "served",
        /// A row that a better record replaced. It stays so that an old copy of the log cannot
        /// bring it back.
        Superseded = "superseded",
    }
}

named_enum! {
    /// The kind of log that a row came from.
    Format {
        Usage = "usage-records",
        Mapped = "mapped",
        ClaudeCode = "claude-code",
        Codex = "codex",
        Gemini = "gemini-cli",
        Messages = "messages",
        Otlp = "otlp",
        Atif = "atif",
        Tooli = "tooli",
        Journal = "journal",
    }
}

impl Format {
    /// Whether it is a coding client's record of a person's sessions.
    pub fn is_from_client(self) -> bool {
        matches!(self, Format::ClaudeCode | Format::Codex | Format::Gemini)
    }
}

named_enum! {
    /// How a call or a request ended.
    #[derive(Default)]
    Outcome {
        Success = "success",
        Failure = "failure",
        Denied = "denied",
        Cancelled = "cancelled",
        #[default]
        Unknown = "unknown",
    }
}

named_enum! {
    /// What a usage record says of a tool's fit.
    Decision {
        Used = "used",
        Missed = "missed",
        Misused = "misused",
        NotApplicable = "not_applicable",
    }
}

named_enum! {
    /// Why a call failed.
    ErrorKind {
        InvalidParams = "invalid_params",
        UnknownTool = "unknown_tool",
        Timeout = "timeout",
        Connection = "connection",
        Permission = "permission",
        RateLimit = "rate_limit",
        NotFound = "not_found",
        TooLarge = "too_large",
        ExitStatus = "exit_status",
        Other = "other",
    }
}

impl ErrorKind {
    pub fn in_words(self) -> &'static str {
        match self {
            ErrorKind::InvalidParams => "invalid parameters",
            ErrorKind::UnknownTool => "unknown tool",
            ErrorKind::Timeout => "timed out",
            ErrorKind::Connection => "no connection",
            ErrorKind::Permission => "not permitted",
            ErrorKind::RateLimit => "rate-limited",
            ErrorKind::NotFound => "not found",
            ErrorKind::TooLarge => "too large",
            ErrorKind::ExitStatus => "non-zero exit",
            ErrorKind::Other => "unclassified",
        }
    }
}

named_enum! {
    /// How a tool was shown to the model.
    Offer {
        /// With its definition, from the start.
        Listed = "listed",
        /// By name only.
        Deferred = "deferred",
        /// Deferred, then fetched by the model.
        Loaded = "loaded",
        Withdrawn = "withdrawn",
    }
}

named_enum! {
    /// A side of a trial.
    Arm {
        Control = "control",
        Treatment = "treatment",
    }
}

/// Tokens that a model read and wrote. `input` includes `cached`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TokenUsage {
    pub input: u64,
    pub output: u64,
    pub cached: u64,
}

impl TokenUsage {
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }

    pub fn add(&mut self, other: TokenUsage) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cached = self.cached.saturating_add(other.cached);
    }
}

/// A row, borrowed from a reader or from the store. Empty text and zero stand for "not known".
/// `docs/formats.md` describes each column.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Event<'a> {
    /// Derived from the log's content, so that every copy of an event has the same one.
    pub id: u64,
    /// Among rows with one id, the highest revision stays.
    pub revision: u64,
    pub kind: Kind,
    /// Milliseconds since the Unix epoch.
    pub time: i64,
    /// The log gave no time, so `time` is when the event was first read.
    pub undated: bool,
    pub session: &'a str,
    pub client: &'a str,
    pub client_version: &'a str,
    pub project: &'a str,
    pub subagent: bool,
    pub request_id: u64,
    pub request: &'a str,
    /// For a bare "yes" or "continue", the request that it carries on.
    pub topic: &'a str,
    pub server: &'a str,
    pub tool: &'a str,
    /// The tool is the client's own, so it is never a catalog tool.
    pub builtin: bool,
    pub arguments: &'a str,
    pub arguments_digest: u64,
    pub command: &'a str,
    pub decision: Option<Decision>,
    pub alternative: &'a str,
    pub outcome: Option<Outcome>,
    pub error_kind: Option<ErrorKind>,
    pub duration_ms: Option<u64>,
    pub tokens: TokenUsage,
    pub offer: Option<Offer>,
    pub trial: &'a str,
    pub arm: Option<Arm>,
    pub detail: &'a str,
    /// The line of an error that names its cause.
    pub message: &'a str,
    /// The size of the row's own text: an entry of a listing, a hook's words, a request or a result.
    pub text_tokens: u64,
    pub format: Option<Format>,
    pub source: &'a str,
    pub line: u64,
}

impl Event<'_> {
    /// The client of calls that the proxy journalled.
    pub const PROXY: &'static str = "toolhone-proxy";

    /// A hash of the tool's name as the log spells it, by which its resolution is remembered.
    pub fn spelling(&self) -> u64 {
        key(&[self.server.as_bytes(), self.tool.as_bytes(), &[self.builtin.into()]])
    }

    /// What stays of a row that a better record replaced. It outranks every live revision.
    pub fn superseded(self) -> Self {
        let Event {
            id, time, session, client, project, tool, arguments_digest, source, line, ..
        } = self;
        let (kind, revision) = (Kind::Superseded, 1 << 62 | self.revision);
        Event {
            id,
            revision,
            kind,
            time,
            session,
            client,
            project,
            tool,
            arguments_digest,
            source,
            line,
            ..Event::default()
        }
    }
}

/// A stable, non-zero id for a list of parts. Stored ids depend on it, so it must never change.
pub fn key(parts: &[&[u8]]) -> u64 {
    parts.iter().fold(0, |seed, part| xxh3_64_with_seed(part, seed)).max(1)
}

#[cfg(test)]
mod tests {
    use super::key;

    #[test]
    fn keys_keep_their_parts_apart() {
        assert_ne!(key(&[b"ab", b"c"]), key(&[b"a", b"bc"]));
        assert_ne!(key(&[b"a", b""]), key(&[b"a"]));
    }
}
