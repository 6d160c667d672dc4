//! Shell commands that do a tool's job.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use toolhone_base::{EntryKind, Error, warn};

use super::history::{History, ToolIndex};
use crate::catalog::Catalog;
use crate::pattern;
use crate::text::shell::{self, Stage};
use crate::text::{self, listed};
use crate::tool::Tool;

/// A job; the words that a tool which does it has, in any of these combinations, in its name; and
/// a word that its server's name or its description must have. Of several, the shortest name wins.
const JOBS: [(&str, &str, &str); 33] = [
    ("gh pr view", "pull request read|pull request get|pr view|pr get", "github"),
    ("gh pr diff", "pull request diff|pull request read", "github"),
    ("gh pr checks", "pull request status|pull request read", "github"),
    ("gh pr list", "pull request list|pr list", "github"),
    ("gh pr create", "pull request create|pr create", "github"),
    ("gh pr edit", "pull request update", "github"),
    ("gh pr merge", "pull request merge", "github"),
    ("gh pr review", "pull request review write|pull request review create", "github"),
    ("gh pr comment", "issue comment add", "github"),
    ("gh issue view", "issue read|issue get|issue view", "github"),
    ("gh issue list", "issue list", "github"),
    ("gh issue create", "issue create|issue write", "github"),
    ("gh issue edit", "issue update|issue write", "github"),
    ("gh issue comment", "issue comment add", "github"),
    ("gh run list", "workflow run list|action list", "github"),
    ("gh run view", "workflow run get|action get", "github"),
    ("gh release list", "release list", "github"),
    ("gh release view", "release get", "github"),
    ("gh search code", "search code", "github"),
    ("gh search issues", "search issue", "github"),
    ("gh search prs", "search pull request", "github"),
    ("gh search repos", "search repositories", "github"),
    ("git diff --staged", "diff staged|diff", "git"),
    ("git diff", "diff", "git"),
    ("git log", "log|history", "git"),
    ("git checkout -b", "create branch|checkout", "git"),
    ("curl", "fetch|url read|url get|page fetch", "url"),
    ("grep", "grep|ripgrep|search file content|search text", ""),
    ("find", "glob|find file|search file", "file"),
    ("cat", "read text file|read file", ""),
    ("sed -i", "edit file", ""),
    ("cat >", "write file", ""),
    ("wc", "wc|count line", ""),
];

/// Each client's own tool for a job.
const BUILTINS: [(&str, [(&str, &str); 2]); 6] = [
    ("grep", [(CLAUDE, "Grep"), (GEMINI, "grep_search")]),
    ("find", [(CLAUDE, "Glob"), (GEMINI, "glob")]),
    ("cat", [(CLAUDE, "Read"), (GEMINI, "read_file")]),
    ("sed -i", [(CLAUDE, "Edit"), (GEMINI, "replace")]),
    ("cat >", [(CLAUDE, "Write"), (GEMINI, "write_file")]),
    ("curl", [(CLAUDE, "WebFetch"), (GEMINI, "web_fetch")]),
];
const CLAUDE: &str = "claude-code";
const GEMINI: &str = "gemini-cli";

/// A job that a command did, and who could have done it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    pub name: String,
    /// Coding clients do it with a tool of their own, or mean the shell to.
    pub is_basic: bool,
    pub catalog_tool: Option<ToolIndex>,
    /// By client.
    pub builtins: Vec<(&'static str, ToolIndex)>,
}

impl Job {
    pub fn tools(&self) -> impl Iterator<Item = ToolIndex> {
        self.builtins.iter().map(|&(_, tool)| tool).chain(self.catalog_tool)
    }
}

pub struct Substitutes<'a> {
    catalog: &'a Catalog,
    history: &'a History,
    /// From the settings, the longest command first.
    custom: Vec<(Vec<&'a str>, ToolIndex)>,
    known: HashMap<String, Job>,
}

impl<'a> Substitutes<'a> {
    pub fn new(
        catalog: &'a Catalog,
        history: &'a History,
        settings: &'a BTreeMap<String, String>,
    ) -> Self {
        let resolved = settings.iter().filter_map(|(command, tool)| {
            let unknown =
                |it: Error| warn!("toolhone.toml: `teach.substitutes`: {it}. {}", it.hint());
            let index = catalog.index_of(tool).map_err(unknown).ok()?;
            Some((command.split_whitespace().collect_vec(), index as ToolIndex))
        });
        let custom = resolved.filter(|(words, _)| !words.is_empty());
        let custom = custom.sorted_by_key(|(words, _)| Reverse(words.len())).collect();
        Substitutes { catalog, history, custom, known: HashMap::default() }
    }

    /// The jobs of a command line. Only a pipeline's first program counts: the rest are filters.
    pub fn jobs(&mut self, command: &str) -> Vec<Job> {
        let mut jobs = Vec::new();
        for stages in shell::pipelines(command) {
            let opens = |words: &[&str]| {
                stages[0]
                    .words
                    .iter()
                    .map(String::as_str)
                    .take(words.len())
                    .eq(words.iter().copied())
            };
            if let Some((words, tool)) = self.custom.iter().find(|(words, _)| opens(words)) {
                jobs.push(Job {
                    name: words.join(" "),
                    catalog_tool: Some(*tool),
                    ..Job::default()
                });
            } else if let Some(name) = job_of(&stages) {
                jobs.push(self.job(name));
            }
        }
        jobs
    }

    fn job(&mut self, name: String) -> Job {
        let (catalog, history) = (self.catalog, self.history);
        let job = self.known.entry(name).or_insert_with_key(|name| {
            let builtin = |&(client, id): &(_, &str)| {
                let index =
                    history.tools.iter().position(|tool| tool.builtin && *tool.id == *id)?;
                Some((client, index as ToolIndex))
            };
            let basic = BUILTINS.iter().find(|(job, _)| job == name);
            let listed = JOBS.iter().find(|(job, ..)| job == name).map(|it| (it.1, it.2));
            let wanted = listed.or(name.strip_prefix("git ").map(|subcommand| (subcommand, "git")));
            Job {
                name: name.clone(),
                is_basic: basic.is_some() || name == "wc",
                catalog_tool: wanted.and_then(|(words, context)| tool_for(catalog, words, context)),
                builtins: basic.iter().flat_map(|(_, tools)| tools).filter_map(builtin).collect(),
            }
        });
        job.clone()
    }
}

fn tool_for(catalog: &Catalog, combinations: &str, context: &str) -> Option<ToolIndex> {
    let stems = |words: &str| {
        text::words(words).iter().map(|word| text::stem(word)).collect::<HashSet<_>>()
    };
    let is_about = |tool: &Tool| {
        // "Git" occurs in the descriptions of many tools that have no working tree.
        let described = if context == "git" { "" } else { tool.description() };
        let text = format!("{} {described}", tool.id).to_lowercase();
        let mut words = text.split(|c: char| !c.is_alphabetic());
        context.is_empty() || words.any(|word| word.trim_end_matches('s') == context)
    };
    combinations.split('|').find_map(|words| {
        let wanted = stems(words);
        let tools = (0..).zip(&catalog.tools);
        // A skill about a program is a guide to it, and no stand-in.
        let tools = tools.filter(|(_, it)| it.kind == EntryKind::Tool && !it.is_deprecated());
        let fitting = tools.filter(|(_, tool)| is_about(tool)).filter_map(|(index, tool)| {
            let (name, server) = (stems(&tool.name), stems(&format!("{} {context}", tool.server)));
            let extra = name.difference(&wanted).filter(|stem| !server.contains(*stem)).count();
            (wanted.is_subset(&name) && extra <= usize::from(context != "github"))
                .then_some((extra, index))
        });
        fitting.min().map(|(_, index)| index)
    })
}

fn job_of(stages: &[Stage]) -> Option<String> {
    let stage = &stages[0];
    let arguments = &stage.words[1..];
    let has = |flags: &str| arguments.iter().any(|word| listed(flags, word));
    let operands = || arguments.iter().filter(|word| !word.starts_with('-'));
    // Output that feeds another program is an ingredient, which no tool's result could be.
    let is_only_shown = stages[1..]
        .iter()
        .all(|filter| listed("head tail sort uniq cat nl less", filter.program()))
        && stages.iter().all(|stage| !stage.writes_file && !stage.has_here_document);
    let job = match stage.program() {
        "git" => return git_job(arguments),
        "gh" => return Some(format!("gh {} {}", arguments.first()?, arguments.get(1)?)),
        "cat" if stage.has_here_document && stage.writes_file => "cat >",
        "sed" | "perl" if arguments.iter().any(|word| word.starts_with("-i") || word == "-pi") => {
            "sed -i"
        }
        _ if !is_only_shown => return None,
        "rg" if has("--files") => "find",
        "rg" | "ag" | "ack" => "grep",
        "grep" | "egrep" | "fgrep" if operands().count() > 1 && !has("-q") => "grep",
        "find" | "fd"
            if !has("-exec -execdir -delete -ok -x --exec -mtime -mmin -newer -size -perm") =>
        {
            "find"
        }
        "cat" | "head" | "tail" | "nl"
            if !has("-f -F") && operands().any(|word| word.parse::<u64>().is_err()) =>
        {
            "cat"
        }
        "sed" if has("-n") && operands().count() > 1 => "cat",
        "wc" if operands().count() > 0 => "wc",
        "curl" | "wget" if reads_public_page(stage) => "curl",
        _ => return None,
    };
    Some(job.into())
}

fn git_job(mut arguments: &[String]) -> Option<String> {
    while arguments.first()?.starts_with('-') {
        arguments = arguments.get(if listed("-C -c", &arguments[0]) { 2 } else { 1 }..)?;
    }
    let has = |flags: &str| arguments.iter().any(|word| listed(flags, word));
    Some(match arguments[0].as_str() {
        "diff" if has("--staged --cached") => "git diff --staged".into(),
        "checkout" | "switch" if has("-b -c") => "git checkout -b".into(),
        "switch" => "git checkout".into(),
        subcommand if subcommand.bytes().all(|byte| byte.is_ascii_lowercase()) => {
            format!("git {subcommand}")
        }
        _ => return None,
    })
}

/// No method, header, credential, upload or download, and an address that anyone can reach.
fn reads_public_page(stage: &Stage) -> bool {
    let is_plain = |word: &String| {
        pattern!(r"^(?:-[sSLfq]+|-q?O-|--silent|--location|--fail|--quiet|--compressed|--max-time|-m|[0-9]+)$").is_match(word)
    };
    let private = pattern!(
        r"[$@]|^https?://(?:[0-9.]+|\[.*\]|[^./]+|[^/]*\.(?:local|localhost|internal|test|lan))(?::[0-9]+)?(?:/|$)"
    );
    let is_public = |word: &String| word.starts_with("http") && !private.is_match(word);
    let prints = stage.program() == "curl" || stage.words.iter().any(|word| word.ends_with("O-"));
    prints
        && stage.words[1..].iter().all(|word| is_plain(word) || is_public(word))
        && stage.words.iter().any(is_public)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn jobs(command: &str) -> Vec<String> {
        shell::pipelines(command).iter().filter_map(|stages| job_of(stages)).collect()
    }

    #[test]
    fn no_command_panics_the_parser_and_quoted_text_is_never_a_job() {
        let parts = "git log,gh pr view,grep -r x .,curl ,https://é.org,find . ,cat a,sed -n ,sudo ,\
            bash -c ,A=1 ,-C ,--, , ,|,&&,;,\n,',\",`,$(,),(,${,},<<,<<-,<<<,EOF,\\,>,2>&1,#,検";
        let parts = parts.split(',').collect::<Vec<_>>();
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..crate::mutation::rounds() {
            let command: String =
                (0..random.usize(1..24)).map(|_| parts[random.usize(..parts.len())]).collect();
            jobs(&command);
            shell::ends_in_search(&command);
            assert_eq!(jobs(&format!("echo {}", shell::quoted(&command))), [""; 0], "{command:?}");
        }
    }

    #[test]
    fn a_job_is_told_from_its_look_alikes() {
        assert_eq!(jobs("cd x && grep -rn retry src | head; git -C x log -3"), ["grep", "git log"]);
        assert_eq!(jobs("curl -sL https://example.org/docs"), ["curl"]);
        assert_eq!(jobs("gh pr view 12 --json title"), ["gh pr view"]);
        for command in [
            "cargo test | grep FAILED | tail -5",
            "python3 - <<EOF\ngit log\nEOF",
            "echo \"$(cat notes)\"",
            "cat data.json | jq .a",
            "find . -name '*.o' -delete",
            "curl http://localhost:8080/health",
            "curl -X POST https://example.org -d x",
        ] {
            assert_eq!(jobs(command), [""; 0], "{command}");
        }
    }
}
