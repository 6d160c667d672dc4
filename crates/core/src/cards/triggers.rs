//! The sentences that say when to use a tool, which is what makes a model pick it.

use itertools::Itertools;

use super::cuts::{self, capitalised};
use super::phrases::{Bond, Phrase, Role};
use crate::pattern;
use crate::text::{self, Sentence};

/// From "Use this skill whenever" or "Triggers:" to just before what the trigger is.
fn opener() -> &'static regex::Regex {
    pattern!(
        r"(?i-u)^(?:(?:also|always|only|please|proactively|automatically|make sure to|you|it|this(?: skill| agent| tool)?|should|must|can|be) )*",
        r"(?:(?:use[ds]?|invoked?|trigger(?:s|ed)?|activate[ds]?|auto-activates?|appl(?:y|ies)|load|call|reach for)",
        r"(?: (?:this|it)(?: skill| agent| tool)?| the (?:skill|agent|tool))?(?: (?:also|only|proactively|automatically|immediately))*",
        r"(?: (?:when|whenever|if|for|on|before|after|any ?time|includes?)\b:?|:)",
        r"|(?:useful|best|ideal|helpful|good) (?:for|when)\b:?|(?:trigger )?(?:keywords|phrases|words|terms):) *"
    )
}

pub fn opens_trigger(text: &str) -> bool {
    opener().is_match(text)
}

pub fn is_trigger(sentence: &Sentence) -> bool {
    let is_introduced = pattern!(r"^(?:best for|use (?:for|when|cases?)|when to use|triggers?)\b")
        .is_match(&sentence.label)
        || opens_trigger(&sentence.label);
    !sentence.text.ends_with(':') && (is_introduced || opens_trigger(&sentence.text))
}

/// A trigger without the words that every trigger has, as the items of its list, so that a card can
/// have any of them. A closing "even if they only say…" opens a list of its own.
pub fn parts(sentence: &str) -> Vec<Phrase> {
    let (main, rider) = match pattern!(r",? (?:[-–—]+ )?(even (?:if|when) .*)").captures(sentence)
    {
        Some(found) => (&sentence[..found.get_match().start()], found.get(1)),
        None => (sentence, None),
    };
    let main = pattern!(r"(?i-u)^((?:also )?use) this (?:skill|agent|tool) ").replace(main, "$1 ");
    let main = without_subject(&main).unwrap_or(main.into());
    let main = pattern!(r"^Also use ").replace(&main, "Also ").into_owned();
    let said =
        pattern!(r#"^even (?:if|when) (?:they|the user) (?:just |only )?(?:says?|asks?) (["'“])"#);
    let rider = rider.map(|rider| said.replace(rider.as_str(), "Also for $1").into());
    let lists = [main].into_iter().chain(rider).map(|list| items(cuts::bare(&capitalised(&list))));
    let phrases = |items: Vec<String>| {
        let is_of_sayings = pattern!(r#"^(?:Use|Also) for ["'“]"#).is_match(&items[0]);
        items.into_iter().enumerate().map(move |(index, item)| {
            // After "Use for:", each item is something that it is for.
            let item = if is_of_sayings && index > 0 {
                item.trim_start_matches("for ").into()
            } else {
                item
            };
            let forms = unquoted(&item)
                .filter(|_| is_of_sayings)
                .map_or_else(|| forms(&item), |it| vec![it]);
            Phrase {
                bond: if index == 0 { Bond::None } else { Bond::Item },
                ..Phrase::new(Role::Trigger, forms)
            }
        })
    };
    lists.flat_map(phrases).collect()
}

/// In a list of things that people say, a quotation needs no marks.
fn unquoted(item: &str) -> Option<String> {
    let quotation = pattern!(r#"^(Use for|Also for|) ?["'“]([^",“]+)["'”]$"#);
    Some(match quotation.captures(item)?.extract().1 {
        ["", said] => said.into(),
        [opener, said] => format!("{opener}: {said}"),
    })
}

/// Not those that end among the verbs or adjectives of one object.
fn forms(item: &str) -> Vec<String> {
    let mut forms = cuts::forms(item);
    let dangles = pattern!(r"(?-u)(?:,|\ban?|\bto) [a-zA-Z-]+$");
    forms.retain(|form| !(dangles.is_match(form) && item.starts_with(&format!("{form},"))));
    forms
}

/// In doubt, two items stay one: "create, read, or search notes" has a single object.
fn items(list: &str) -> Vec<String> {
    let enclosed = pattern!(r#""[^"]*"|“[^”]*”|\B'.*?'\B|\([^()]*\)"#)
        .find_iter(list)
        .map(|it| it.range())
        .collect_vec();
    let gaps = pattern!(r#", (?:or |and )?| or "#).find_iter(list);
    let is_quotation = |text: &str| text.starts_with(['"', '\'', '“']);
    let gaps = gaps
        .filter(|gap| {
            !enclosed.iter().any(|span| span.contains(&gap.start()))
                && (gap.as_str().starts_with(',') || is_quotation(&list[gap.end()..]))
        })
        .collect_vec();
    let piece = |index: usize| {
        let start = index.checked_sub(1).map_or(0, |before| gaps[before].end());
        &list[start..gaps.get(index).map_or(list.len(), |gap| gap.start())]
    };
    let is_phrase = |piece: &str| {
        opener().replace(piece, "").trim_start_matches("Use to ").contains([' ', '"', '\''])
    };
    let (mut items, mut start) = (Vec::new(), 0);
    for (index, gap) in gaps.iter().enumerate() {
        let next = piece(index + 1);
        let ends_inner_list = gap.as_str().len() > 2 && index + 1 < gaps.len();
        let opens_item = next.starts_with(char::is_lowercase)
            && is_phrase(next)
            && !ends_inner_list
            && !pattern!(r"^(?:including|such as|like|e\.g|which|but|not|except|unless|then|so) ")
                .is_match(next);
        if is_phrase(piece(index)) && (opens_item || is_quotation(next)) {
            items.push(list[start..gap.start()].to_owned());
            start = gap.end();
        }
    }
    items.push(list[start..].to_owned());
    items
}

/// `Use when the user says "x", or wants to plan` as `Use for "x", or to plan`. None if some verb
/// would be left without its subject.
fn without_subject(trigger: &str) -> Option<String> {
    let subject = pattern!(
        r"(?i-u)^(?:this skill should be used|(?:also )?use) (?:when|whenever|if) (?:(?:the |a )?users?|you|they) "
    );
    let clauses = format!(", {}", &trigger[subject.find(trigger)?.end()..]);
    let aim = pattern!(r"(,| or) (?:needs?|wants?|asks?) to ").replace_all(&clauses, "$1 to ");
    let asked = pattern!(r#"(,| or) (?:(?:says?|asks?) (["'“])|(?:needs|wants|asks for) )"#)
        .replace_all(&aim, "$1 for $2");
    let quotations = pattern!(r#""[^"]*"|“[^”]*”|\B'[^']*'\B"#);
    let verb = pattern!(
        r"(?:,| or| and) (?:[a-z]+ly )?(?:is|has|when|if|[a-z]+[^su ]s (?:an?|the|to|about|how|that|for|with)|says|asks|mentions|wants|needs|discusses|reports|describes)\b"
    );
    let is_whole = (asked.starts_with(", to ") || asked.starts_with(", for "))
        && !verb.is_match(&quotations.replace_all(&asked, ""));
    is_whole.then(|| format!("Use{}", &asked[1..]))
}

/// What the original says that the tool is for, phrase by phrase, as stand-ins for requests. All that
/// a skill's description says is there to have it chosen; of a tool's, only its triggers are.
pub fn trigger_phrases(phrases: &[Phrase], is_skill: bool) -> Vec<String> {
    let telling = phrases.iter().filter(|phrase| match phrase.role {
        Role::Trigger => true,
        Role::Lead | Role::Detail => is_skill,
        _ => false,
    });
    let frame = pattern!(
        r"(?i-u)\b(?:even (?:if|when)|also|use|when(?:ever)?|users?|they|needs?|wants?|says?|asks?|asked|mentions?)\b"
    );
    let pieces = telling.flat_map(|phrase| {
        let listed = opener().replace(phrase.whole(), "");
        let pieces = pattern!(r"[,;:] | [-–—]+ |['\x22] or ").split(&listed);
        pieces.map(|piece| text::one_line(&frame.replace_all(piece, ""))).collect_vec()
    });
    pieces.filter(|piece| !text::terms(piece).is_empty()).unique().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trigger_is_known_however_it_opens_trigger() {
        let is = |description: &str| is_trigger(&text::sentences(description)[0]);
        for trigger in [
            "Use when a build fails.",
            "You MUST use this before any design work.",
            "This skill should be used when the user asks for a chart.",
            "Triggers: deploy, ship it",
            "Best for: long pages.",
        ] {
            assert!(is(trigger), "{trigger}");
        }
        for other in
            ["Uses the index to find callers.", "Do not use for images.", "Trigger a build."]
        {
            assert!(!is(other), "{other}");
        }
    }

    #[test]
    fn a_trigger_loses_its_frame_and_is_split_only_between_whole_items() {
        let items = |trigger| parts(trigger).iter().map(|it| it.whole().to_owned()).collect_vec();
        assert_eq!(
            items(
                "Use this skill whenever the user needs to tail logs, or find errors — even if they just say 'it broke, again' or 'help'"
            ),
            ["Use to tail logs", "find errors", "Also for 'it broke, again'", "help"]
        );
        assert_eq!(
            items("Use when the user says 'plan it', or wants to split tasks"),
            ["Use for: plan it", "to split tasks"]
        );
        assert_eq!(
            items("Use when the user wants to create, read, or search notes"),
            ["Use to create, read, or search notes"]
        );
        assert_eq!(
            items("Use when the user wants to plan sprints, or discusses dates")[0],
            "Use when the user wants to plan sprints"
        );
    }
}
