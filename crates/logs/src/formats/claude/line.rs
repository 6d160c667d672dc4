//! One record of a session. These are the bulk of most logs, so only the fields in use are parsed.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::SeqAccess;
use serde_json::Value;
use serde_json::value::RawValue;
use toolhone_base::key;

use crate::loose::{Loose, Object, Shape, Text};
use crate::transcript::UNIQUE_ID;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Line<'a> {
    pub r#type: Text<'a>,
    pub subtype: Text<'a>,
    pub uuid: Text<'a>,
    pub session_id: Text<'a>,
    /// The spelling of headless `stream-json` output.
    #[serde(rename = "session_id")]
    pub stream_session_id: Text<'a>,
    #[serde(rename = "parent_tool_use_id")]
    pub stream_parent: Text<'a>,
    pub timestamp: Text<'a>,
    pub version: Text<'a>,
    pub cwd: Text<'a>,
    pub is_sidechain: Text<'a>,
    pub is_meta: Text<'a>,
    pub is_compact_summary: Text<'a>,
    pub tool_denial_kind: Text<'a>,
    pub plan_content: Text<'a>,
    pub agent_setting: Text<'a>,
    pub attribution_agent: Text<'a>,
    pub attribution_skill: Text<'a>,
    pub attribution_mcp_server: Text<'a>,
    #[serde(rename = "sourceToolUseID")]
    pub source_call: Text<'a>,
    pub content: Text<'a>,
    pub message: Object<Message<'a>>,
    pub data: Object<Box<Progress<'a>>>,
    pub attachment: Option<&'a RawValue>,
    pub origin: Value,
    pub shape: Value,
    pub tools: Value,
}

impl Line<'_> {
    /// The same in every copy of the record, which is `written` so.
    pub fn id(&self, written: &[u8]) -> u64 {
        key(&[if self.uuid.len() < UNIQUE_ID { written } else { self.uuid.as_bytes() }])
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Progress<'a> {
    pub r#type: Text<'a>,
    pub message: Object<Line<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Message<'a> {
    pub id: Text<'a>,
    pub stop_reason: Text<'a>,
    pub content: Loose<Content<'a>>,
    pub usage: Object<Usage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Usage<'a> {
    pub input_tokens: Text<'a>,
    pub output_tokens: Text<'a>,
    pub cache_read_input_tokens: Text<'a>,
    pub cache_creation_input_tokens: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Block<'a> {
    pub r#type: Text<'a>,
    pub text: Text<'a>,
    pub id: Text<'a>,
    pub name: Text<'a>,
    pub input: Option<&'a RawValue>,
    pub tool_use_id: Text<'a>,
    pub is_error: Text<'a>,
    pub content: Option<&'a RawValue>,
}

#[derive(Default)]
pub struct Content<'a>(pub Vec<Block<'a>>);

impl<'de: 'a, 'a> Shape<'de> for Content<'a> {
    fn from_text(text: Cow<'de, str>) -> Self {
        Content(vec![Block { r#type: Loose("text".into()), text: Loose(text), ..Block::default() }])
    }

    fn from_list<A: SeqAccess<'de>>(mut list: A) -> Result<Self, A::Error> {
        let mut blocks = Vec::new();
        while let Some(Loose::<Option<Block<'a>>>(block)) = list.next_element()? {
            blocks.extend(block);
        }
        Ok(Content(blocks))
    }
}
