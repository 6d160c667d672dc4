//! What each path of the service does.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use hyper::body::{Bytes, Incoming};
use hyper::header::{
    ALLOW, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, ETAG, HeaderMap, HeaderName, HeaderValue,
    IF_NONE_MATCH,
};
use hyper::http::request::Parts;
use hyper::{Method, Request, StatusCode};
use serde_json::json;
use tokio::task::spawn_blocking;
use toolhone_base::key;
use toolhone_core::text;
use toolhone_loader::{SNAPSHOT, journal};
use toolhone_logs::{Encoding, Reception};
use toolhone_workspace::{Folders, clock, files};

use super::answer::{Answer, JSON, PROTOBUF, Refusal, answer, exported};
use super::body::{self, Room};
use super::guard::Guard;
use super::spool::Spool;

pub struct Service {
    guard: Guard,
    room: Room,
    spans: Spool,
    records: Spool,
    snapshot_file: PathBuf,
    snapshot: Mutex<Option<Snapshot>>,
}

/// Every response shares the one copy.
#[derive(Clone)]
struct Snapshot {
    stamp: (u64, u64),
    bytes: Bytes,
    tag: String,
}

/// How many were accepted and how many rejected, and why the first of those was.
type Counts = (u64, u64, String);

fn header(headers: &HeaderMap, name: HeaderName) -> String {
    let value = headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

fn unavailable(message: &str) -> Refusal {
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message)
}

impl Service {
    pub fn new(folders: &Folders, guard: Guard, complain: fn(&str)) -> Service {
        let [spans, records] =
            journal::RECEIVED.map(|it| Spool::start(folders.clone(), it, complain));
        let snapshot_file = folders.state(SNAPSHOT.name);
        let (room, snapshot) = Default::default();
        Service { guard, room, spans, records, snapshot_file, snapshot }
    }

    pub async fn answer(&self, request: Request<Incoming>) -> Result<Answer, Infallible> {
        let (head, mut body) = request.into_parts();
        let is_protobuf = header(&head.headers, CONTENT_TYPE) == PROTOBUF;
        let encoding = if is_protobuf { Encoding::Protobuf } else { Encoding::Json };
        let answer = self.route(&head, &mut body, encoding).await;
        body::drain(body);
        Ok(answer.unwrap_or_else(|refusal| refusal.answer(encoding)))
    }

    async fn route(
        &self,
        head: &Parts,
        body: &mut Incoming,
        encoding: Encoding,
    ) -> Result<Answer, Refusal> {
        let (headers, path) = (&head.headers, head.uri.path());
        self.guard.check_origin(headers)?;
        if path != "/healthz" {
            self.guard.check_token(headers)?;
        }
        match (&head.method, path) {
            (&Method::GET | &Method::HEAD, "/healthz") => {
                Ok(answer(StatusCode::OK, "text/plain", "ok\n"))
            }
            (&Method::GET | &Method::HEAD, "/v1/snapshot") => self.give_snapshot(headers),
            (&Method::POST, "/v1/traces") => {
                if ![PROTOBUF, JSON].contains(&&*header(headers, CONTENT_TYPE)) {
                    let message = format!("send traces as {PROTOBUF} or {JSON}");
                    return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
                }
                let read = move |body: Vec<u8>| Reception::of_traces(body.into(), encoding);
                let (_, rejected, complaint) =
                    self.receive(headers, body, &self.spans, read).await?;
                Ok(exported(encoding, rejected, complaint))
            }
            (&Method::POST, "/v1/records") => {
                let now =
                    clock().map_err(|fault| unavailable(&fault.to_string()))?.timestamp_millis();
                let read = move |body: Vec<u8>| Reception::of_records(&body, now);
                let (accepted, rejected, message) =
                    self.receive(headers, body, &self.records, read).await?;
                let counts = json!({"accepted": accepted, "rejected": rejected, "message": text::non_empty(&message)});
                Ok(answer(StatusCode::OK, JSON, counts.to_string()))
            }
            (_, "/healthz" | "/v1/snapshot" | "/v1/traces" | "/v1/records") => {
                let allowed = if path.ends_with('s') { "POST" } else { "GET, HEAD" };
                let refusal =
                    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("use {allowed}"));
                let mut answer = refusal.answer(encoding);
                answer.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
                Ok(answer)
            }
            _ => Err(Refusal::new(
                StatusCode::NOT_FOUND,
                "the paths are /v1/traces, /v1/records, /v1/snapshot and /healthz",
            )),
        }
    }

    async fn receive(
        &self,
        headers: &HeaderMap,
        body: &mut Incoming,
        spool: &Spool,
        read: impl FnOnce(Vec<u8>) -> Result<Reception, String> + Send + 'static,
    ) -> Result<Counts, Refusal> {
        let is_zipped = match &*header(headers, CONTENT_ENCODING) {
            "" | "identity" => false,
            "gzip" => true,
            _ => {
                return Err(Refusal::new(
                    StatusCode::UNSUPPORTED_MEDIA_TYPE,
                    "compress with gzip, or not at all",
                ));
            }
        };
        let (body, share) = self.room.read(body).await?;
        let reception = spawn_blocking(move || {
            // The room is held until the work ends, also if its sender has left.
            let _share = share;
            let body = if is_zipped { body::unzipped(&body)? } else { body };
            read(body)
                .map_err(|cause| Refusal::new(StatusCode::BAD_REQUEST, text::quotable(&cause)))
        });
        let failed =
            |_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the body could not be read");
        let mut reception = reception.await.map_err(failed)??;
        let counts =
            (reception.accepted, reception.rejected, std::mem::take(&mut reception.complaint));
        let definitions: usize = reception.definitions.iter().map(|(_, line)| line.len()).sum();
        let share = self.room.take(reception.lines.len() + definitions)?;
        match reception.accepted == 0 || spool.keep(reception, share).await {
            true => Ok(counts),
            false => Err(unavailable("it could not be written to disk; try again")),
        }
    }

    fn give_snapshot(&self, headers: &HeaderMap) -> Result<Answer, Refusal> {
        let Snapshot { bytes, tag, .. } = self.snapshot().map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Refusal::new(
                StatusCode::NOT_FOUND,
                "no snapshot has been published; run `toolhone run`",
            ),
            _ => unavailable(&format!("the snapshot cannot be read: {cause}")),
        })?;
        let known = headers.get_all(IF_NONE_MATCH).iter().flat_map(HeaderValue::to_str);
        let mut answer = match known.into_iter().any(|tags| tags.contains(&tag) || tags == "*") {
            true => answer(StatusCode::NOT_MODIFIED, JSON, ""),
            false => answer(StatusCode::OK, JSON, bytes),
        };
        answer.headers_mut().extend(HeaderValue::try_from(tag).map(|tag| (ETAG, tag)));
        answer.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        Ok(answer)
    }

    fn snapshot(&self) -> io::Result<Snapshot> {
        let file = fs::metadata(&self.snapshot_file)?;
        let stamp = files::stamp(file.len(), file.modified());
        let mut known = self.snapshot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = known.as_ref().filter(|known| known.stamp == stamp) {
            return Ok(known.clone());
        }
        let bytes = Bytes::from(fs::read(&self.snapshot_file)?);
        let tag = format!("\"{:016x}\"", key(&[&bytes]));
        Ok(known.insert(Snapshot { stamp, bytes, tag }).clone())
    }
}
