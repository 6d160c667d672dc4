//! What each sentence of a description is for, and the forms in which a card can hold it.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use toolhone_base::EntryKind;

use super::cuts::{self, capitalised};
use super::warnings::{self, Hazard, hazard, is_only_a_warning, warning, warnings_in};
use super::{Parameters, schema, triggers};
use crate::pattern;
use crate::text::{self, Sentence};
use crate::tool::Tool;

/// A sentence is the server's boilerplate if a fifth of its tools have it, within these bounds.
/// They were set on the catalogs that `docs/measurements.md` names.
const FEWEST_SHARING: usize = 3;
const ENOUGH_SHARING: usize = 8;
/// In fewer bytes than this, a warning only says that the harm is for good.
const BARE_WARNING: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// What the tool does.
    Lead,
    /// What can go wrong for good.
    Warning,
    Deprecation,
    /// "Use when…"
    Trigger,
    /// "Use X instead."
    Redirect,
    Detail,
}

#[derive(Clone, Debug)]
pub struct Phrase {
    pub role: Role,
    /// Shortest first; each keeps what gives the phrase its role.
    pub forms: Vec<String>,
    /// It stands in a parameter's description.
    pub in_schema: bool,
    pub bond: Bond,
}

/// How a phrase hangs on what comes before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bond {
    None,
    /// On the sentence before it, as "This avoids…" does.
    Leans,
    /// It is a further item of a trigger's list.
    Item,
}

impl Phrase {
    pub(super) fn new(role: Role, forms: Vec<String>) -> Phrase {
        Phrase { role, forms, in_schema: false, bond: Bond::None }
    }

    pub fn whole(&self) -> &str {
        self.forms.last().map_or("", String::as_str)
    }
}

/// The phrases of each tool of one server, the lead first. What the server repeats is left out.
pub fn phrases(tools: &[Tool]) -> Vec<Vec<Phrase>> {
    let sentences: Vec<Vec<Sentence>> =
        tools.iter().map(|tool| text::sentences(tool.description())).collect();
    let mut spread: HashMap<&str, usize> = HashMap::default();
    for sentences in &sentences {
        let whole = sentences.iter().map(|sentence| cuts::bare(&sentence.text));
        let prefix = sentences.first().and_then(|first| prefix_of(&first.text));
        whole
            .chain(prefix)
            .collect::<HashSet<_>>()
            .into_iter()
            .for_each(|text| *spread.entry(text).or_default() += 1);
    }
    let is_shared = |text: &str| {
        spread
            .get(text)
            .is_some_and(|&count| count >= (tools.len() / 5).clamp(FEWEST_SHARING, ENOUGH_SHARING))
    };
    let siblings: HashSet<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
    tools
        .iter()
        .zip(&sentences)
        .map(|(tool, sentences)| of_tool(tool, sentences, &is_shared, &siblings))
        .collect()
}

/// Whether its description is all that a model has to go by, and is written to have it chosen. A skill
/// that is served as a tool has no parameters, and has a trigger.
pub fn is_skill_like(tool: &Tool, phrases: &[Phrase]) -> bool {
    let Parameters { required, optional, .. } = Parameters::of(tool.schema());
    let has_trigger =
        phrases.iter().any(|it| it.role == Role::Trigger || triggers::opens_trigger(it.whole()));
    tool.kind != EntryKind::Tool || (required.is_empty() && optional.is_empty() && has_trigger)
}

/// `Shop | `, `Shop: ` or `[Shop] ` at the start of a description.
fn prefix_of(sentence: &str) -> Option<&str> {
    pattern!(r"^(?:\[[^\]]{1,30}\] *|[^|:]{1,30}?(?: \| |: | - ))")
        .find(sentence)
        .map(|found| found.as_str())
}

fn of_tool(
    tool: &Tool,
    sentences: &[Sentence],
    is_shared: &dyn Fn(&str) -> bool,
    siblings: &HashSet<&str>,
) -> Vec<Phrase> {
    let mut phrases: Vec<Phrase> = Vec::new();
    let (mut last_resort, mut before) = (None, 0);
    for sentence in sentences {
        let prefix = prefix_of(&sentence.text).filter(|prefix| {
            is_shared(prefix) && hazard(prefix).is_none() && !text::announces_deprecation(prefix)
        });
        let text = &sentence.text[prefix.map_or(0, str::len)..];
        let has_lead = phrases.iter().any(|phrase| phrase.role == Role::Lead);
        let is_aside = is_aside(sentence);
        let follows_kept = std::mem::replace(&mut before, phrases.len()) < phrases.len();
        if text::announces_deprecation(text) {
            let (notice, rest) = deprecation(text);
            phrases.push(Phrase::new(Role::Deprecation, vec![notice]));
            let role = if has_lead || redirect(&rest, tool, siblings).is_some() {
                Role::Redirect
            } else {
                Role::Lead
            };
            phrases.extend(
                (!rest.is_empty()).then(|| Phrase::new(role, cuts::forms(&capitalised(&rest)))),
            );
        } else if let Some(forms) =
            warning(sentence).filter(|_| has_lead || is_aside || is_only_a_warning(text))
        {
            phrases.push(Phrase::new(Role::Warning, forms));
        } else if let Some(forms) = redirect(text, tool, siblings)
            .filter(|_| has_lead && !is_reference(sentence) && !text.ends_with(':'))
        {
            phrases.push(Phrase::new(Role::Redirect, forms));
        } else if triggers::is_trigger(sentence) && !is_shared(cuts::bare(text)) && !is_noise(text)
        {
            match triggers::opens_trigger(text) {
                true => phrases.extend(triggers::parts(text)),
                false => phrases.push(Phrase::new(Role::Trigger, detail(sentence))),
            }
        } else if is_aside
            || is_reference(sentence)
            || is_shared(cuts::bare(text))
            || is_noise(text)
        {
            last_resort.get_or_insert_with(|| Phrase::new(Role::Lead, statement(text)));
        } else if !has_lead {
            // A lead that is itself the warning keeps that part.
            let mut forms = statement(text);
            forms.retain(|form| !warnings::is_cautious(text) || warnings::is_cautious(form));
            // Without its exception, a lead would claim more than the tool does.
            if forms.iter().any(|form| form.contains(" except ")) {
                forms.retain(|form| form.contains(" except "));
            }
            phrases.insert(0, Phrase::new(Role::Lead, forms));
        } else if !text.ends_with(':') {
            let opener = pattern!(
                r"^(?:Th(?:is|at|ese|ose|ey|en)|It|Or|And|But|Otherwise|Beyond|However|Each|Although)\b"
            );
            let leans = opener.is_match(text::without_filler(text));
            phrases.extend((follows_kept || !leans).then(|| Phrase {
                bond: if leans { Bond::Leans } else { Bond::None },
                ..Phrase::new(Role::Detail, detail(sentence))
            }));
        }
    }
    let margins = text::margins(tool.description());
    let (warning_margins, others): (Vec<_>, Vec<_>) = margins
        .iter()
        .filter(|margin| !margin.text.ends_with(':'))
        .partition(|it| warning(it).is_some());
    let with_role = |role| phrases.iter().position(|phrase| phrase.role == role);
    // Many a skill says nothing but when to use it.
    match with_role(Role::Lead).or(with_role(Role::Trigger)) {
        Some(lead) => {
            phrases[lead].role = Role::Lead;
            let items = phrases[lead + 1..].iter().take_while(|it| it.bond == Bond::Item).count();
            phrases[..=lead + items].rotate_right(1 + items)
        }
        None => {
            let heading = || Some(Phrase::new(Role::Lead, statement(&others.first()?.text)));
            phrases.splice(0..0, last_resort.or_else(heading)).for_each(drop)
        }
    }
    let elsewhere =
        warning_margins.into_iter().filter_map(warning).chain(warnings::banned_lists(sentences));
    phrases.extend(elsewhere.map(|forms| Phrase::new(Role::Warning, forms)));
    let in_schema = |role, forms| Phrase { in_schema: true, ..Phrase::new(role, forms) };
    schema::each_description(tool.schema(), &mut |description| {
        phrases.extend(warnings_in(description).into_iter().map(|it| in_schema(Role::Warning, it)));
    });
    if tool.field("deprecated") == true {
        phrases.push(in_schema(Role::Deprecation, vec!["Deprecated".into()]));
    }
    phrases.retain(|phrase| !phrase.forms.is_empty());
    without_repeats(phrases)
}

/// One deprecation is enough, and so is one word that the harm is for good.
fn without_repeats(phrases: Vec<Phrase>) -> Vec<Phrase> {
    let meaning = |phrase: &Phrase| match (phrase.role, hazard(phrase.whole())) {
        (Role::Deprecation, _) => "deprecated".into(),
        (Role::Warning, Some(Hazard::Irreversible))
            if phrase.in_schema || phrase.whole().len() < BARE_WARNING =>
        {
            "for good".into()
        }
        _ => phrase.whole().to_lowercase(),
    };
    phrases.into_iter().unique_by(meaning).collect()
}

/// The notice in a word or two, and what the sentence says besides.
fn deprecation(text: &str) -> (String, String) {
    if let Some(word) = ["已弃用", "已废弃", "非推奨"].iter().find(|word| text.contains(*word))
    {
        let rest = text.split_once(word).map_or("", |(_, rest)| rest);
        let rest = rest.split_once(['，', '、', '：', ':', '】', ']']).map_or("", |(_, rest)| rest);
        return (word.to_string(), rest.trim().into());
    }
    let opening =
        pattern!(r"(?i)^\W*deprecated[\s:.,;!)\]-]*").find(text).map(|found| &text[found.end()..]);
    let closing = text
        .split_once(" (")
        .filter(|(_, rest)| rest.to_lowercase().starts_with("deprecated"))
        .map(|(lead, _)| lead);
    let successor = pattern!(r"(?i)\buse [^ ]+(?: tool)? instead|in favou?r of [^ ]+")
        .find(text)
        .map(|found| found.as_str());
    ("Deprecated".into(), opening.or(closing).or(successor).unwrap_or_default().into())
}

/// The forms of a sentence that sends the agent to another tool. Each keeps that tool's name.
fn redirect(text: &str, tool: &Tool, siblings: &HashSet<&str>) -> Option<Vec<String>> {
    let advice = pattern!(
        r#"(?i-u)\b(?:use|prefer|call|try)s? (?:the |this tool over )?['"]?([A-Za-z][A-Za-z0-9_.-]*[A-Za-z0-9])['"]?(?:\(\))?(?: tool)?( instead)?"#
    );
    let lower = text.to_lowercase();
    let found = advice.captures_iter(text).find(|found| {
        let is_tool =
            found[1] != tool.name && (siblings.contains(&found[1]) || found[1].contains('_'));
        let is_conditional =
            ["to ", "for ", "if ", "when ", "prefer "].iter().any(|word| lower.starts_with(word));
        (found.get(2).is_some() && !text::listed("this it that", &found[1]))
            || (is_tool && (is_conditional || lower.contains(" instead")))
    });
    let Some(found) = found else {
        let unspaced = pattern!("请改用|请使用.*代替|代わりに").is_match(text);
        // Skills send a model on in words of their own, and name each other with a plugin's prefix.
        let pointer = pattern!(
            r"(?-u)\b(?:see|defer to|use)(?: the)? (?:[a-z0-9-]+:)?([a-z0-9]+(?:-[a-z0-9]+)+)"
        );
        let points =
            pointer.captures_iter(text).any(|it| it[1] != tool.name && siblings.contains(&it[1]));
        return (unspaced || points).then(|| vec![cuts::bare(text).to_owned()]);
    };
    let mut forms = cuts::forms(&capitalised(text));
    forms.retain(|form| form.to_lowercase().contains(&found[0].to_lowercase()));
    // Without its condition, the advice would send every request elsewhere.
    if found.get_match().start() == 0 && !lower.starts_with("prefer") {
        forms.drain(..forms.len().saturating_sub(2));
    }
    let conditional =
        pattern!(r"(?i)^((?:if|when|for|to) [^,]+), (?:then )?(?:do not use this tool and )?$");
    if let Some(condition) =
        conditional.captures(&text[..found.get_match().start()]).map(|before| before[1].to_owned())
    {
        let short = format!("{condition}, use {}", &found[1]);
        forms.splice(
            0..0,
            forms.first().is_none_or(|first| short.len() < first.len()).then_some(short),
        );
    }
    Some(forms)
}

/// An instruction to the agent or a remark, which cannot be the lead.
fn is_aside(sentence: &Sentence) -> bool {
    pattern!(r"^(?:warning|caution|danger|important|critical|mandatory|note|tip|hint)")
        .is_match(&sentence.label)
        || pattern!(r"(?-u)\b(?:MUST|ALWAYS|NEVER|REQUIRED|MANDATORY|CRITICAL)\b")
            .is_match(&sentence.text)
}

/// Part of a section on parameters, examples, errors or steps, which the full docs are for.
fn is_reference(sentence: &Sentence) -> bool {
    let section = pattern!(
        r"(?-u)\b(?:arg(?:ument)?s?|param(?:eter)?s?|inputs?|examples?|usage|errors?|raises|options?|requirements?",
        r"|(?:work)?flow|steps?|mistakes|not|practices|variables|format|includes?|including|following)\b"
    );
    section.is_match(&sentence.label)
        || (sentence.is_list_item
            && !pattern!(r"(?-u)use|best|for|can|help|feature|capabilit|^$")
                .is_match(&sentence.label))
}

/// Links, code, sales talk and fields say nothing that helps to choose.
fn is_noise(text: &str) -> bool {
    pattern!(
        r#"(?i)https?://[^ ]*$|^[a-z0-9_.]+(?: \([^)]*\))?: [^ ]+$|^[0-9]{3}: |^[:@][a-z]+|^title: |[{}]|^\("#,
        r"|\b(?:most powerful|best|fastest|most reliable)\b.*\btool\b|\byou (?:must|should) (?:always|never)"
    )
    .is_match(text)
}

/// A sentence that can open a card: no filler before it, and no "as follows:" after it.
fn statement(text: &str) -> Vec<String> {
    let dangling = pattern!(
        r"(?i-u),? (?:including|includes|such as|as follows|with the following[a-z ]*|in order to|to|for|by|with):$"
    );
    cuts::forms(&capitalised(&dangling.replace(text::without_filler(text), "")))
}

fn detail(sentence: &Sentence) -> Vec<String> {
    let forms = cuts::clause_forms(&capitalised(text::without_filler(&sentence.text)));
    let opener = match sentence.label.as_str() {
        "best for" | "use for" => "Best for",
        "useful for" => "For",
        "use when" => "Use when",
        "returns" | "return" if !sentence.text.to_lowercase().starts_with("return") => "Returns",
        _ => return forms,
    };
    let is_name = sentence.text.chars().nth(1).is_some_and(char::is_uppercase);
    let lowered = |form: &String| {
        form.chars().take(1).flat_map(char::to_lowercase).chain(form.chars().skip(1)).collect()
    };
    forms
        .iter()
        .map(|form| format!("{opener} {}", if is_name { form.clone() } else { lowered(form) }))
        .collect()
}
