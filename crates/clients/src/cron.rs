//! The user's crontab, through the `crontab` program.

use std::io::Write;
use std::process::{Command, Stdio};

use chrono::NaiveTime;
use toolhone_base::{Code, Error, Result};

fn failed(cause: impl std::fmt::Display) -> Error {
    let hint = "Install cron, or schedule `toolhone run --quiet` with a systemd timer, launchd or Task Scheduler";
    Error::new(Code::Peer, format!("`crontab` failed: {cause}"), hint)
}

pub fn read() -> Result<Vec<u8>> {
    let output = Command::new("crontab").arg("-l").env("LC_ALL", "C").stdin(Stdio::null()).output();
    let output = output.map_err(failed)?;
    let said = String::from_utf8_lossy(&output.stderr);
    // Any other failure must not pass for an empty table, or writing would wipe it.
    match output.status.success() || said.contains("no crontab") || said.contains("No such file") {
        true => Ok(output.stdout),
        false => Err(failed(said.trim())),
    }
}

pub fn write(table: &[u8]) -> Result<()> {
    let mut command = Command::new("crontab");
    command.arg("-").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(failed)?;
    let written = child.stdin.take().map_or(Ok(()), |mut input| input.write_all(table));
    let output = child.wait_with_output().map_err(failed)?;
    let said = String::from_utf8_lossy(&output.stderr);
    if output.status.success() { written.map_err(failed) } else { Err(failed(said.trim())) }
}

/// The command of a line that has one, as the shell gets it.
pub fn command_of(line: &str) -> Option<String> {
    let line = Some(line.trim()).filter(|line| !line.starts_with('#'))?;
    let fields = if line.starts_with('@') { 1 } else { 5 };
    let command = (0..fields)
        .try_fold(line, |rest, _| Some(rest.split_once(char::is_whitespace)?.1.trim_start()))?;
    Some(command.replace("\\%", "%"))
}

/// The table with `entry` in place of the lines that are ours, or at its end.
pub fn with_entry(
    table: &str,
    is_ours: &dyn Fn(&str) -> bool,
    entry: Option<(NaiveTime, &str)>,
) -> String {
    // To cron, a bare % ends the command.
    let mut entry = entry.map(|(time, command)| {
        format!("{} * * * {}\n", time.format("%-M %-H"), command.replace('%', "\\%"))
    });
    let line = |line: &str| match command_of(line).is_some_and(|command| is_ours(&command)) {
        true => entry.take().unwrap_or_default(),
        false => line.into(),
    };
    let kept: String = table.split_inclusive('\n').map(line).collect();
    let gap = if kept.is_empty() || kept.ends_with('\n') { "" } else { "\n" };
    entry.map_or(kept.clone(), |entry| format!("{kept}{gap}{entry}"))
}
