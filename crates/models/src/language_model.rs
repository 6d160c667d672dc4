//! Asks a language model, within its allowance of calls, and remembers its answers. Off unless configured.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use itertools::Itertools;
use serde_json::{Value, json};
use toolhone_base::{Code, Error, Result, settings};
use toolhone_core::json::Lenient;
use toolhone_core::{pattern, text};
use toolhone_workspace::files;

use crate::endpoint::{Endpoint, Failure, Retry};

pub struct LanguageModel<'a> {
    pub(crate) settings: &'a settings::LanguageModel,
    cache: PathBuf,
    endpoint: Endpoint<'a>,
    calls: Cell<usize>,
    /// After one question has failed all its tries, the rest are not asked.
    is_down: Cell<bool>,
}

pub(crate) struct Question {
    pub instructions: String,
    /// It is redacted before it is sent.
    pub data: Value,
    /// The schemas of the answer's fields.
    pub fields: Value,
    pub temperature: f64,
}

impl<'a> LanguageModel<'a> {
    pub fn new(settings: &'a settings::LanguageModel, cache: PathBuf, folder: &'a Path) -> Self {
        let endpoint = Endpoint::new(settings, folder);
        LanguageModel { settings, cache, endpoint, calls: Cell::new(0), is_down: Cell::new(false) }
    }

    /// Its name, and where it is.
    pub fn title(&self) -> String {
        match self.settings.named_model() {
            Some(model) => format!("{model} ({})", self.endpoint.place()),
            None => self.endpoint.place(),
        }
    }

    pub fn calls_left(&self) -> usize {
        self.settings.max_calls.saturating_sub(self.calls.get())
    }

    pub(crate) fn may_ask(&self) -> bool {
        self.calls_left() > 0 && !self.is_down.get() && !self.endpoint.is_withheld()
    }

    pub(crate) fn has_answered(&self, question: &Question) -> bool {
        self.request(question).1.exists()
    }

    /// The request, and where its answer is cached.
    fn request(
        &self,
        Question { instructions, data, fields, temperature }: &Question,
    ) -> (Value, PathBuf) {
        let required = fields.fields().map(|(name, _)| name).collect_vec();
        let schema = json!({"type": "object", "required": required, "properties": fields, "additionalProperties": false});
        let settings::LanguageModel { url, command, client, model, .. } = self.settings;
        let body = json!({
            "model": model,
            "temperature": temperature,
            "max_tokens": 1024,
            "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "strict": true, "schema": schema}},
            "messages": [
                {"role": "system", "content": instructions},
                {"role": "user", "content": redacted(data).to_string()},
            ],
        });
        let client = client.map_or(String::new(), |client| format!(" {client:?}"));
        let cached = self.cache.join(text::digest(&format!("{url:?} {command:?} {body}{client}")));
        (body, cached)
    }

    /// None if it gave nothing that `read` takes, or was not asked.
    pub(crate) fn ask<T>(
        &self,
        question: &Question,
        read: &dyn Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let (body, cached) = self.request(question);
        if let Ok(answer) = serde_json::from_slice(&fs::read(&cached).unwrap_or_default()) {
            return Ok(read(&answer));
        }
        let mut failure: Option<Failure> = None;
        for attempt in 0..=self.settings.retries {
            if !self.may_ask() {
                break;
            }
            match failure.as_ref().map(|failure| failure.retry) {
                Some(Retry::Never) => break,
                Some(Retry::After(pause)) => thread::sleep(pause),
                Some(Retry::Soon) => thread::sleep(Duration::from_millis(200 << attempt.min(6))),
                None => {}
            }
            self.calls.set(self.calls.get() + 1);
            let reply = self.endpoint.send(&body);
            let answer = reply.as_ref().ok().and_then(|reply| answer_in(reply));
            failure = reply.err();
            if let Some((value, answer)) = answer.and_then(|answer| Some((read(&answer)?, answer)))
            {
                files::replace(&cached, answer.to_string().as_bytes())?;
                return Ok(Some(value));
            }
        }
        self.is_down.set(self.is_down.get() || failure.is_some());
        let Some(Failure { cause, .. }) = failure else { return Ok(None) };
        let hint = "Check `[judge.llm]` in your settings, and that the model is running";
        Err(Error::new(Code::Peer, format!("the language model failed: {cause}"), hint))
    }
}

fn redacted(data: &Value) -> Value {
    match data {
        Value::String(words) => text::redact(words).into(),
        Value::Array(items) => items.iter().map(redacted).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| (name.clone(), redacted(value))).collect()
        }
        other => other.clone(),
    }
}

/// The JSON object in a reply, which is a chat completion or the bare text of one; or its only word.
fn answer_in(reply: &str) -> Option<Value> {
    let completion: Value = serde_json::from_str(reply).unwrap_or_default();
    let content = completion["choices"][0]["message"]["content"].as_str().unwrap_or(reply);
    // Thinking that is never closed runs to the end, and some templates leave out its opening.
    let thinking = pattern!(r"(?is)\A.*</think(?:ing)?>|<think(?:ing)?>.*\z");
    let content = thinking.replace_all(content, "");
    let object = content.match_indices('{').take(20).find_map(|(start, _)| {
        serde_json::Deserializer::from_str(&content[start..]).into_iter().next()?.ok()
    });
    object.or_else(|| content.split_whitespace().exactly_one().ok().map(Value::from))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn thinking_is_never_taken_for_the_answer() {
        let answer = Some(json!({"tool": "b"}));
        assert_eq!(
            answer_in("<think>{\"tool\": \"a\"}</think>```json\n{\"tool\": \"b\"}\n```"),
            answer
        );
        assert_eq!(answer_in("{\"tool\": \"a\"}? No.</think>{\"tool\": \"b\"}"), answer);
        assert_eq!(answer_in("{\"tool\": \"b\"} <think>or {\"tool\": \"a\"}"), answer);
        assert_eq!(answer_in("<think>maybe {\"tool\": \"a\"}"), None);
    }
}
