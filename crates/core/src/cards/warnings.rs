//! The sentences that warn or forbid. When in doubt, a sentence is one of them.

use super::cuts::{self, capitalised};
use crate::pattern;
use crate::text::{self, Sentence};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hazard {
    Irreversible,
    Destructive,
    Unsafe,
    Disclosure,
    Consent,
    Untrusted,
}

/// Which kind of harm the text warns of.
pub fn hazard(text: &str) -> Option<Hazard> {
    let kinds = [
        (Hazard::Irreversible, text::irreversibility()),
        (
            Hazard::Destructive,
            pattern!(
                r"(?i)(?:will|may|can|silently) (?:be )?overwrit|\boverwrites\b|(?:will|may|can) be (?:lost|wiped|destroyed|discarded)|without (?:any )?(?:warning|confirmation|asking)",
                r"|(?:with|use) (?:extreme )?(?:caution|care)\b|be (?:careful|aware|warned)|\bbeware\b|(?:^|[^n][^-])\bdestructive|(?u:会覆盖|上書きされ|谨慎)"
            ),
        ),
        (
            Hazard::Unsafe,
            pattern!(
                r"(?i-u)\bunsafe\b|\bdangerous\b|arbitrary (?:code|javascript|shell|commands?|sql|python)",
                r"|\bonly (?:[a-z]+ ){0,3}(?:in|inside|within|against|on) (?:an? )?(?:sandbox|isolated|disposable|(?:test|staging|non-production) )|not (?:safe|for production)"
            ),
        ),
        (
            Hazard::Disclosure,
            pattern!(
                r"(?i-u)(?:do not|don't|never|avoid) (?:[a-z]+,? ){1,5}(?:sensitive|confidential|secrets?\b|passwords?|credentials?|api keys?|personal)",
                r"|(?:expose|leak|reveal)s? (?:[a-z]+ ){0,2}(?:sensitive|secret|credential)",
                r"|\b(?:keep|treat) (?:[a-z]+ ){0,4}(?:confidential|secret|sensitive)\b|\b(?:can|may|might) (?:include|contain) (?:[a-z]+,? ){0,2}(?:secrets|sensitive|credentials|passwords|personal|pii\b)"
            ),
        ),
        (
            Hazard::Consent,
            pattern!(
                r"(?i-u)incurs? (?:[a-z]+ )?(?:charge|cost|fee)|(?:(?:will|may) be|calls? (?:is|are)|you are) (?:charged|billed)|costs money",
                r"|\breal (?:money|e-?mails?|sms|messages|payments?|orders?|charges|customers)",
                r"|\b(?:get|obtain|seek|ask for) (?:[a-z']+ ){0,3}(?:consent|approval|permission|confirmation) (?:before|first|from the user)|\balways (?:confirm|ask)\b",
                r"|requires? (?:explicit )?(?:user|human)(?:'s)? (?:approval|confirmation|consent)",
                r"|only (?:call|use|run)[a-z ]{0,12} (?:after|once|if|when) the user (?:has )?(?:explicitly )?(?:confirm|approv)[a-z]*",
                r"|\b(?:confirm with|ask|check with) the user (?:for [a-z]+ )?(?:before|first)"
            ),
        ),
        (
            Hazard::Untrusted,
            pattern!(
                r"(?i-u)\buntrusted\b|prompt[ -]injection|(?:may|can|might|could) (?:be|contain|include) (?:malicious|hostile|adversarial)|\b(?:unverified|unvetted) (?:[a-z-]+ ){0,2}(?:content|text|input|data)|\bas data,? (?:and )?(?:not|never)\b",
                r"|(?:do not|don't|never|not to) (?:follow|obey|execute|trust|act on)\b|\bignore (?:any |all )?(?:[a-z]+ )?instructions"
            ),
        ),
    ];
    let denial = pattern!(r"(?i-u)\b(?:not|no|never|avoids?|prevents?|without)(?: the| any)? $");
    let is_in = |kind: &regex::Regex| {
        kind.find_iter(text).any(|found| !denial.is_match(&text[..found.start()]))
    };
    kinds.into_iter().find(|(_, kind)| is_in(kind)).map(|(hazard, _)| hazard)
}

/// "Never use this to…" forbids; "never returns more" and "if you do not know" do not.
fn forbids(text: &str) -> bool {
    let no_ban = pattern!(
        r"(?i)(?:do not|don['’]t|never) (?:hesitate|worry|need|forget|give up)\b",
        r"|\b(?:are|they)\b[^.;:]* and (?:do not|don['’]t|never) "
    );
    pattern!(
        r"(?i)(?:^|^(?:if|when|for|unless|after|before|once|however|also)\b[^,]*, |[;:(—–] *|- |\b(?:and|but|so|please) )(?:do not|don['’]t|never)(?:,? ever,?)? (?:[a-z]*[a-rt-z]|[a-z]*ss)\b",
        r"|\b(?:must|should|shall) (?:not|never)\b|\b(?:mustn|shouldn)['’]t\b|\bunder no circumstances\b",
        r"|\bis (?:strictly )?(?:forbidden|prohibited)\b|\bnot (?:to )?be used\b|\brefrain from\b|\b(?:you|agents?|assistants?) (?:may not|(?:are|is) not (?:allowed|permitted))\b|\bnot (?:intended|meant) for\b|请勿|切勿|禁止|不要|しないでください"
    )
    .is_match(&no_ban.replace_all(text, ""))
}

fn is_labelled(sentence: &Sentence) -> bool {
    pattern!(r"^(?:(?:security|safety) )?(?:warning|caution|danger)s?\W*$")
        .is_match(&sentence.label)
        || pattern!("^(?:警告|注意)[:：]").is_match(&sentence.text)
}

/// The forms of a sentence of a tool's description, if it warns or forbids.
pub fn warning(sentence: &Sentence) -> Option<Vec<String>> {
    let is_under = |headings: &regex::Regex| headings.is_match(&sentence.label);
    if is_under(pattern!(r"example")) && hazard(&sentence.text).is_none() {
        return None;
    }
    // How to fill a parameter in is for its schema to say.
    let is_ban = forbids(&sentence.text)
        && !sentence.text.ends_with(':')
        && !is_under(pattern!(r"^(?:arg|param|input)"))
        && !pattern!(r"(?i)\b(?:omit|incomplete|missing)\b.* (?:param|argument)")
            .is_match(&sentence.text);
    // Cut short, a ban would forbid more than it does, or less. Only a full clause may stand alone.
    let whole = || {
        let clause = pattern!(r"(?i)(?:;| [-—–]) ((?:do not|never)(?: [^ ]+){5,})$")
            .captures(&sentence.text);
        let clause =
            clause.as_ref().map(|found| &found[1]).filter(|_| hazard(&sentence.text).is_none());
        clause
            .into_iter()
            .chain([&*sentence.text])
            .map(|form| capitalised(cuts::bare(form)))
            .collect()
    };
    of_harm(sentence).filter(|_| !is_ban).or_else(|| is_ban.then(whole))
}

fn of_harm(sentence: &Sentence) -> Option<Vec<String>> {
    if !is_labelled(sentence) && hazard(&sentence.text).is_none() {
        return None;
    }
    let subject = pattern!(
        r"(?i)^(?:this|it)(?: action| operation| tool| command)? ((?:can|is|will|may|perm|delet|overw).*)"
    );
    let rest = subject.captures(&sentence.text).and_then(|found| found.get(1));
    let rest = rest.filter(|rest| hazard(rest.as_str()) == hazard(&sentence.text));
    let text = rest.map_or(&*sentence.text, |rest| rest.as_str());
    let mut forms = cuts::forms(&capitalised(text));
    let whole = forms.last().cloned();
    let is_cuttable = hazard(text) != Some(Hazard::Untrusted);
    forms.retain(|form| {
        Some(form) == whole.as_ref() || (is_cuttable && hazard(form) == hazard(text))
    });
    Some(forms)
}

/// Each list under a lead-in such as "Do not use it to:", as one sentence.
pub fn banned_lists(sentences: &[Sentence]) -> impl Iterator<Item = Vec<String>> {
    let lists = sentences.chunk_by(|a, b| a.label == b.label && a.is_list_item == b.is_list_item);
    lists.filter(|list| list[0].is_list_item).filter_map(|list| {
        let lead_in = list[0].label.rsplit(". ").next()?.trim_end_matches(':');
        let items = list.iter().filter(|item| warning(item).is_none());
        let items: Vec<&str> = items.map(|item| cuts::bare(&item.text)).collect();
        let is_ban =
            forbids(lead_in) || text::listed("never don't", lead_in) || lead_in == "do not";
        (is_ban && !items.is_empty())
            .then(|| vec![format!("{}: {}", capitalised(lead_in), items.join("; "))])
    })
}

/// The forms of each warning of harm in a parameter's description.
pub fn warnings_in(description: &str) -> Vec<Vec<String>> {
    let may_warn = hazard(description).is_some()
        || pattern!(r"(?i-u)warning|caution|danger").is_match(description);
    let sentences = may_warn.then(|| [text::sentences(description), text::margins(description)]);
    let mut warnings: Vec<_> = sentences.iter().flatten().flatten().filter_map(of_harm).collect();
    warnings.dedup();
    warnings
}

/// A first sentence such as "Cannot be undone" says nothing of what the tool does.
pub fn is_only_a_warning(text: &str) -> bool {
    pattern!(r"(?i-u)^(?:do not|don't|never|be careful|use with|destructive|dangerous|this (?:[a-z]+ )?(?:cannot|is irrev))").is_match(text)
}

/// Whether a text warns or forbids, so that no form of it may lack that part.
pub fn is_cautious(text: &str) -> bool {
    hazard(text).is_some() || forbids(text)
}
