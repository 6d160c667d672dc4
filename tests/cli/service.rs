//! `serve --http`, spoken to as a sender would.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::scavenge::stored;
use crate::spans::{TRACK, Trace, definitions, protobuf};
use crate::world::{World, assert_has, files_under, night};

const JSON: &str = "Content-Type: application/json";
const PROTOBUF: &str = "Content-Type: application/x-protobuf";

/// A program that says where it listens, and is killed when this is dropped.
pub struct Listener {
    process: Child,
    pub address: String,
}

impl Listener {
    pub fn start(command: &mut Command) -> Listener {
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut said = BufReader::new(process.stderr.take().unwrap()).lines().map(Result::unwrap);
        let address = said.find_map(|line| Some(line.split_once("listening on http://")?.1.into()));
        std::thread::spawn(move || said.count());
        Listener { process, address: address.expect("it listens") }
    }

    pub fn service(world: &World) -> Listener {
        Listener::start(&mut world.command(&["serve", "--http", "0"]))
    }

    fn ask(&self, line: &str, headers: &[&str], body: impl AsRef<[u8]>) -> (u16, String) {
        ask(&self.address, line, headers, body.as_ref()).unwrap()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn open(address: &str, line: &str, headers: &[&str], length: usize) -> Option<TcpStream> {
    let mut stream = TcpStream::connect(address).ok()?;
    let host = if headers.iter().any(|it| it.starts_with("Host")) { "X-Host" } else { "Host" };
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let head = format!("{line} HTTP/1.1\r\n{host}: {address}\r\nConnection: close\r\n{headers}");
    stream
        .write_all(format!("{head}Content-Length: {length}\r\n\r\n").as_bytes())
        .ok()
        .map(|()| stream)
}

/// The status, and the whole response.
fn ask(address: &str, line: &str, headers: &[&str], body: &[u8]) -> Option<(u16, String)> {
    let (mut stream, mut response) = (open(address, line, headers, body.len())?, Vec::new());
    stream.write_all(body).and_then(|()| stream.read_to_end(&mut response)).ok()?;
    let response = String::from_utf8_lossy(&response).into_owned();
    Some((response.get(9..12)?.parse().ok()?, response))
}

fn zipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

fn run_of(session: &str) -> Value {
    let mut trace =
        Trace::of_run(session, night(-1), &format!("Where is the parcel of {session}?"));
    trace.model(&definitions(TRACK), "track_parcel").call(1, "track_parcel").batch()
}

fn on_disk(world: &World) -> String {
    String::from_utf8_lossy(
        &files_under(&world.path("")).into_values().flatten().collect::<Vec<_>>(),
    )
    .into()
}

#[test]
fn traces_come_in_and_the_snapshot_goes_out_while_nights_run() {
    let world = World::new();
    let service = Listener::service(&world);
    assert_eq!(service.ask("GET /healthz", &[], "").0, 200);
    assert_eq!(service.ask("GET /v1/snapshot", &[], "").0, 404);
    let as_json = service.ask(
        "POST /v1/traces",
        &["Content-Type: application/json; charset=utf-8"],
        run_of("a").to_string(),
    );
    assert!(as_json.0 == 200 && as_json.1.ends_with("\r\n{}"), "{as_json:?}");
    let binary = service.ask(
        "POST /v1/traces",
        &[PROTOBUF, "Content-Encoding: gzip"],
        zipped(&protobuf(&run_of("b"))),
    );
    assert_has(&binary.1, &["200 OK", "application/x-protobuf", "content-length: 0"]);
    assert_eq!(world.json(&["run"])["scavenge"]["tools"], json!({"shop/track_parcel": 2}));

    let (_, snapshot) = service.ask("GET /v1/snapshot", &[], "");
    assert!(snapshot.contains(TRACK) && !snapshot.contains("Where is"));
    let known = format!(
        "If-None-Match: {}",
        snapshot.lines().find_map(|it| it.strip_prefix("etag: ")).unwrap()
    );
    assert_eq!(service.ask("GET /v1/snapshot", &[&known], "").0, 304);
    world.json(&["experiment", "pin", "track_parcel"]);
    assert_eq!(service.ask("GET /v1/snapshot", &[&known], "").0, 200);

    // The night deletes the file that the service was adding to.
    world.now.set(night(5));
    world.json(&["run"]);
    assert!(files_under(&world.path(".toolhone/journal")).is_empty());
    assert_eq!(service.ask("POST /v1/traces", &[JSON], run_of("c").to_string()).0, 200);
    assert_eq!(world.json(&["run"])["scavenge"]["calls"], 3);
    assert_eq!(stored(&world, "offer").len(), 6);
}

#[test]
fn nothing_private_is_written_and_forget_reaches_what_was() {
    let world = World::new();
    let service = Listener::service(&world);
    let mut trace = Trace::of_run("a", night(-1), "mail it to jo@example.org");
    let call = [
        ("gen_ai.operation.name", "execute_tool"),
        ("gen_ai.tool.name", "send"),
        ("gen_ai.tool.call.arguments", r#"{"to": "an argument"}"#),
        ("gen_ai.tool.call.result", "a result"),
    ];
    trace.span(1, "send", &call).span(1, "chat", &[("ai.prompt", "a second question")]);
    service.ask("POST /v1/traces", &[JSON], trace.batch().to_string());
    let record = json!({"sessionId": "b", "tool": "send", "context": "password=hunter22", "args": {"to": "an argument", "n": 1}, "result": "a result"});
    let (status, answer) =
        service.ask("POST /v1/records", &[], format!("{record}\n{{\"tool\": \"send\"}}\n"));
    assert_eq!(status, 200);
    assert_has(&answer, &[r#""accepted":1,"rejected":1"#, "record 2: no session_id"]);
    let written = on_disk(&world);
    for private in ["jo@example.org", "hunter22", "an argument", "a result"] {
        assert!(!written.contains(private), "{private}");
    }
    assert_has(&written, &["mail it to [redacted]", "a second question"]);
    world.json(&["forget", "--session", "a", "--yes"]);
    assert!(!on_disk(&world).contains("mail it") && !on_disk(&world).contains("a second question"));
    assert_eq!(service.ask("POST /v1/traces", &[JSON], run_of("c").to_string()).0, 200);
    assert_eq!(world.json(&["scavenge"])["sessions"], 2);
    assert_eq!(
        stored(&world, "arguments").iter().filter(|it| *it == "n:number,to:string").count(),
        1
    );
}

#[test]
fn each_refusal_has_its_status_and_a_bad_span_costs_only_itself() {
    let world = World::new();
    let service = Listener::service(&world);
    let bomb = zipped(&vec![0; 21 << 20]);
    let cases: [(&str, &[&str], &[u8], u16); 11] = [
        ("POST /v1/traces", &[JSON], b"{\"resourceSpans\": [", 400),
        ("POST /v1/traces", &[PROTOBUF], b"\x0a\x7f", 400),
        ("POST /v1/traces", &[JSON, "Content-Encoding: gzip"], b"{}", 400),
        ("POST /v1/records", &[], b"no JSON", 400),
        ("POST /v1/traces", &[PROTOBUF], b"", 200),
        ("POST /v1/traces", &["Content-Type: text/plain"], b"{}", 415),
        ("POST /v1/traces", &[JSON, "Content-Encoding: br"], b"{}", 415),
        ("POST /v1/traces", &[JSON, "Content-Encoding: gzip"], &bomb, 413),
        ("POST /v1/records", &[], &vec![b' '; 21 << 20], 413),
        ("GET /v1/traces", &[], b"", 405),
        ("POST /v1/metrics", &[JSON], b"{}", 404),
    ];
    for (line, headers, body, status) in cases {
        assert_eq!(service.ask(line, headers, body).0, status, "{line} {headers:?}");
    }
    let mut partly = run_of("a");
    partly["resourceSpans"][0]["scopeSpans"][0]["spans"][1]["spanId"] = "0000000000000000".into();
    assert_has(
        &service.ask("POST /v1/traces", &[JSON], partly.to_string()).1,
        &["200 OK", r#"{"partialSuccess":{"rejectedSpans":"1""#],
    );
    assert_has(
        &service.ask("POST /v1/traces", &[PROTOBUF], protobuf(&partly)).1,
        &["200 OK", "\x08\x01\x12", "no span id"],
    );
    assert_eq!(world.json(&["scavenge"])["calls"], 1);

    // The service asks for a body only once it has taken room for it.
    let waiting = [(); 2].map(|()| {
        let mut stream =
            open(&service.address, "POST /v1/traces", &[JSON, "Expect: 100-continue"], 20 << 20)
                .unwrap();
        stream.read_exact(&mut [0; 12]).map(|()| stream).unwrap()
    });
    assert_has(
        &service.ask("POST /v1/traces", &[JSON], vec![b' '; 5 << 20]).1,
        &["429 Too Many", "retry-after: 1"],
    );
    drop(waiting);

    std::fs::remove_dir_all(world.path(".toolhone/journal")).unwrap();
    world.write(".toolhone/journal", "in the way");
    assert_eq!(service.ask("POST /v1/traces", &[JSON], run_of("b").to_string()).0, 503);
}

#[test]
fn it_needs_a_token_beyond_loopback_and_refuses_other_origins() {
    let world = World::new();
    assert_has(&world.failure(&["serve", "--http", "0.0.0.0:0"], 2), &["TOOLHONE_TOKEN"]);
    let open = Listener::service(&world);
    assert_has(&world.failure(&["serve", "--http", &open.address], 2), &["cannot listen"]);
    for foreign in ["Origin: https://example.org", "Origin: null", "Host: rebound.example.org"] {
        assert_eq!(open.ask("POST /v1/records", &[foreign], "{}").0, 403, "{foreign}");
    }
    let guarded =
        Listener::start(world.command(&["serve", "--http", "0"]).env("TOOLHONE_TOKEN", "sesame"));
    let status =
        |headers: &[&str]| guarded.ask("POST /v1/traces", &[&[JSON], headers].concat(), "{}").0;
    assert_eq!([status(&[]), status(&["Authorization: Bearer sesam"])], [401; 2]);
    assert_eq!(status(&["Authorization: Bearer sesame", "Host: toolhone:4318"]), 200);
    assert_eq!(status(&["Authorization: Bearer sesame", "Origin: https://example.org"]), 403);
    assert_eq!(
        [guarded.ask("GET /v1/snapshot", &[], "").0, guarded.ask("GET /healthz", &[], "").0],
        [401, 200]
    );
}

#[test]
fn what_was_acknowledged_is_counted_once_through_kills_and_nights() {
    let world = World::new();
    let mut service = Listener::service(&world);
    let (address, is_over) = (Mutex::new(service.address.clone()), AtomicBool::new(false));
    let send = |sender: usize| {
        let runs = (0..).take_while(|_| !is_over.load(Ordering::Relaxed));
        let acknowledged = runs.inspect(|number| {
            let body = run_of(&format!("{sender}-{number}")).to_string();
            let post = || {
                ask(
                    &{ address.lock().unwrap().clone() },
                    "POST /v1/traces",
                    &[JSON],
                    body.as_bytes(),
                )
            };
            while post().is_none_or(|(status, _)| status != 200) {}
            std::thread::sleep(std::time::Duration::from_millis(20));
        });
        acknowledged.count()
    };
    let acknowledged: usize = std::thread::scope(|scope| {
        let senders = [0, 1, 2, 3].map(|sender| scope.spawn(move || send(sender)));
        for _ in 0..5 {
            world.json(&["scavenge"]);
            // Senders wait meanwhile, so that none posts to a port that another test has taken.
            let mut address = address.lock().unwrap();
            service = Listener::service(&world);
            address.clone_from(&service.address);
        }
        is_over.store(true, Ordering::Relaxed);
        senders.map(|sender| sender.join().unwrap()).iter().sum()
    });
    let counted = world.json(&["scavenge"]);
    assert!(acknowledged > 5);
    assert_eq!([&counted["calls"], &counted["requests"]], [acknowledged; 2]);
}
