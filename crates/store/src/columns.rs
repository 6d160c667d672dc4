//! The columns of every file, in order. `docs/formats.md` describes them.

use polars_arrow::datatypes::{ArrowDataType, TimeUnit};

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Column {
    EventId,
    Revision,
    Kind,
    Time,
    Undated,
    Session,
    Client,
    ClientVersion,
    Project,
    Subagent,
    RequestId,
    Request,
    Topic,
    Server,
    Tool,
    Builtin,
    Arguments,
    ArgumentsDigest,
    Command,
    Decision,
    Alternative,
    Outcome,
    ErrorKind,
    DurationMs,
    InputTokens,
    OutputTokens,
    CachedTokens,
    Offer,
    Trial,
    Arm,
    Detail,
    Format,
    Source,
    Line,
    Message,
    TextTokens,
}

impl Column {
    pub fn data_type(self) -> ArrowDataType {
        use Column::*;
        match self {
            Undated | Subagent | Builtin => ArrowDataType::Boolean,
            Time => ArrowDataType::Timestamp(TimeUnit::Millisecond, Some("UTC".into())),
            EventId | Revision | RequestId | ArgumentsDigest | DurationMs | InputTokens
            | OutputTokens | CachedTokens | Line | TextTokens => ArrowDataType::Int64,
            _ => ArrowDataType::Utf8,
        }
    }
}
