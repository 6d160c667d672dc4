//! What kind of thing a user said.

use std::sync::LazyLock;

use foldhash::HashSet;

use crate::pattern;

const ASSENT: &str = "yes yeah yep yup ok okay sure please continue proceed go ahead on do it \
    that this so sounds looks good great fine perfect right correct agreed approved confirm \
    confirmed next again retry try keep going carry resume lets let both all option and now then \
    thanks thank you lgtm for the with ja oui si sí sim weiter continúa continuer да продолжай \
    はい 続けて お願いします 好 好的 是 是的 继续 可以 네 계속";

/// "Yes please, go ahead and do that" is about as long as an assent gets, in bytes and in words.
const LONGEST_ASSENT: usize = 60;
const MOST_ASSENTING_WORDS: usize = 8;

/// A bare "yes", "go on" or "2": it has no topic of its own.
pub fn is_follow_up(request: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| ASSENT.split_whitespace().collect());
    if request.is_empty() || request.len() > LONGEST_ASSENT {
        return false;
    }
    let words = request.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let assents = |word: &str| {
        (word.len() == 1 && word.is_ascii())
            || word.parse::<u8>().is_ok()
            || WORDS.contains(&*word.to_lowercase())
    };
    words.clone().all(assents) && words.count() <= MOST_ASSENTING_WORDS
}

/// Whether the request says that the turn before it went wrong.
pub fn is_correction(request: &str) -> bool {
    let opening = &request[..request.floor_char_boundary(240)];
    pattern!(
        r"(?i)^\W*(?:(?:no|nope|wait|stop|wrong|incorrect)\s*(?:[,.!:;-]|$)|not (?:that|what|like)\b",
        r"|(?:undo|revert) (?:that|this|it)\b|i (?:said|meant|asked (?:for|you))\b)",
        r"|\b(?:that|this|it)(?:'s| is| was) (?:not (?:what|right|correct|it\b)|wrong|incorrect)",
        r"|\b(?:that|this|it) (?:didn't|did not|doesn't|does not|isn't) (?:work|help|right|what)",
        r"|\bstill (?:not working|broken|wrong|failing|fails|doesn't|does not)",
        r"|\byou (?:forgot|missed|broke|should have|were supposed to|didn't|did not)\b",
        r"|\bwhy (?:didn't|did not) you\b|\buse (?:the )?\S+(?: tool)? instead\b"
    )
    .is_match(&opening.replace('’', "'"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn assent_has_no_topic() {
        for text in ["yes", "Yes, please!", "ok go ahead", "2", "option b", "继续"] {
            assert!(is_follow_up(text), "{text}");
        }
        for text in ["commit", "yes, and add a test", ""] {
            assert!(!is_follow_up(text), "{text}");
        }
    }

    #[test]
    fn corrections_are_told_from_new_requests() {
        for text in ["No, that's wrong", "that didn’t work", "use the git_log tool instead"] {
            assert!(is_correction(text), "{text}");
        }
        for text in ["no tests cover this file, add some", "now stop the server", "thanks"] {
            assert!(!is_correction(text), "{text}");
        }
    }
}
