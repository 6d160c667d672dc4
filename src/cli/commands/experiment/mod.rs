mod replay;

use clap::Subcommand;
use toolhone_core::stats::Rate;
use toolhone_core::text::percent;
use toolhone_core::trials::{
    self, Detail, Forecast, Metrics, PhaseSummary, Purpose, Rule, Scenario, Summary,
};

use crate::by_hand;
use crate::cli::prelude::*;
use crate::knowledge::{Knowledge, TRIALS};
use crate::report::terminal;

/// List, inspect, start, stop or simulate trials, or replay a draft
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Every draft and trial, oldest first
    List,
    /// One trial: its arms, its bounds night by night, and how long it may still take
    Show {
        /// A tool, for its latest trial; or a trial's id
        tool: String,
    },
    /// Put past requests to a model, with a tool's present text and with its draft. It calls no tool
    Replay(replay::Args),
    /// Start a trial now, also for a gated, deprecated or only suspected tool
    Start {
        /// `server/name`, or a name that only one server has
        tool: String,
        /// Give both arms the card, to check that sessions and logs join up
        #[arg(long)]
        aa: bool,
    },
    /// End a tool's draft, trial or kept text; nights will not start it again
    Stop {
        /// `server/name`, or a name that only one server has
        tool: String,
    },
    /// Serve a tool's text to everyone, untested
    Pin {
        /// `server/name`, or a name that only one server has
        tool: String,
    },
    /// How long would a trial take at my traffic, and how often would it be wrong?
    Simulate(Simulation),
}

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
struct Simulation {
    /// Sessions a night in which the tool fits; as many others are assumed
    #[arg(long, default_value_t = 20.0, value_parser = within(0.01, 10_000.0))]
    sessions: f64,
    /// What the text adds to usage, such as 0.4 [default: four typical texts]
    #[arg(long, value_parser = within(-1.0, 1.0))]
    usage_effect: Option<f64>,
    /// What it adds to the share of requests that succeed
    #[arg(long, value_parser = within(-1.0, 1.0))]
    outcome_effect: Option<f64>,
    /// What it adds to the share of sessions with misuse
    #[arg(long, value_parser = within(-1.0, 1.0))]
    misuse_effect: Option<f64>,
    /// Usage without the text
    #[arg(long, default_value_t = 0.2, value_parser = within(0.0, 1.0))]
    usage: f64,
    /// Success without the text
    #[arg(long, default_value_t = 0.6, value_parser = within(0.0, 1.0))]
    outcome: f64,
    /// Misuse without the text
    #[arg(long, default_value_t = 0.03, value_parser = within(0.0, 1.0))]
    misuse: f64,
    /// The share of outcomes that the logs show
    #[arg(long, default_value_t = 0.9, value_parser = within(0.0, 1.0))]
    known: f64,
    /// Which attempt for the tool this is; later ones need more evidence
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=3))]
    attempt: u32,
    /// How many trials to play
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    runs: u32,
    /// For the dice
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn within(low: f64, high: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |written| {
        written
            .parse()
            .ok()
            .filter(|number| (low..=high).contains(number))
            .ok_or(format!("expected a number from {low} to {high}"))
    }
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    experiments: Vec<Summary>,
}

#[derive(Serialize, JsonSchema)]
struct Simulated {
    rule: Rule,
    scenarios: Vec<Case>,
}

#[derive(Serialize, JsonSchema)]
struct Case {
    name: &'static str,
    usage_effect: f64,
    outcome_effect: f64,
    misuse_effect: f64,
    forecast: Forecast,
}

pub const SPECS: &[Spec] = &[
    Spec::of::<Listed>("experiment list", Effect::Reads, &["experiment list"])
        .listing("experiments"),
    Spec::of::<Detail>("experiment show", Effect::Reads, &["experiment show git_log"]),
    Spec::of::<replay::Output>(
        "experiment replay",
        Effect::Reaches,
        &["experiment replay git_log --set judge.llm.client=claude-code --yes"],
    )
    .listing("differed"),
    Spec::of::<Summary>("experiment start", Effect::Updates, &["experiment start git_diff"]),
    Spec::of::<Summary>("experiment stop", Effect::Removes, &["experiment stop git_log"]),
    Spec::of::<Summary>("experiment pin", Effect::Updates, &["experiment pin git_diff"]),
    Spec::of::<Simulated>(
        "experiment simulate",
        Effect::Reads,
        &["experiment simulate --sessions 50 --runs 200"],
    )
    .listing("scenarios"),
];

pub fn run(args: Args, workspace: &Context<'_>) -> Result<Reply> {
    let open = || Knowledge::open_to_publish(workspace);
    let changed = match args.action {
        Action::List => {
            let summaries: Vec<_> = TRIALS.read_or_default(&workspace.folders)?.summaries();
            let lines: String =
                summaries.iter().map(|trial| terminal::trial_line(trial) + "\n").collect();
            let text = if lines.is_empty() {
                "No drafts or trials yet. A night starts them for underused tools.".into()
            } else {
                lines
            };
            return Reply::answer(&Listed { experiments: summaries }, text);
        }
        Action::Show { tool } => return show(workspace, &tool),
        Action::Replay(args) => return replay::run(args, workspace),
        Action::Simulate(simulation) => return simulate(workspace, &simulation),
        Action::Start { tool, aa: false } => by_hand::start(open()?, &tool, Purpose::Test)?,
        Action::Start { tool, aa: true } => by_hand::start(open()?, &tool, Purpose::SetUpCheck)?,
        Action::Pin { tool } => by_hand::start(open()?, &tool, Purpose::Pin)?,
        Action::Stop { tool } => by_hand::stop(open()?, &tool)?,
    };
    Reply::new(&changed.summary(), terminal::trial_line(&changed.summary()))
}

fn show(workspace: &Context<'_>, wanted: &str) -> Result<Reply> {
    let trials = TRIALS.read_or_default(&workspace.folders)?.trials;
    let latest =
        |name: &str| trials.iter().rfind(|trial| *trial.id == *name || *trial.tool == *name);
    let trial = match latest(wanted) {
        None => latest(&workspace.catalog()?.find(wanted)?.id),
        found => found,
    };
    let missing = || {
        Error::new(
            Code::WrongState,
            format!("{wanted} has had no draft and no trial"),
            "See `toolhone experiment list`, or begin one with `toolhone experiment start`",
        )
    };
    let detail = trial.ok_or_else(missing)?.detail();
    let (Detail { summary, audit, forecast, text, .. }, mut page) = (&detail, Page::default());
    page.section(&format!("Trial {}", summary.id), [terminal::trial_line(summary)]);
    page.section(
        "Outlook for a strong text, at this tool's own rates",
        forecast.iter().map(outlook),
    );
    for (name, phase) in [("Test", &summary.test), ("Holdback", &summary.holdback)] {
        phase.iter().for_each(|phase| describe_phase(&mut page, name, phase));
    }
    page.section(
        "History",
        audit.iter().map(|entry| {
            format!("- {} {}: {}", entry.time.format("%F %R"), entry.state, entry.reason)
        }),
    );
    page.section("Text", text.lines().filter(|line| !line.is_empty()).map(str::to_owned));
    Reply::answer(&detail, page)
}

fn describe_phase(page: &mut Page, name: &str, phase: &PhaseSummary) {
    let range = |(low, high): (f64, f64)| format!("{:+4.0} to {:+4.0}", low * 100.0, high * 100.0);
    let arms = [("control", &phase.control), ("treatment", &phase.treatment)].map(|(name, arm)| {
        let each = |amount: Option<f64>, places: usize| {
            amount.map_or("unknown".into(), |amount| format!("{amount:.places$}"))
        };
        format!(
            "{name:<10} {}, {} relevant; calls a request {}, tokens {}",
            count(arm.sessions, "session"),
            arm.relevant_sessions,
            each(arm.calls_per_request, 1),
            each(arm.tokens_per_request, 0)
        )
    });
    let metrics = phase.metrics.iter().map(|metric| {
        let share = |rate: Rate| rate.share().map_or("-".into(), percent);
        format!(
            "{:<10} control {:>4}, treatment {:>4}; difference {} points",
            metric.metric,
            share(metric.control),
            share(metric.treatment),
            range((metric.lower, metric.upper))
        )
    });
    page.section(
        &format!("{name} (each bound is 95%, at any time)"),
        arms.into_iter().chain(metrics),
    );
    let nights = phase.nights.iter().map(|night| {
        format!(
            "{:>5} {:>8}  {}  {}  {}",
            night.night,
            night.relevant,
            range(night.bounds.usage),
            range(night.bounds.outcome),
            range(night.bounds.misuse)
        )
    });
    let header = phase
        .nights
        .first()
        .map(|_| format!("night relevant  {:>12}  {:>12}  {:>12}", "usage", "outcome", "misuse"));
    page.section(&format!("{name}, night by night"), header.into_iter().chain(nights));
}

fn outlook(forecast: &Forecast) -> String {
    format!(
        "kept in {:.1}% of runs; half end by night {}, nine in ten by night {}",
        forecast.kept * 100.0,
        forecast.median_nights,
        forecast.slow_nights
    )
}

fn simulate(workspace: &Workspace, given: &Simulation) -> Result<Reply> {
    let baseline = Metrics {
        usage: given.usage,
        outcome: given.outcome,
        confirmed: given.outcome * given.known,
        misuse: given.misuse,
    };
    let settings = &workspace.settings.experiments;
    let rule = Rule {
        require_improvement: settings.require_improvement,
        ..Rule::new(baseline, given.known, given.sessions, given.attempt, settings.nights.get())
    };
    let texts = match [given.usage_effect, given.outcome_effect, given.misuse_effect] {
        [None, None, None] => vec![
            ("strong", [0.4, 0.15, 0.0]),
            ("modest", [0.2, 0.05, 0.0]),
            ("useless", [0.0; 3]),
            ("harmful", [0.4, -0.1, 0.0]),
        ],
        effects => vec![("given", effects.map(Option::unwrap_or_default))],
    };
    let (mut results, mut lines) = (Vec::new(), Vec::new());
    for (name, [usage_effect, outcome_effect, misuse_effect]) in texts {
        let scenario = Scenario {
            relevant: given.sessions,
            others: given.sessions,
            usage_effect,
            outcome_effect,
            misuse_effect,
            ..Scenario::default()
        };
        let forecast = trials::simulate(&rule, &scenario, given.runs as usize, given.seed);
        lines.push(format!(
            "- {name} text (usage {:+.0}, outcome {:+.0}, misuse {:+.0}): {}",
            usage_effect * 100.0,
            outcome_effect * 100.0,
            misuse_effect * 100.0,
            outlook(&forecast)
        ));
        results.push(Case { name, usage_effect, outcome_effect, misuse_effect, forecast });
    }
    let mut page = Page::default();
    page.section(
        &format!(
            "{} of made-up sessions, {} relevant a night",
            count(given.runs, "run"),
            given.sessions
        ),
        lines,
    );
    Reply::answer(&Simulated { rule, scenarios: results }, page)
}
