//! Narrows a report to some servers or tools.

use itertools::Itertools;
use toolhone_base::{Code, Error, Result, time};
use toolhone_core::cards::{LevelTokens, ServerSavings};
use toolhone_core::text;

use super::{Report, tasks};
use crate::night::Night;
use crate::teach::Scope;

pub struct Focus<'a> {
    pub servers: &'a [String],
    /// Ids or bare names.
    pub tools: &'a [String],
}

fn parts(id: &str) -> (&str, &str) {
    id.split_once('/').unwrap_or(("", id))
}

impl Focus<'_> {
    fn has(&self, id: &str) -> bool {
        let (server, name) = parts(id);
        (self.servers.is_empty() || self.servers.iter().any(|wanted| wanted == server))
            && (self.tools.is_empty()
                || self.tools.iter().any(|wanted| wanted == id || wanted == name))
    }

    /// A misspelt filter would give an empty report that looks like good news.
    fn check(&self, night: &Night) -> Result<()> {
        let ids = || {
            night
                .tools
                .iter()
                .map(|row| &*row.tool)
                .chain(night.scavenge.tools.keys().map(|id| &**id))
        };
        let idle = night.overview.unused.iter().filter_map(|it| it.id.strip_prefix("server/"));
        let servers: Vec<&str> = ids().map(|id| parts(id).0).chain(idle).collect();
        let tools: Vec<&str> = ids().flat_map(|id| [id, parts(id).1]).collect();
        for (noun, wanted, known) in
            [("server", self.servers, servers), ("tool", self.tools, tools)]
        {
            if let Some(unknown) = wanted.iter().find(|name| !known.contains(&name.as_str())) {
                let hint = text::suggestion(unknown, known)
                    .unwrap_or("See `toolhone report --fields tool`".into());
                return Err(Error::new(
                    Code::UnknownTool,
                    format!("the report has no {noun} `{unknown}`"),
                    hint,
                ));
            }
        }
        Ok(())
    }

    fn apply(&self, night: &mut Night) {
        let Night { overview, scavenge, teach, compress, augment, experiments, tools, .. } = night;
        macro_rules! retain {
            ($($list:expr),+) => { $($list.retain(|item| self.has(&item.tool));)+ };
        }
        retain!(
            tools,
            experiments,
            augment.drafts,
            augment.declined,
            compress.over_budget,
            compress.lengthened,
            teach.findings,
            teach.tools
        );
        retain!(teach.uncatalogued, teach.regressions, teach.undiscovered, teach.idle_triggers);
        let has = |id: &str| {
            self.has(id)
                || id.strip_prefix("server/").is_some_and(|it| {
                    self.tools.is_empty() && self.servers.iter().any(|wanted| wanted == it)
                })
        };
        overview.used.retain(|it| has(&it.id));
        overview.unused.retain(|it| has(&it.id));
        overview.skipped.retain(|it| has(&it.id));
        overview.results.retain(|it| has(&it.tool));
        overview.failures.retain(|it| has(&it.tool) || it.subject.as_deref().is_some_and(has));
        (overview.bill, overview.broken_hooks) = Default::default();
        scavenge.tools.retain(|id, _| self.has(id));
        teach.confusions.retain(|pair| self.has(&pair.fitting) || self.has(&pair.called));
        teach.unknown_names.retain(|unknown| {
            self.has(&unknown.name) || unknown.nearest.iter().any(|id| self.has(id))
        });
        teach.invented.retain(|it| self.has(&it.name));
        let has_server = |server: &String| self.tools.is_empty() && self.servers.contains(server);
        teach.unused.retain(|unused| has_server(&unused.server));
        teach.never_loaded.retain(|unloaded| has_server(&unloaded.server));
        let sum = |all: &mut dyn Iterator<Item = &LevelTokens>| {
            let mut sum = LevelTokens::new();
            all.flatten().for_each(|(level, tokens)| *sum.entry(*level).or_default() += tokens);
            sum
        };
        compress.servers.retain_mut(|ServerSavings { server, tools: count, tokens }| {
            let its = || tools.iter().filter(|row| row.server == *server);
            if its().count() < *count {
                (*count, *tokens) = (its().count(), sum(&mut its().map(|row| &row.tokens)));
            }
            *count > 0
        });
        (compress.tools, compress.tokens) =
            (tools.len(), sum(&mut compress.servers.iter().map(|server| &server.tokens)));
    }
}

impl Report {
    /// `scope` has been applied to the events already; here it is only put into words.
    pub fn narrow(&mut self, scope: &Scope, focus: &Focus<'_>) -> Result<()> {
        let is_focused = !(focus.servers.is_empty() && focus.tools.is_empty());
        if is_focused {
            focus.check(&self.night)?;
            focus.apply(&mut self.night);
            self.changes.retain(|change| change.split([' ', ',']).any(|word| focus.has(word)));
        }
        let filters = [
            is_focused.then(|| text::series(&[focus.servers, focus.tools].concat(), 6)),
            scope.project.as_ref().map(|project| format!("the project {project}")),
            scope.since.map(|since| format!("from {}", time::date(since))),
            scope.until.map(|until| format!("before {}", time::date(until))),
        ];
        let filters: Vec<String> = filters.into_iter().flatten().collect();
        if !filters.is_empty() {
            self.scope = Some(filters.join(", "));
            // Advice on the set-up as a whole cannot be drawn from a part of it.
            self.actions = tasks::about_tools(&self.night).into_iter().map_into().collect();
        }
        Ok(())
    }
}
