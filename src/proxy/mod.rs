//! A relay between a client and one server. It shortens the tool list, gives the agent
//! ways to what was left out, and journals calls. Every other message passes as it is.

mod answers;
mod conversation;
mod raw;
mod tool_list;

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::ExitStatus;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use conversation::{Conversation, Passage};
use signal_hook::consts::SIGTERM;
use toolhone_base::{Error, Result};
use toolhone_net::Child;
use toolhone_net::mcp::{LONGEST_MESSAGE, Remote};

pub use tool_list::Options;

/// How long a server has to leave once either side has hung up, and again once it is told to.
const GRACE: Duration = Duration::from_secs(4);
const TERMINATION_GRACE: Duration = Duration::from_secs(2);

enum News {
    ClientLeft,
    OutputEnded,
    #[cfg_attr(not(unix), expect(dead_code))]
    Signal(i32),
}

type Shared = Arc<Mutex<Conversation>>;

fn lock(shared: &Shared) -> MutexGuard<'_, Conversation> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Relays until the server ends, and gives its status.
pub fn relay(command: &[OsString], options: Options) -> Result<Option<ExitStatus>> {
    let (tell, news) = mpsc::channel();
    // First, so that a signal cannot end us and leave the server behind.
    #[cfg(unix)]
    listen_for_signals(tell.clone());
    let mut child = Child::spawn(&mut toolhone_net::command(command))?;
    let pipes = child.process.stdin.take().zip(child.process.stdout.take());
    let (to_server, from_server) =
        pipes.ok_or_else(|| Error::internal("the server has no pipes"))?;
    // The snapshot is read while the server starts.
    let shared = pump(options, to_server, from_server, tell);
    let status = supervise(&mut child, &news);
    lock(&shared).close();
    Ok(status)
}

/// The same for a remote server. It ends when the client has left and the replies are in.
pub fn relay_remote(url: &str, headers: Vec<(String, String)>, options: Options) -> Result<()> {
    let (tell, news) = mpsc::channel();
    #[cfg(unix)]
    listen_for_signals(tell.clone());
    let (remote, to_server, from_server) = Remote::start(url, headers).map_err(Error::internal)?;
    let shared = pump(options, to_server, from_server, tell);
    if let Ok(News::ClientLeft) = news.recv() {
        let _ = news.recv_timeout(GRACE);
    }
    lock(&shared).close();
    remote.end();
    Ok(())
}

/// An error in either pump means that one side has gone, which is the same news as its end.
fn pump(
    options: Options,
    to_server: impl Write + Send + 'static,
    from_server: impl Read + Send + 'static,
    tell: Sender<News>,
) -> Shared {
    let shared = Arc::new(Mutex::new(Conversation::new(options)));
    let (upward, downward) = ((shared.clone(), tell.clone()), (shared.clone(), tell));
    thread::spawn(move || {
        let _ = pump_to_server(&upward.0, to_server);
        upward.1.send(News::ClientLeft)
    });
    thread::spawn(move || {
        let _ = pump_to_client(&downward.0, from_server);
        downward.1.send(News::OutputEnded)
    });
    shared
}

#[cfg(unix)]
fn listen_for_signals(tell: Sender<News>) {
    use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2};
    let wanted = [SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD];
    if let Ok(mut signals) = signal_hook::iterator::Signals::new(wanted) {
        // SIGCHLD only wakes the supervisor, so it travels as 0, which is no signal.
        let number = |signal| if signal == SIGCHLD { 0 } else { signal };
        thread::spawn(move || {
            signals.forever().try_for_each(|signal| tell.send(News::Signal(number(signal))))
        });
    }
}

/// Passes signals on, and sees that the server ends when the conversation has.
fn supervise(child: &mut Child, news: &Receiver<News>) -> Option<ExitStatus> {
    let (mut terminate_at, mut kill_at, mut output_ended) = (None, None, false);
    let is_due = |time: Option<Instant>| time.is_some_and(|time| time <= Instant::now());
    while !child.has_exited() && !is_due(kill_at) {
        let pause =
            Duration::from_millis(if terminate_at.or(kill_at).is_some() { 20 } else { 5000 });
        match news.recv_timeout(pause) {
            Ok(News::Signal(number)) => {
                child.signal(number);
                kill_at =
                    kill_at.or((number == SIGTERM).then(|| Instant::now() + TERMINATION_GRACE));
            }
            Ok(ending) => {
                output_ended |= matches!(ending, News::OutputEnded);
                terminate_at.get_or_insert(Instant::now() + GRACE);
            }
            Err(mpsc::RecvTimeoutError::Disconnected) => thread::sleep(pause),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
        }
        if is_due(terminate_at) && kill_at.is_none() {
            child.signal(SIGTERM);
            kill_at = Some(Instant::now() + TERMINATION_GRACE);
        }
    }
    let status = child.end();
    // Its last words may still be in the pipe.
    let deadline = Instant::now() + TERMINATION_GRACE;
    while !output_ended
        && let Ok(news) = news.recv_timeout(deadline.saturating_duration_since(Instant::now()))
    {
        output_ended = matches!(news, News::OutputEnded);
    }
    status
}

fn pump_to_server(shared: &Shared, mut server: impl Write) -> io::Result<()> {
    each_line(io::stdin().lock(), |line, rest| {
        let passage =
            if rest.is_some() { Passage::Unchanged } else { lock(shared).hear_client(line) };
        match passage {
            Passage::Unchanged => pass(line, rest, &mut server),
            Passage::Changed(message) => server.write_all(message.as_bytes()),
            Passage::Answered(reply) => pass(reply.as_bytes(), None, &mut io::stdout().lock()),
        }
    })
}

fn pump_to_client(shared: &Shared, server: impl Read) -> io::Result<()> {
    each_line(BufReader::with_capacity(64 << 10, server), |line, rest| {
        let (stray, message) = line.split_at(stray_text(line, rest.is_none()));
        if message.is_empty() {
            // A closed standard error is no reason to stop.
            return pass(stray, rest, &mut io::stderr()).or(Ok(()));
        }
        let _ = io::stderr().write_all(stray);
        let changed = rest.is_none().then(|| lock(shared).hear_server(message)).flatten();
        if rest.is_some() {
            lock(shared).hear_long_reply(message);
        }
        pass(changed.as_ref().map_or(message, String::as_bytes), rest, &mut io::stdout().lock())?;
        // After the reply has gone, so that the client never waits for the disk.
        lock(shared).write_journal();
        Ok(())
    })
}

/// How much of a line is a server's stray logging, which belongs on standard error.
fn stray_text(line: &[u8], is_whole: bool) -> usize {
    let is_json = |bytes: &[u8]| serde_json::from_slice::<serde::de::IgnoredAny>(bytes).is_ok();
    let is_message = memchr::memmem::find(line, b"\"jsonrpc\"").is_some();
    match line.trim_ascii_start() {
        // A dictionary that Python or Node printed opens as no JSON does.
        [b'{', rest @ ..] if matches!(rest.trim_ascii_start(), [b'"' | b'}', ..]) => 0,
        [b'[', ..] if !is_whole || is_json(line) => 0,
        // A log line with no end of its own runs into the next message.
        _ => memchr::memchr(b'{', line)
            .filter(|&at| is_message && is_json(&line[at..]))
            .unwrap_or(line.len()),
    }
}

/// Visits each line. Of one that is too long to hold, it gives the start and the reader.
fn each_line(
    mut input: impl BufRead,
    mut visit: impl FnMut(&[u8], Option<&mut dyn BufRead>) -> io::Result<()>,
) -> io::Result<()> {
    let mut line = Vec::new();
    while input.by_ref().take(LONGEST_MESSAGE).read_until(b'\n', &mut line)? > 0 {
        let is_cut = line.len() as u64 == LONGEST_MESSAGE && !line.ends_with(b"\n");
        visit(&line, if is_cut { Some(&mut input) } else { None })?;
        line.clear();
        line.shrink_to(64 << 10);
    }
    Ok(())
}

/// Writes a line; and, if it was cut, streams the rest of it.
fn pass(
    line: &[u8],
    mut rest: Option<&mut dyn BufRead>,
    output: &mut impl Write,
) -> io::Result<()> {
    output.write_all(line)?;
    while let Some(input) = &mut rest {
        let mut piece = Vec::new();
        input.take(1 << 20).read_until(b'\n', &mut piece)?;
        output.write_all(&piece)?;
        if piece.last().is_none_or(|&last| last == b'\n') {
            break;
        }
    }
    output.flush()
}
