//! Responses, in the encoding of their request, as OTLP/HTTP prescribes them.

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use hyper::{Response, StatusCode};
use prost::Message;
use serde_json::json;
use toolhone_logs::Encoding;

pub const PROTOBUF: &str = "application/x-protobuf";
pub const JSON: &str = "application/json";

pub type Answer = Response<Full<Bytes>>;

/// `google.rpc.Status`, whose code OTLP does not use.
#[derive(Message)]
struct Status {
    #[prost(string, tag = "2")]
    message: String,
}

/// `ExportTraceServiceResponse`.
#[derive(Message)]
struct Exported {
    #[prost(message, optional, tag = "1")]
    partial_success: Option<PartialSuccess>,
}

#[derive(Message)]
struct PartialSuccess {
    #[prost(uint64, tag = "1")]
    rejected_spans: u64,
    #[prost(string, tag = "2")]
    error_message: String,
}

pub fn answer(status: StatusCode, kind: &'static str, body: impl Into<Bytes>) -> Answer {
    let mut answer = Response::new(Full::new(body.into()));
    *answer.status_mut() = status;
    answer.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    answer
}

pub fn exported(encoding: Encoding, rejected_spans: u64, error_message: String) -> Answer {
    let partial =
        json!({"rejectedSpans": rejected_spans.to_string(), "errorMessage": error_message});
    let partial_success =
        (rejected_spans > 0).then_some(PartialSuccess { rejected_spans, error_message });
    match (encoding, partial_success) {
        (Encoding::Json, None) => answer(StatusCode::OK, JSON, "{}"),
        (Encoding::Json, _) => {
            answer(StatusCode::OK, JSON, json!({"partialSuccess": partial}).to_string())
        }
        (Encoding::Protobuf, partial_success) => {
            answer(StatusCode::OK, PROTOBUF, Exported { partial_success }.encode_to_vec())
        }
    }
}

pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Refusal {
        Refusal { status, message: message.into() }
    }

    pub fn answer(self, encoding: Encoding) -> Answer {
        let Refusal { status, message } = self;
        let mut answer = match encoding {
            Encoding::Json => answer(status, JSON, json!({"message": message}).to_string()),
            Encoding::Protobuf => answer(status, PROTOBUF, Status { message }.encode_to_vec()),
        };
        let header = match status {
            StatusCode::TOO_MANY_REQUESTS => Some((RETRY_AFTER, "1")),
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "5")),
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            _ => None,
        };
        answer.headers_mut().extend(header.map(|(name, it)| (name, HeaderValue::from_static(it))));
        answer
    }
}
