//! Finds where an English text orders a named tool to be used. When in doubt it finds nothing.

mod occasion;
mod passages;
#[cfg(test)]
mod tests;
pub mod words;

use passages::{Form, Passage, Setting, passages};
use serde::{Deserialize, Serialize};

use crate::{pattern, text};

pub use occasion::Occasion;
pub use words::{Noun, Word, words};

const VERBS: &str = "use invoke call run launch spawn dispatch activate load apply execute follow \
    try consult trigger start ask have let get engage employ leverage utilize kick spin fire";
/// These need a "to" before the name.
const VERBS_OF_MOVING: &str = "go move switch delegate hand pass send assign route forward";
const VERBS_OF_ASSIGNING: &str = "invokes uses runs launches spawns calls dispatches by";
/// What may stand between a verb and a name.
const FILLERS: &str = "the a an our your my one two three both new fresh parallel multiple slash \
    command task type named called with to off up";
/// What may stand before a verb that gives an order.
const OPENERS: &str = "please pls always then and now first also just immediately so ok okay yes \
    let's lets proactively only";
const SUBJECTS: &str = "i i'm i've we we're it it's this that they he she the a an our my there";
/// The most words that a name is spoken in.
const LONGEST_NAME: usize = 4;
/// An order after this many sentences is a late step of a long procedure.
const EARLY_SENTENCES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Force {
    /// The work is given to it: by a statement, or by its name alone under a heading.
    Assigned,
    Ordered,
    /// With "always", "must" or the like.
    Insisted,
}

#[derive(Debug)]
pub struct Order<T> {
    pub target: T,
    pub force: Force,
    pub occasion: Occasion,
    /// So much comes before it that the work may never get that far.
    pub is_late: bool,
}

/// A name as a text writes it, for when the tools are not known yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mention {
    pub name: String,
    pub noun: Option<Noun>,
    /// Its spelling or its marks show that it is a name, and no ordinary word.
    pub is_certain: bool,
}

impl Mention {
    /// The first of `words`, if anything about it suggests a tool's name.
    pub fn opening(words: &[Word], noun_before: Option<Noun>) -> Option<(usize, Mention)> {
        let word = &words[0];
        let said = noun_after(words, 1).or(noun_before);
        let is_certain = match word.prefix {
            // `/health-check` may as well be a route, and `@types` a package.
            Some(Noun::Skill | Noun::Agent) => {
                said.is_some() || word.written.contains(':') || word.is_marked_as_agent
            }
            _ => word.is_marked || word.is_compound(),
        };
        let noun = word.prefix.or(said);
        let is_name = (is_certain || noun.is_some())
            && pattern!(r"^[A-Za-z][A-Za-z0-9_:-]{1,119}$").is_match(&word.written)
            && !text::is_stop_word(&word.lower);
        is_name.then(|| (1, Mention { name: word.written.clone(), noun, is_certain }))
    }
}

/// The noun that follows a name of `length` words.
pub fn noun_after(words: &[Word], length: usize) -> Option<Noun> {
    words.get(length).filter(|next| !next.opens_clause)?.noun
}

/// The known name that a person's words open with: how many words it takes, what `named` makes of it,
/// and whether the words may be meant in their ordinary sense. `named` is also given that number.
pub fn spoken<T>(
    words: &[Word],
    noun_before: Option<Noun>,
    named: impl Fn(&str, Option<Noun>, usize) -> Option<T>,
) -> Option<(usize, T, bool)> {
    let unbroken =
        1 + words[1..].iter().take(LONGEST_NAME - 1).take_while(|word| !word.opens_clause).count();
    (1..=unbroken).rev().find_map(|length| {
        let name: Vec<&str> = words[..length].iter().map(|word| word.written.as_str()).collect();
        let noun = words[0].prefix.or(noun_after(words, length)).or(noun_before);
        let found = ["-", "_"].iter().find_map(|joint| named(&name.join(joint), noun, length))?;
        Some((length, found, noun.is_none() && !(length == 1 && words[0].is_compound())))
    })
}

/// `find` says whether some words open with a tool's name, and how many words that takes. It is
/// also given any noun that stands before them.
pub fn orders<T>(
    text: &str,
    find: impl Fn(&[Word], Option<Noun>) -> Option<(usize, T)>,
) -> Vec<Order<T>> {
    let (mut orders, mut listed) = (Vec::new(), Vec::new());
    let passages = passages(text);
    for (number, passage) in passages.iter().enumerate().filter(|(_, passage)| may_order(passage)) {
        let words = words::words(&passage.sentence);
        // Where the last name ended, with its force: "use a and b" orders both.
        let (mut at, mut last): (usize, Option<(usize, Force)>) = (0, None);
        while at < words.len() {
            let noun_before = at.checked_sub(1).and_then(|before| words[before].noun);
            let found = find(&words[at..], noun_before).filter(|_| {
                let is_tag = passage.sentence[..words[at].start].ends_with('<');
                !is_tag && !words[at].is_in(FILLERS) && words[at].noun.is_none()
            });
            let Some((length, target)) = found else {
                at += 1;
                continue;
            };
            let (before, after) = (&words[..at], &words[at + length..]);
            let joined = last.filter(|&(end, _)| {
                before[end..].iter().all(|word| is_filler(word) || word.is_in("and"))
            });
            let force = joined.map(|(_, force)| force).or_else(|| {
                force(passage, before, &words[at], after)
                    .filter(|_| !is_hedged(&passage.sentence, &words[at], after))
            });
            if let Some(force) = force {
                let previous = passages[..number].last().map_or("", |it| &it.sentence);
                let occasion = Occasion::of(passage, words[at + length - 1].end, previous);
                let is_listed = force == Force::Assigned && at == 0 && passage.form == Form::Item;
                (if is_listed { &mut listed } else { &mut orders }).push(Order {
                    target,
                    force,
                    occasion,
                    is_late: number > EARLY_SENTENCES,
                });
            }
            at += length;
            last = force.map(|force| (at, force));
        }
    }
    // Several names in a list are options.
    orders.extend(listed.pop().filter(|_| listed.is_empty()));
    orders
}

/// Code orders only by spelling out a call.
fn may_order(passage: &Passage) -> bool {
    passage.setting != Setting::Optional
        && (passage.form != Form::Code
            || pattern!("[Ss]kill|agent_type").is_match(&passage.sentence))
}

fn is_filler(word: &Word) -> bool {
    word.is_in(FILLERS)
        || word.noun.is_some()
        || word.lower.starts_with(|first: char| first.is_ascii_digit())
}

/// Whether the words complain that something was not used.
pub fn is_reproach(words: &str) -> bool {
    pattern!(
        r"(?i)\b(?:why (?:not|(?:did|do|are)(?:n.?t you| you not))|you (?:should have|forgot to|were supposed to))\b"
    )
    .is_match(words)
}

fn force(passage: &Passage, before: &[Word], name: &Word, after: &[Word]) -> Option<Force> {
    let insists = passage.setting == Setting::Required
        || pattern!(r"(?i-u)\b(?:always|must|required|mandatory)\b").is_match(&passage.sentence);
    let ordered = if insists { Force::Insisted } else { Force::Ordered };
    let noun_follows = after.first().is_some_and(|next| next.noun.is_some());
    // "The specialised x agent".
    let has_adjective = noun_follows
        && !name.opens_clause
        && matches!(before, [.., article, adjective] if article.is_in("the a an") && !is_filler(adjective));
    let unqualified = &before[..before.len() - usize::from(has_adjective)];
    let (lead, between) = before
        .split_at(unqualified.iter().rposition(|word| !is_filler(word)).map_or(0, |at| at + 1));
    let noun_leads = between.iter().any(|word| word.noun.is_some());
    if passage.form == Form::Code {
        let call =
            pattern!(r#"(?:\bSkill\(|\b(?:subagent_type|agent_type|skill)"? *[:=])[ {"']*$"#);
        return call.is_match(&passage.sentence[..name.start]).then_some(ordered);
    }
    let is_named = noun_follows || noun_leads || name.prefix.is_some();
    let rest = &after[usize::from(noun_follows)..];
    let stands_alone = rest.first().is_none_or(|next| next.opens_clause);
    let Some((verb, earlier)) = lead.split_last() else {
        let is_given_work = name.prefix == Some(Noun::Agent)
            || (is_named
                && rest.first().is_some_and(|next| next.is_in("will handles should must")));
        let force = if insists { Force::Insisted } else { Force::Assigned };
        // A title names the text itself, unless it is a label: "# Agent: x".
        let is_title = passage.form == Form::Heading && passage.heading.is_empty() && !noun_leads;
        let is_thing = pattern!(r"(?i-u)\b(?:file|folder|director|path|branch|package|label)")
            .is_match(&passage.heading);
        let is_entry = stands_alone && !is_title && (is_named || !is_thing);
        return (is_given_work || is_entry).then_some(force);
    };
    let has = |word: &str| between.iter().any(|between| between.lower == word);
    // "Delegate the whole review to x" has its verb some way back.
    let moving = lead.iter().rev().take(5).position(|word| word.is_in(VERBS_OF_MOVING));
    let takes_workers = |back: usize| lead[lead.len() - 1 - back].is_in("hand delegate");
    let moving = moving.filter(|&back| has("to") && (back == 0 || is_named || takes_workers(back)));
    let is_put_to_work = rest.first().is_some_and(|next| next.is_in("to"));
    let is_light = verb.is_in("have let start get spin") || (verb.is_in("ask") && !is_put_to_work);
    if let Some(back) = moving {
        let at = lead.len() - 1 - back;
        is_imperative(&lead[at], &lead[..at]).then_some(ordered)
    } else if verb.is_in("use used using call called")
        && is_reproach(&passage.sentence[..verb.start])
    {
        Some(ordered)
    } else if verb.is_in(VERBS)
        && (is_named || !is_light)
        && (is_put_to_work || !verb.is_in("get"))
        && !between.first().is_some_and(|next| next.is_in("to"))
    {
        let is_promise =
            is_named && earlier.last().is_some_and(|word| word.is_in("i'll we'll will"));
        is_imperative(verb, earlier).then_some(ordered).or(is_promise.then_some(Force::Assigned))
    } else if verb.is_in("using via") || (has("with") && is_named) {
        (!lead[0].is_in(SUBJECTS) && !lead[0].lower.ends_with("ing")).then_some(ordered)
    } else if verb.is_in("through") && is_named && insists {
        Some(ordered)
    } else if verb.is_in("then") && name.prefix == Some(Noun::Skill) && between.is_empty() {
        (stands_alone && !lead[0].is_in(SUBJECTS)).then_some(ordered)
    } else if verb.is_in(VERBS_OF_ASSIGNING) || (has("to") && verb.is_in("delegates hands")) {
        is_named.then_some(Force::Assigned)
    } else {
        // A label: "Step 2: the x agent", "Required: x".
        let is_labelled =
            between.iter().chain([name]).any(|word| word.opens_clause) && stands_alone;
        match passage.form {
            _ if is_labelled && verb.is_in("required mandatory") => Some(Force::Insisted),
            Form::Heading if is_labelled => Some(Force::Assigned),
            _ => None,
        }
    }
}

/// Whether the words before a verb leave it an order to the reader.
fn is_imperative(verb: &Word, earlier: &[Word]) -> bool {
    let Some((previous, rest)) = earlier.split_last().filter(|_| !verb.opens_clause) else {
        return true;
    };
    let follows = |list: &str| rest.last().is_some_and(|word| word.is_in(list));
    match &*previous.lower {
        "and" | "then" => !earlier[0].is_in(SUBJECTS),
        "must" | "should" => previous.opens_clause || follows("you"),
        "you" => follows("can could would will"),
        "to" => {
            follows("need have sure you remember tool is") && !earlier[0].is_in("it they users")
        }
        _ => previous.is_in(OPENERS) && is_imperative(previous, rest),
    }
}

/// Whether a sentence only permits, suggests, asks, illustrates or forbids.
fn is_hedged(sentence: &str, name: &Word, after: &[Word]) -> bool {
    let before = &sentence[..name.start];
    if is_reproach(before) {
        return false;
    }
    let request = pattern!(r"(?i-u)\b(?:can|could|would|will) you\b");
    let anywhere = pattern!(
        r"(?i-u)\b(?:optional(?:ly)?|consider|maybe|perhaps|feel free|necessary|needed|applicable",
        r"|appropriate|helpful|possible|available|unless|otherwise|later|either|and/or)\b"
    );
    let leading = pattern!(
        r"(?i)n['’]t\b|\b(?:not|never|no|dont|stop|avoid|without|instead of|rather than|or|may|might",
        r"|can|could|e\.g|example|such as|like|instance|suggest|recommend|offer|how|why|what)\b",
        r"|(?i-u:\busers? (?:to|should|must)\b)",
        // Words that are to be written down.
        r"|(?i-u:\b(?:add|write|put|say|mention|document)\b)[^:]*: "
    );
    let has_alternative =
        after.iter().find(|word| !is_filler(word)).is_some_and(|next| next.is_in("or"));
    // It is what is worked on.
    let is_subject = pattern!(r"(?i)^\W*(?:\w+)?(?:['’]s\b| as (?:an? |the )?(?:template|example|model|reference|base|basis|starting))").is_match(&sentence[name.end..]);
    is_subject
        || anywhere.is_match(sentence)
        || leading.is_match(&request.replace_all(before, ""))
        || has_alternative
        || (sentence.contains('?') && !request.is_match(before))
}
