//! Server-sent events.

use std::io::{BufRead, BufReader, Read};
use std::time::Duration;

use super::LONGEST_MESSAGE;

/// The data of each event that has any, until the stream ends or breaks.
pub struct Events {
    stream: BufReader<Box<dyn Read + Send>>,
    pub last_id: Option<String>,
    /// How long the server wants a client to wait before it connects again.
    pub retry: Duration,
}

impl Events {
    pub fn new(stream: impl Read + Send + 'static) -> Events {
        Events {
            stream: BufReader::new(Box::new(stream)),
            last_id: None,
            retry: Duration::from_secs(1),
        }
    }
}

impl Iterator for Events {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        let (mut data, mut event) = (String::new(), self.stream.by_ref().take(LONGEST_MESSAGE));
        loop {
            let mut line = String::new();
            let has_ended = event.read_line(&mut line).ok()? == 0;
            let line = line.trim_end_matches(['\r', '\n']);
            match line.split_once(':').unwrap_or((line, "")) {
                ("data", part) => data.extend([part, "\n"]),
                ("id", id) => self.last_id = Some(id.trim().into()),
                ("retry", wait) => {
                    self.retry = wait.trim().parse().map_or(self.retry, Duration::from_millis)
                }
                _ if line.is_empty() && !data.trim().is_empty() => return Some(data),
                _ if has_ended => return None,
                _ => {}
            }
        }
    }
}
