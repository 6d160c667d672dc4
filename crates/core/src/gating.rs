//! Whether a tool's own words show that it only reads. Only English words can show that.

use crate::{pattern, text};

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
    upsert wipe wire withdraw write bash shell abort expire forget invalidate lock logout notify \
    prune redeem release renew resolve retire unlock void";
/// These read at the start of a description, but seldom at that of a name: `return_order`.
const TWO_FACED_VERBS: &str = "give report return tell";

fn is_among(verbs: &str, word: &str) -> bool {
    let plain = word.strip_suffix("ies").map(|stem| format!("{stem}y"));
    let forms = [Some(word), word.strip_suffix('s'), word.strip_suffix("es"), plain.as_deref()];
    forms.into_iter().flatten().any(|form| text::listed(verbs, form))
}

/// "Checks a guest in", "List an item for sale".
fn has_another_sense(opening: &str) -> bool {
    pattern!(
        r"(?i-u)^(?:checks? (?:in|out|off)\b|checks? (?:\w+ ){1,3}(?:in|out|off)(?:$|[.,]| (?:to|of|at|for)\b)",
        r"|lists? (?:an?|the|your) (?:\w+ ){1,3}for (?:sale|rent|auction)|(?:report|tell|give)s? (?:an?|the) \w+ (?:to|as|that|access)\b",
        r"|returns? (?:an?|the) \w+ for (?:an? )?(?:refund|exchange|credit))"
    )
    .is_match(opening)
}

pub fn plainly_reads(name: &str, description: &str) -> bool {
    let name = text::words(name);
    let lead = text::without_filler(description.trim());
    let opening = text::words(lead).into_iter().next();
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
    // "…, invalidating the old one", "which is then removed"
    let aside = pattern!(
        r"(?i-u)(?:,|\b(?:thereby|while|by)) +([a-z]+)ing\b|\b(?:(?:is|are) (?:then|also|afterwards|automatically)|will be|gets?) +([a-z]+)ed\b"
    );
    let changes_in_passing = aside.captures_iter(description).any(|found| {
        let stem = found.extract::<1>().1[0].to_lowercase();
        let undoubled = &stem[..stem.len() - 1];
        [&stem, &format!("{stem}e"), undoubled].iter().any(|it| text::listed(CHANGING_VERBS, it))
    });
    says_reads
        && !name.first().is_some_and(|verb| text::listed(TWO_FACED_VERBS, verb))
        && !has_another_sense(&name.join(" "))
        && !has_another_sense(lead)
        && !changes_in_passing
        && !name_changes
        && !goes_on_to_change
        && !text::irreversibility().is_match(description)
}

/// Whether a skill or a sub-agent says that it deploys, sends, pays or deletes.
pub fn says_it_acts(description: &str) -> bool {
    let denied = pattern!(
        r"(?i-u)(?:\b(?:not|never|without|before|after|no)|n't) (?:[a-z]+(?:, [a-z]+)*,? n?or |[a-z]+ )?[a-z]+"
    );
    pattern!(
        r"(?i-u)\b(?:(?:re)?deploy|(?:re)?send|pay|destroy|refund|ship|roll(?:s|ing)? out)(?:s|ing|ping)?\b|\bpublish(?:es|ing)?\b",
        r"|\b(?:delet|purg|wip|eras)(?:es?|ing)\b|\b(?:transfer|wire)s? (?:money|funds)|\btears? down\b",
        // These are nouns as often as verbs, so they count only where a clause begins.
        r"|(?:^|[.;:] +|\b(?:and|then|to) )(?:e-?mail|post|tweet|charge|notif(?:y|ie)|push(?:e)?|release|remove|drop)s? (?:an?|the|it|them|all|every|each|old|stale|unused|to|your)\b",
        r"|\b(?:make|issue|process(?:e)?|submit|trigger|run|start|perform|handle|execute|automate|cut)s? (?:[a-z-]+ ){0,3}(?:payment|payout|deployment|deletion|removal|release)s?\b"
    )
    .is_match(&denied.replace_all(description, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_readers_pass() {
        for (name, description) in [
            ("list_commits", "Lists what was deleted."),
            ("get_commit", ""),
            ("check_status", "Checks the status, including any warnings."),
            ("disk", "Reports free space."),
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
            ("return_order", "Returns an order."),
            ("check_in", "Checks a guest in."),
            ("list_item", "List an item for sale."),
            ("report_user", "Reports a user to the moderators."),
            ("get_token", "Gets a fresh token, invalidating the old one."),
            ("read_next", "Reads the next message, which is then removed from the queue."),
        ] {
            assert!(!plainly_reads(name, description), "{name}");
        }
    }

    #[test]
    fn a_skill_acts_only_if_it_says_so() {
        for description in [
            "Builds the site and deploys it.",
            "Makes a payment to a supplier.",
            "Emails the digest to the team.",
            "Handles the production deployment.",
            "Redeploys the workers.",
            "Ships the build.",
            "Performs the deletion of old accounts.",
            "Removes stale branches.",
            "Writes a summary and posts it to Slack.",
            "Tags a version and pushes the release.",
        ] {
            assert!(says_it_acts(description), "{description}");
        }
        assert!(!says_it_acts("Plans a blog post. Never deploys or sends anything."));
        assert!(!says_it_acts("Reviews a change before you deploy. Never sends anything."));
        assert!(!says_it_acts("Explains the deployment and its payload."));
    }
}
