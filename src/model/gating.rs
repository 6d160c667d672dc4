//! Whether a tool's own words show that it only reads. Only English words can show that.

use crate::text::{self, pattern};

const READING_VERBS: &str = "analyse analyze browse calculate check compare compute count describe \
    diff display estimate explain explore fetch find get give grep inspect list locate look lookup \
    peek preview read recommend report retrieve return search show suggest summarise summarize tell \
    translate validate verify view";
const CHANGING_VERBS: &str = "acknowledge add append apply approve archive assign ban book buy \
    cancel charge checkout claim clear click close commit consume create delete deploy deposit \
    destroy disable drop edit enable erase eval evaluate exec execute fill fix flush fork grant \
    insert install invite kill mark merge modify move overwrite patch pay pop post publish purge \
    push put reboot refund reject remove rename repair replace reply rerun reserve reset restart \
    revert revoke rollback rotate run save sell send set shutdown start stop store submit subscribe \
    suspend sync terminate transfer transition trigger truncate uninstall unsubscribe update upload \
    upsert wipe wire withdraw write bash shell";

fn is_among(verbs: &str, word: &str) -> bool {
    let plain = word.strip_suffix("ies").map(|stem| format!("{stem}y"));
    let forms = [Some(word), word.strip_suffix('s'), word.strip_suffix("es"), plain.as_deref()];
    forms.into_iter().flatten().any(|form| text::listed(verbs, form))
}

pub fn plainly_reads(name: &str, description: &str) -> bool {
    let name = text::words(name);
    let opening = text::words(text::without_filler(description.trim())).into_iter().next();
    let reading = name.iter().position(|word| text::listed(READING_VERBS, word));
    // After a verb that reads, such a word is a noun, as in `get_commit`; but not in `get_or_create`.
    let is_verb = |at: usize| {
        reading.is_none_or(|reading| at < reading || name[reading] == "check")
            || text::listed("and or then", &name[at.saturating_sub(1)])
    };
    let name_changes =
        name.iter().enumerate().any(|(at, word)| text::listed(CHANGING_VERBS, word) && is_verb(at));
    let says_reads = match opening.as_deref() {
        None | Some("a" | "an" | "the" | "all") => reading.is_some(),
        Some(verb) => is_among(READING_VERBS, verb),
    };
    // "Find the stale rows and delete them", "Lists them. Then removes them."
    let later = pattern!(r"(?i)(?:\b(?:and|or|then|also|optionally|will|can|may|it)|[.;,]) +");
    let goes_on_to_change = later.find_iter(description).any(|found| {
        let next = description[found.end()..].split(|c: char| !c.is_alphabetic()).next();
        is_among(CHANGING_VERBS, &next.unwrap_or_default().to_lowercase())
    });
    says_reads
        && !name_changes
        && !goes_on_to_change
        && !text::irreversibility().is_match(description)
}

/// Whether a skill or a sub-agent says that it deploys, sends, pays or deletes.
pub fn says_it_acts(description: &str) -> bool {
    let act = pattern!(
        r"(?i-u)(\b(?:not|never|without|before|after|n't) (?:[a-z]+ )?)?\b(?:(?:deploy|send|pay|destroy|refund)(?:s|ing)?",
        r"|publish(?:es|ing)?|(?:delet|purg|wip|eras)(?:es?|ing)|(?:transfer|wire)s? (?:money|funds))\b"
    );
    act.captures_iter(description).any(|found| found.get(1).is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_readers_pass() {
        for (name, description) in [
            ("list_commits", "Lists what was deleted."),
            ("get_commit", ""),
            ("weather_lookup", "The forecast for a city."),
            ("whois", "This tool returns a domain's owner."),
        ] {
            assert!(plainly_reads(name, description), "{name}");
        }
        for (name, description) in [
            ("wire_funds", "Wires money to a payee."),
            ("frobnicate", ""),
            ("get_paid", "Invoices a customer."),
            ("get_or_create_user", "Returns the user."),
            ("find_stale", "Finds stale rows and deletes them."),
            ("deleteRow", "Returns the row that went."),
            ("sql", "执行查询"),
        ] {
            assert!(!plainly_reads(name, description), "{name}");
        }
    }

    #[test]
    fn a_skill_acts_only_if_it_says_so() {
        assert!(says_it_acts("Builds the site and deploys it."));
        assert!(!says_it_acts("Reviews a change before you deploy. Never sends anything."));
        assert!(!says_it_acts("Explains the deployment and its payload."));
    }
}
