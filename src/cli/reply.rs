//! What a command has to say, for programs and for people.

use serde::Serialize;
use serde_json::Value;
use toolhone_base::{Error, Result};

#[derive(Default)]
pub struct Reply {
    pub result: Value,
    pub text: String,
    /// The text is the command's product, or news: `--quiet` does not hide it.
    pub is_essential: bool,
    /// Its lines are not to be wrapped or styled.
    pub is_verbatim: bool,
    /// The command itself stopped at `--limit`, and there was more.
    pub has_more: bool,
    /// The command has spoken a protocol of its own, and nothing may follow it.
    pub is_silent: bool,
    pub status: u8,
}

impl Reply {
    /// The text only says what was done.
    pub fn new(result: &impl Serialize, text: impl ToString) -> Result<Reply> {
        let result = serde_json::to_value(result).map_err(Error::internal)?;
        Ok(Reply { result, text: text.to_string(), ..Reply::default() })
    }

    /// The text is what was asked for.
    pub fn answer(result: &impl Serialize, text: impl ToString) -> Result<Reply> {
        Ok(Reply { is_essential: true, ..Reply::new(result, text)? })
    }

    /// The text is a check's findings, which matter only if it has failed.
    pub fn of_check(result: &impl Serialize, text: String, has_passed: bool) -> Result<Reply> {
        let status = u8::from(!has_passed);
        Ok(Reply { is_essential: !has_passed, status, ..Reply::new(result, text)? })
    }

    pub fn verbatim(self) -> Reply {
        Reply { is_verbatim: true, ..self }
    }
}
