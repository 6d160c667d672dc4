//! The flags that every command takes.

use std::path::PathBuf;
use std::time::Duration;

use toolhone_base::{Code, Error, Result};
use toolhone_core::text;

use super::lists::{Filter, Listing};
use super::values::one_of;

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    Auto,
    Json,
    Jsonl,
    Text,
    Plain,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Detail {
    Concise,
    Detailed,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The workspace [default: the nearest folder with toolhone.toml, else this one]
    #[arg(
        short = 'C',
        long = "dir",
        global = true,
        env = "TOOLHONE_DIR",
        hide_env_values = true,
        value_name = "DIR"
    )]
    pub dir: Option<PathBuf>,
    /// Your personal workspace, which reads your clients' transcripts
    #[arg(short = 'g', long = "global", global = true)]
    pub personal: bool,
    /// The form of the output; also --json, --jsonl, --text and --plain [env: TOOLHONE_OUTPUT]
    #[arg(short, long, global = true, value_name = "FORM", value_parser = one_of::<Mode>())]
    output: Option<Mode>,
    #[arg(long, global = true, hide = true)]
    json: bool,
    #[arg(long, global = true, hide = true)]
    jsonl: bool,
    #[arg(long, global = true, hide = true)]
    text: bool,
    #[arg(long, global = true, hide = true)]
    plain: bool,
    /// Print only warnings and errors; with `run`, also the report if a person should look
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// List what would change, and change nothing
    #[arg(long, global = true)]
    pub dry_run: bool,
    /// Take yes for an answer. Without a terminal, no question is ever asked
    #[arg(short, long, global = true)]
    pub yes: bool,
    /// Tell of each step on standard error
    #[arg(short, long, global = true, hide_short_help = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// Use no colour [env: NO_COLOR]
    #[arg(long, global = true, hide_short_help = true)]
    pub no_color: bool,
    /// Give up after this long [default: none; 30 for each answer of a server]
    #[arg(long, global = true, hide_short_help = true, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Overrule a setting, such as teach.threshold=0.6
    #[arg(long = "set", global = true, hide_short_help = true, value_name = "KEY=VALUE")]
    pub settings: Vec<String>,
    /// At most this many items of a list
    #[arg(long, global = true, hide_short_help = true, value_name = "N")]
    pub limit: Option<usize>,
    /// Go on from an earlier answer's `next_cursor`
    #[arg(long, global = true, hide_short_help = true, value_parser = |cursor: &str| cursor.parse::<usize>().map_err(|_| "expected an earlier answer's next_cursor"))]
    pub cursor: Option<usize>,
    /// Only these fields, of each item or of the result
    #[arg(long, global = true, hide_short_help = true, value_delimiter = ',', value_name = "A,B")]
    fields: Vec<String>,
    /// Only the items with FIELD=VALUE; also !=, ~ (contains), < and >
    #[arg(long = "filter", global = true, hide_short_help = true, value_name = "TEST")]
    filters: Vec<Filter>,
    /// How much to say [default: concise for text, detailed for JSON]
    #[arg(long, global = true, hide_short_help = true, value_name = "DETAIL", value_parser = one_of::<Detail>())]
    pub response_format: Option<Detail>,
    /// Print the command's input, output, annotations and examples, as an MCP tool
    #[arg(long, global = true, hide_short_help = true)]
    pub schema: bool,
    /// Print dense signatures, for an agent
    #[arg(long, global = true, hide_short_help = true)]
    pub help_agent: bool,
}

fn seconds(written: &str) -> Result<Duration, &'static str> {
    let seconds = written.parse().ok().filter(|seconds| (0.001..=1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds above zero")
}

/// The form that the words before `--` ask for, the last one winning. It reads them itself, since
/// clap keeps no order across a subcommand, and gives nothing of a line that it refuses.
pub fn mode(words: &[String], parsed: Option<&Global>) -> Result<Mode> {
    // A word such as `--json` may have been another flag's value.
    let was_flag = |mode: &Mode| {
        parsed.is_none_or(|given| {
            let aliases = [
                (Mode::Json, given.json),
                (Mode::Jsonl, given.jsonl),
                (Mode::Text, given.text),
                (Mode::Plain, given.plain),
            ];
            given.output == Some(*mode) || aliases.contains(&(*mode, true))
        })
    };
    let asked = |at: usize| {
        let word = words[at].as_str();
        let follows_flag = at > 0 && matches!(&*words[at - 1], "-o" | "--output");
        let value =
            ["--output=", "-o=", "-o", "--"].iter().find_map(|flag| word.strip_prefix(flag));
        value.or(follows_flag.then_some(word))?.parse().ok().filter(was_flag)
    };
    let flagged = (0..words.len()).rev().find_map(asked).or(parsed.and_then(|given| given.output));
    let mode =
        match (flagged, std::env::var("TOOLHONE_OUTPUT").ok().filter(|value| !value.is_empty())) {
            (None, Some(value)) => value.to_lowercase().parse().map_err(|_| {
                let expected = text::expected::<Mode>();
                Error::new(
                    Code::BadSetting,
                    format!("TOOLHONE_OUTPUT is `{value}`; {expected}"),
                    "Correct it, or unset it",
                )
            })?,
            _ => flagged.unwrap_or(Mode::Auto),
        };
    // Always text, so that cron's mail and `| less` can be read.
    Ok(if mode == Mode::Auto { Mode::Text } else { mode })
}

impl Global {
    pub fn listing(&self) -> Listing<'_> {
        Listing {
            filters: &self.filters,
            fields: &self.fields,
            start: self.cursor.unwrap_or(0),
            limit: self.limit,
            is_concise: self.response_format == Some(Detail::Concise),
        }
    }
}
