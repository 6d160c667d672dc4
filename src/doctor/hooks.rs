//! Whether a client's hooks are in place, and have run.

use std::path::Path;

use chrono::TimeDelta;
use serde_json::Value;
use toolhone_base::{Result, time};
use toolhone_clients::launch::runs;
use toolhone_clients::{Client, project_folders, read_settings};
use toolhone_core::json::Lenient;
use toolhone_loader::journal;
use toolhone_workspace::places::abbreviated;

use super::Examination;

/// One of our handlers, in a client's settings.
struct Handler<'a> {
    file: &'a Path,
    event: &'a str,
    /// Of its group, and within that.
    position: String,
    entry: &'a Value,
}

fn command(entry: &Value) -> Vec<String> {
    entry["command"].as_str().and_then(shlex::split).unwrap_or_default()
}

impl Examination<'_> {
    pub(super) fn hooks(&mut self, client: Client) -> Result<()> {
        let Some(hooks) = &client.hooks else { return Ok(()) };
        let projects = [None].into_iter().chain(project_folders(self.here).into_iter().map(Some));
        for file in projects.filter_map(|project| client.hooks_file(project)) {
            let (settings, folders) = (read_settings(&file)?, self.folders);
            let ours = |event: &'static str| {
                let groups = settings["hooks"][event].list().iter().enumerate();
                let mut handlers = groups.flat_map(|(first, group)| {
                    group["hooks"]
                        .list()
                        .iter()
                        .enumerate()
                        .map(move |(second, entry)| (format!("{first}:{second}"), entry))
                });
                let (position, entry) =
                    handlers.find(|(_, entry)| runs(&command(entry), "hook", folders))?;
                Some(Handler { file: &file, event, position, entry })
            };
            let Some(at_start) = ours("SessionStart") else { continue };
            let name = format!("hook, {client}");
            if !self.can_start(&name, &command(at_start.entry), "hook") {
                break;
            }
            if settings["disableAllHooks"] == true || settings["hooksConfig"]["enabled"] == false {
                self.fail(
                    &name,
                    format!("{} turns all hooks off", abbreviated(&file)),
                    "Turn them on there",
                );
                break;
            }
            self.handler(&name, client, &at_start, &format!("hook-{client}"))?;
            let name = format!("hints, {client}");
            match ours(hooks.prompt_event) {
                Some(on_prompt) => {
                    self.handler(&name, client, &on_prompt, &format!("prompt-{client}"))?
                }
                None if self.settings.hook.hints => self.warn(
                    &name,
                    "the hook does not run on prompts",
                    "Run `toolhone install hook` again",
                ),
                None => {}
            }
            break;
        }
        Ok(())
    }

    fn handler(
        &mut self,
        name: &str,
        client: Client,
        handler: &Handler<'_>,
        route: &str,
    ) -> Result<()> {
        let Handler { file, event, position, entry } = handler;
        let is_trusted = client
            .hooks
            .as_ref()
            .map_or(Ok(true), |hooks| (hooks.is_trusted)(file, event, position, entry))?;
        let latest = self.latest_sessions.get(client.into_str()).map(|&start| time::instant(start));
        match journal::last_seen(self.folders, route) {
            _ if !is_trusted => {
                let detail =
                    format!("{} skips it in silence, since it is not trusted yet", client.title);
                self.fail(name, detail, &format!("Start `{client}`, and trust it under /hooks"));
            }
            None => self.warn(name, "it is installed, and has not run yet", "Start a new session"),
            Some(seen) if latest.is_some_and(|latest| latest - seen > TimeDelta::days(1)) => {
                let detail =
                    format!("it last ran {}, and sessions have begun since", self.ago(seen));
                self.warn(name, detail, "Check the client's own list of hooks");
            }
            Some(seen) => self.pass(name, format!("it last ran {}", self.ago(seen))),
        }
        Ok(())
    }
}
