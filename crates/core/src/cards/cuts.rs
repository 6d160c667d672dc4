//! The places at which a sentence can end early and still be whole phrases.

use crate::pattern;
use crate::text::{self, listed};

/// Words that open a phrase which the words before it can do without.
const OPENERS: &str = "including which where when while using based such so but if unless without \
    with within from for in on by via across through at into between after before instead rather \
    optionally then like containing returning allowing matching showing providing along because \
    given under over during against";
/// Words that cannot end a phrase.
const UNFINISHED: &str = "a an the and or of to is are be was were been that this these those its \
    their your you it they we as not no both either more most less only all any each every other \
    some such can will may must should has have get gets list lists search searches look looks \
    use uses used work works useful best available specific about well up out also how what \
    whether one new existing responsible ideal suitable compatible depends rely relies see \
    provide provides help helps allow allows enable enables return returns information details than them";
/// A phrase needs this many words to say anything. Without spaces, a word is about two characters.
const FEWEST_WORDS: usize = 3;

/// The forms of a sentence, shortest first, without closing punctuation. The last is all of it.
pub fn forms(sentence: &str) -> Vec<String> {
    let whole = bare(sentence);
    let plain = pattern!(r" \([^()]*\)|（[^（）]*）").replace_all(whole, "");
    let mut forms: Vec<String> =
        ends(&plain).into_iter().map(|end| bare(&plain[..end]).to_owned()).collect();
    forms.extend([plain.to_string(), whole.to_owned()]);
    forms.retain(|form| !form.is_empty());
    forms.dedup();
    forms
}

/// Only the forms that drop a whole clause. A further sentence is not worth a weaker cut.
pub fn clause_forms(sentence: &str) -> Vec<String> {
    let clause = pattern!(
        r"^(?:$|[;:，、；：]| [-–—]+ |,? (?:including|such as|like|so|which|because|but|e\.g\.|for example|rather than|without|based on|using|along with) ",
        r"|, (?:and then|then|[a-z]+ing|[a-z]+ed) )"
    );
    let mut forms = forms(sentence);
    let plain = forms.iter().rfind(|form| !form.contains(['(', '（'])).cloned().unwrap_or_default();
    forms.retain(|form| plain.strip_prefix(form.as_str()).is_none_or(|rest| clause.is_match(rest)));
    forms
}

pub fn bare(sentence: &str) -> &str {
    sentence.trim_end_matches([
        ' ', '.', '!', ',', ';', ':', '-', '–', '—', '。', '！', '，', '、', '；', '：',
    ])
}

fn ends(sentence: &str) -> Vec<usize> {
    let mut ends = Vec::new();
    let (mut depth, mut in_quotes) = (0_i32, false);
    for (at, character) in sentence.char_indices().take(600) {
        let (before, after) = (&sentence[..at], &sentence[at + character.len_utf8()..]);
        match character {
            '(' | '[' | '{' | '“' | '「' | '（' => depth += 1,
            ')' | ']' | '}' | '”' | '」' | '）' => depth -= 1,
            '"' => in_quotes = !in_quotes,
            '\'' if !in_quotes && before.ends_with(' ') => in_quotes = after.contains('\''),
            '\'' if !after.starts_with(char::is_alphabetic) => in_quotes = false,
            _ if depth > 0 || in_quotes => {}
            '，' | '、' | '；' | '：' if before.chars().count() >= 2 * FEWEST_WORDS => {
                ends.push(at)
            }
            ' ' if is_boundary(before, after) => ends.push(at),
            _ => {}
        }
    }
    ends
}

fn is_boundary(before: &str, after: &str) -> bool {
    let kept = bare(before);
    let last = kept.rsplit(' ').next().unwrap_or_default().to_lowercase();
    let mut following = after.split(' ').map(|word| word.trim_end_matches(','));
    let next = following.next().unwrap_or_default();
    let second = following.next().unwrap_or_default();
    let is_unspaced = kept.chars().any(text::is_cjk);
    if (kept.split(' ').count() < FEWEST_WORDS && !is_unspaced) || is_left_open(kept) {
        return false;
    }
    if before.ends_with([';', ':']) || matches!(next, "-" | "–" | "—" | "--") {
        return !listed(OPENERS, &last) && !listed("following follows are is", &last);
    }
    if listed(OPENERS, &last)
        || (listed(UNFINISHED, &last) && !before.ends_with(','))
        || last.contains("e.g")
        || last == "i.e"
    {
        return false;
    }
    if before.ends_with(',') {
        // In "create, update, or delete a label" the object comes after the last comma.
        return kept
            .split(',')
            .next()
            .is_some_and(|first| first.split(' ').count() >= FEWEST_WORDS);
    }
    // A participle belongs to the phrase that it opens: "issues | assigned to a user".
    let is_participle =
        |word: &str| word.len() > 4 && (word.ends_with("ed") || word.ends_with("ing"));
    if is_participle(&last) || last.ends_with("ly") {
        return false;
    }
    let second_clause =
        next == "and" && listed("then optionally return returns get gets is", second);
    let relative = next == "that" && !listed("ensure ensures verify check note so", &last);
    listed(OPENERS, next)
        || second_clause
        || relative
        || (is_participle(next) && (second == "to" || listed(OPENERS, second)))
}

/// A condition without its consequence, or "between" without its "and", is no whole phrase.
fn is_left_open(kept: &str) -> bool {
    let lower = kept.to_lowercase();
    let explanations = [": ", " -- ", " — "].iter().filter_map(|mark| lower.rsplit_once(mark));
    if explanations.into_iter().any(|(_, rest)| rest.split(' ').count() <= FEWEST_WORDS) {
        return true;
    }
    let first = lower.split(' ').next().unwrap_or_default();
    if listed("if when unless after before once although while given to for depending", first) {
        return lower
            .split_once(", ")
            .is_none_or(|(_, main)| main.split(' ').count() < FEWEST_WORDS);
    }
    let unpaired = |opener: &str, closer: &str| {
        lower.rsplit_once(opener).is_some_and(|(_, rest)| !rest.contains(closer))
    };
    let clause = [" that ", " which ", " when ", " where ", " if ", " whether ", " how ", " what "]
        .iter()
        .filter_map(|word| lower.rsplit_once(word));
    unpaired(" between ", " and ")
        || unpaired(" either ", " or ")
        || unpaired(" both ", " and ")
        || clause.into_iter().any(|(_, rest)| rest.split(' ').count() <= FEWEST_WORDS)
}

/// Identifiers keep their case.
pub(super) fn capitalised(text: &str) -> String {
    let first_word = text.split(' ').next().unwrap_or_default();
    if first_word.contains(|c: char| c.is_uppercase() || matches!(c, '_' | '.' | '(')) {
        return text.into();
    }
    text.chars().take(1).flat_map(char::to_uppercase).chain(text.chars().skip(1)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn a_sentence_is_cut_only_between_phrases() {
        assert_eq!(
            forms("List open issues assigned to a user (by login), sorted by age."),
            [
                "List open issues",
                "List open issues assigned to a user",
                "List open issues assigned to a user, sorted by age",
                "List open issues assigned to a user (by login), sorted by age",
            ]
        );
        assert_eq!(
            forms("Create, update, or delete a label"),
            ["Create, update, or delete a label"]
        );
        assert_eq!(
            forms("指定した都市の天気を取得し、三日分の予報を返します。")[0],
            "指定した都市の天気を取得し"
        );
    }
}
