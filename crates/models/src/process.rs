//! Runs a program that answers one question.

use std::io::{self, Read, Seek, Write};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use toolhone_core::text;

/// What it printed, up to `longest` bytes. A failure quotes its last words.
///
/// Files stand in for pipes, so that a program that stops reading or writing cannot block us.
pub fn answer(
    mut command: Command,
    question: &str,
    limit: Duration,
    longest: u64,
) -> io::Result<String> {
    let (mut input, output, errors) =
        (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    input.write_all(question.as_bytes()).and_then(|()| input.rewind())?;
    let mut child =
        command.stdin(input).stdout(output.try_clone()?).stderr(errors.try_clone()?).spawn()?;
    let deadline = Instant::now() + limit;
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if Instant::now() < deadline => thread::sleep(Duration::from_millis(5)),
            None => {
                child.kill().and_then(|()| child.wait())?;
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
    };
    let read = |mut file: std::fs::File| {
        file.rewind().and_then(|()| io::read_to_string(file.take(longest)))
    };
    let reply = read(output)?;
    if status.success() {
        return Ok(reply);
    }
    let errors = read(errors).unwrap_or_default();
    let last = reply.lines().chain(errors.lines()).rfind(|line| !line.trim().is_empty());
    let said = last.map_or(String::new(), |line| format!(": {}", text::quotable(line.trim())));
    Err(io::Error::other(format!("{status}{said}")))
}
