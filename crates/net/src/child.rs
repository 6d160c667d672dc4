//! A server's process, with everything that it starts. None of it outlives toolhone.

use std::ffi::OsStr;
use std::io;
use std::process::{self, Command, ExitStatus, Stdio};

use toolhone_base::{Code, Error, Result};

pub struct Child {
    pub process: process::Child,
    /// Ends the server's group if this process is killed outright.
    watchdog: Option<process::Child>,
    is_ended: bool,
}

impl Child {
    /// Starts `command`, whose standard input and output become pipes.
    pub fn spawn(command: &mut Command) -> Result<Child> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        // A launcher such as npx leaves the real server as its child; a group lets us end both.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
        let process = command.spawn().map_err(|cause| {
            let message = format!("cannot start `{}`: {cause}", command.get_program().display());
            Error::new(
                Code::MissingPath,
                message,
                "Check the server's command, and that it is on the PATH",
            )
        })?;
        Ok(Child { watchdog: watch(process.id()).ok(), process, is_ended: false })
    }

    /// Sends a signal to the whole group. Where there are none, it does nothing.
    #[cfg_attr(not(unix), expect(unused_variables))]
    pub fn signal(&self, number: i32) {
        #[cfg(unix)]
        if let Some(signal) = rustix::process::Signal::from_named_raw(number) {
            let _ = rustix::process::kill_process_group(
                rustix::process::Pid::from_child(&self.process),
                signal,
            );
        }
    }

    pub fn has_exited(&mut self) -> bool {
        !matches!(self.process.try_wait(), Ok(None))
    }

    /// Kills whatever is left, and gives the server's status.
    pub fn end(&mut self) -> Option<ExitStatus> {
        if !std::mem::replace(&mut self.is_ended, true) {
            self.signal(9);
            for process in self.watchdog.iter_mut().chain([&mut self.process]) {
                let _ = process.kill().and_then(|()| process.wait());
            }
        }
        self.process.wait().ok()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.end();
    }
}

/// A program with its arguments, found as a shell would find it.
pub fn command(words: &[impl AsRef<OsStr>]) -> Command {
    let program = words.first().map_or(OsStr::new(""), AsRef::as_ref);
    // On Windows, npx and its like are scripts, which are found only by their whole name.
    let found = cfg!(windows).then(|| which::which(program).ok()).flatten();
    let mut command = Command::new(found.unwrap_or(program.into()));
    command.args(words.iter().skip(1));
    command
}

/// The shell's input is a pipe that only we hold, so it ends when we do, however that happens.
#[cfg(unix)]
fn watch(group: u32) -> io::Result<process::Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", r#"read -r _; kill -s KILL -- "-$0""#, &group.to_string()]).env_clear();
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    std::os::unix::process::CommandExt::process_group(&mut shell, 0).spawn()
}

#[cfg(not(unix))]
fn watch(_: u32) -> io::Result<process::Child> {
    Err(io::ErrorKind::Unsupported.into())
}
