//! A card is served only if it still wins its tool's own requests. The built-in judge chooses, by
//! the descriptions alone.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_base::{Tokenizer, ToolId};

use super::card::{Card, Overrun};
use super::fitting::Draft;
use super::server::{ParameterUse, Server};
use crate::catalog::by_server;
use crate::judge::{Judge, Profile, Ranking, Vectors};
use crate::tokens::CountTokens;
use crate::tool::Tool;
use crate::{stats, text};

/// Requests that each tool was right for, from the logs or labelled.
pub type OwnRequests = BTreeMap<ToolId, Vec<String>>;

/// Fewer requests than this miss much of what a tool is for, so its trigger phrases count as well.
const ENOUGH_REQUESTS: usize = 10;
/// A card may lose one in so many. The original wins its own phrases word for word, so a card
/// that loses some of those does far better on requests.
const ONE_REQUEST_IN: usize = 10;
const ONE_PHRASE_IN: usize = 3;
/// Each longer card has this much more budget than the last.
const GROWTH: f64 = 1.15;
/// A card that still loses at this many times the budget gives way to the original.
const LONGEST: usize = 4;

/// Why a tool has a longer card, or its original.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lengthened {
    pub tool: ToolId,
    /// No card would do.
    pub keeps_original: bool,
    /// What the first card lost.
    pub test: Test,
    pub lost: usize,
    /// Those that the original wins.
    pub of: usize,
    /// The tool that took most of them.
    pub lost_to: Option<ToolId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
pub enum Test {
    #[strum(serialize = "request")]
    Request,
    #[strum(serialize = "trigger phrase")]
    TriggerPhrase,
}

impl Lengthened {
    pub fn in_words(&self) -> String {
        let Lengthened { tool, lost, .. } = self;
        let gets = if self.keeps_original { "keeps its original" } else { "has a longer card" };
        let tests = text::count(self.of, self.test.into());
        let rival = self.lost_to.as_ref().map_or(String::new(), |rival| format!(", to {rival}"));
        format!("{tool} {gets}: a short one lost {lost} of its {tests}{rival}")
    }
}

/// One tool on its way to a card that wins.
struct Fitted<'a> {
    tool: &'a Tool,
    server: &'a Server<'a>,
    card: Card,
    draft: Draft<'a>,
    /// The budget that a skill's card takes at its first loss, unless it has that already.
    worthwhile: Option<usize>,
    lengthened: Option<Lengthened>,
    tests: Vec<(Test, String)>,
}

/// A card for each tool, judged among all of them.
pub fn cards(
    tools: &[Tool],
    requests: &OwnRequests,
    usage: &ParameterUse,
    tokenizer: Tokenizer,
    budget: usize,
) -> Vec<(Card, Option<Lengthened>)> {
    let servers = by_server(tools).collect_vec().into_par_iter();
    let servers: Vec<_> = servers.map(|tools| Server::new(tools, usage, tokenizer)).collect();
    let of_all = servers.par_iter().flat_map_iter(|server| {
        server.cards(budget).into_iter().enumerate().map(move |(place, (card, draft))| {
            let (tool, worthwhile) =
                (&server.tools[place], server.worthwhile_budget(place).filter(|&it| it > budget));
            let tests = tests(server, place, &card, requests);
            Fitted { tool, server, card, draft, worthwhile, lengthened: None, tests }
        })
    });
    let mut fitted: Vec<Fitted<'_>> = of_all.collect();
    if fitted.iter().any(|it| !it.tests.is_empty()) {
        keep_choices(&mut fitted, tokenizer, budget);
    }
    fitted.into_iter().map(|it| (it.card, it.lengthened)).collect()
}

fn tests(
    server: &Server<'_>,
    place: usize,
    card: &Card,
    requests: &OwnRequests,
) -> Vec<(Test, String)> {
    let tool = &server.tools[place];
    let requests = requests.get(&tool.id).into_iter().flatten();
    let mut tests = requests.map(|it| (Test::Request, it.clone())).collect_vec();
    if tests.len() < ENOUGH_REQUESTS {
        tests.extend(server.trigger_phrases(place).into_iter().map(|it| (Test::TriggerPhrase, it)));
    }
    if tests.is_empty() || left_out(tool, card).is_empty() { Vec::new() } else { tests }
}

/// The terms that the original has and its card lacks.
fn left_out(tool: &Tool, card: &Card) -> HashSet<String> {
    let said: HashSet<String> = text::terms(&card.tldr).into_iter().collect();
    text::terms(tool.description()).into_iter().filter(|term| !said.contains(term)).collect()
}

fn keep_choices(fitted: &mut [Fitted<'_>], tokenizer: Tokenizer, budget: usize) {
    let described =
        |it: &Fitted<'_>, words: &str| Profile::described(it.tool, words, it.tool.schema());
    let originals: Vec<_> =
        fitted.par_iter().map(|it| described(it, it.tool.description())).collect();
    let everyone = (0..fitted.len()).collect_vec();
    for (index, rankings) in rank(fitted, &everyone, &originals) {
        let mut rankings = rankings.iter();
        fitted[index].tests.retain(|(test, _)| {
            let winner = if *test == Test::Request { Ranking::best } else { Ranking::likely };
            rankings.next().and_then(winner) == Some(index)
        });
    }
    let mut profiles: Vec<_> = fitted.par_iter().map(|it| described(it, &it.card.tldr)).collect();
    let mut pending = everyone.clone();
    loop {
        let ranked = rank(fitted, &pending, &profiles).into_par_iter();
        let losers: HashMap<_, _> = ranked
            .filter_map(|(index, rankings)| Some((index, loss(fitted, index, &rankings)?)))
            .collect();
        if losers.is_empty() && pending == everyone {
            return;
        }
        fitted.par_iter_mut().zip(&mut profiles).enumerate().for_each(|(index, (it, profile))| {
            if let Some((why, wanted)) = losers.get(&index) {
                it.lengthen(why, wanted, tokenizer, budget);
                *profile = described(it, &it.card.tldr);
            }
        });
        // A longer card may take a neighbour's requests, so the last round is always of everyone.
        pending = if losers.is_empty() {
            everyone.clone()
        } else {
            losers.into_keys().sorted().collect()
        };
    }
}

/// How each test of the wanted tools is ranked.
fn rank(
    fitted: &[Fitted<'_>],
    wanted: &[usize],
    profiles: &[Profile],
) -> Vec<(usize, Vec<Ranking>)> {
    let (judge, vectors) = (Judge::unschooled(profiles), Vectors::default());
    let tests = wanted.iter().flat_map(|&index| &fitted[index].tests).map(|(_, words)| &**words);
    let mut rankings = judge.rank_all(tests.collect(), &vectors).collect::<Vec<_>>().into_iter();
    let of_tool =
        |&index: &usize| (index, rankings.by_ref().take(fitted[index].tests.len()).collect());
    wanted.iter().map(of_tool).collect()
}

/// What a card has lost, if that is too much, and the terms that would win it back.
fn loss(
    fitted: &[Fitted<'_>],
    index: usize,
    rankings: &[Ranking],
) -> Option<(Lengthened, Vec<String>)> {
    let Fitted { tool, card, tests, worthwhile, .. } = &fitted[index];
    let mut lost = tests.iter().zip(rankings).filter(|(_, it)| it.best() != Some(index)).peekable();
    let left_out = lost.peek().map(|_| left_out(tool, card))?;
    // A longer card cannot win back what it has every word of.
    let lost = lost.filter_map(|((test, words), ranking)| {
        let wanted =
            text::terms(words).into_iter().filter(|it| left_out.contains(it)).collect_vec();
        (!wanted.is_empty()).then_some((*test, ranking.best(), wanted))
    });
    let lost = lost.collect_vec();
    let tolerances = [(Test::Request, ONE_REQUEST_IN), (Test::TriggerPhrase, ONE_PHRASE_IN)];
    let why = tolerances.into_iter().find_map(|(test, one_in)| {
        let (its, of) =
            (lost.iter().filter(|it| it.0 == test), tests.iter().filter(|it| it.0 == test).count());
        let (lost, tolerated) =
            (its.clone().count(), if worthwhile.is_some() { 0 } else { of / one_in });
        let lost_to = stats::commonest(its.filter_map(|it| it.1))
            .first()
            .map(|it| fitted[it.0].tool.id.clone());
        (lost > tolerated).then(|| Lengthened {
            tool: tool.id.clone(),
            keeps_original: false,
            test,
            lost,
            of,
            lost_to,
        })
    })?;
    Some((why, lost.into_iter().flat_map(|it| it.2).collect()))
}

impl Fitted<'_> {
    /// Takes the next card that says more, above all of the `wanted` terms; after the last, the original.
    fn lengthen(
        &mut self,
        why: &Lengthened,
        wanted: &[String],
        tokenizer: Tokenizer,
        budget: usize,
    ) {
        let lengthened = self.lengthened.get_or_insert_with(|| why.clone());
        let size = |card: &Card| tokenizer.count(&card.text(&self.tool.name));
        let (mut room, longest) = (size(&self.card), LONGEST * budget);
        self.card.tldr = loop {
            let next = (room as f64 * GROWTH).ceil() as usize;
            room = self.worthwhile.take().map_or(next, |it| it.min(longest));
            if room > longest {
                self.tests.clear();
                lengthened.keeps_original = true;
                break text::one_line(&text::printable(self.tool.description()));
            }
            let longer = self.draft.grow(room, &self.server.siblings, wanted);
            if longer != self.card.tldr {
                break longer;
            }
        };
        if size(&self.card) > budget {
            self.card.overrun.get_or_insert(Overrun::KeepsChoice);
        }
    }
}
