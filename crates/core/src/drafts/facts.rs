//! Everything that a draft may say. What is not here cannot reach one.

use foldhash::HashSet;
use serde::Serialize;
use serde_json::{Value, json};
use toolhone_base::EntryKind;

use super::example;
use crate::cards::{Parameters, Phrase, Role, schema};
use crate::catalog::Catalog;
use crate::stats::ONE_SIDED;
use crate::teacher::Finding;
use crate::text;
use crate::tool::Tool;

/// Bytes of a parameter's meaning; a longer one would crowd out the rest of a draft.
const LONGEST_MEANING: usize = 100;

#[derive(Clone, Default, Serialize)]
pub struct Facts {
    name: String,
    /// The lead's forms, shortest first.
    #[serde(skip)]
    lead: Vec<String>,
    details: Vec<String>,
    /// Words that recur in the users' requests.
    topic_list: Vec<String>,
    alternative: String,
    /// Requests succeeded more often with it than without, beyond chance.
    does_better: bool,
    /// It was skipped where something had asked for it by name.
    is_asked_for: bool,
    parameters: Vec<Parameter>,
    pub(super) example: Option<String>,
    /// With placeholders for the values that the schema's prose shows.
    #[serde(skip)]
    plain_example: Option<String>,
    /// Tools whose requests it is most easily taken to fit.
    rival_list: Vec<String>,
    /// What the original says it is not for.
    limits: Vec<String>,
    pub(super) warnings: Vec<String>,
}

#[derive(Clone, Serialize)]
struct Parameter {
    name: String,
    meaning: String,
}

impl Facts {
    pub fn gather(
        tool: &Tool,
        phrases: &[Phrase],
        finding: Option<&Finding>,
        topics: Vec<String>,
        rivals: &[&Tool],
        catalog: &Catalog,
    ) -> Facts {
        let with_role = |roles: &'static [Role]| {
            phrases
                .iter()
                .filter(move |phrase| roles.contains(&phrase.role) && is_clean(phrase.whole()))
        };
        let whole = |roles| with_role(roles).map(|phrase| phrase.whole().to_owned());
        let parameters = Parameters::of(tool.schema());
        let all = parameters.required.iter().chain(&parameters.optional);
        let explained = all.filter_map(|(name, schema)| {
            let first = text::sentences(schema["description"].as_str()?).into_iter().next()?.text;
            let (name, meaning) = (name.to_string(), first.trim_end_matches('.').into());
            (first.len() < LONGEST_MEANING && is_clean(&first))
                .then_some(Parameter { name, meaning })
        });
        let sentences = text::sentences(tool.description()).into_iter();
        let exclusions = sentences.filter(|it| it.label.starts_with("not ") && is_clean(&it.text));
        let exclusions = exclusions.map(|it| format!("Not for: {}", it.text.trim_end_matches('.')));
        let does_better = finding.is_some_and(|finding| {
            finding.success_when_used.wilson(1.0).0
                > finding.success_when_missed.wilson(ONE_SIDED).1
        });
        let call = |schema| {
            Some(format!("{}({})", tool.name, example::arguments(schema)?))
                // Each client calls a skill in its own way.
                .filter(|call| is_clean(call) && tool.kind == EntryKind::Tool)
        };
        let is_asked_for = finding.is_some_and(Finding::rests_on_asks);
        let lean = schema::lean(tool.schema());
        let lead = with_role(&[Role::Lead]).next().map(|lead| lead.forms.clone());
        // What was done after a skip is the work itself, and no rival.
        let alternative = finding.filter(|_| !is_asked_for).and_then(|it| alternative(it, catalog));
        Facts {
            name: tool.name.clone(),
            lead: lead.unwrap_or_else(|| vec![format!("Runs {}", tool.name)]),
            details: whole(&[Role::Detail]).take(6).collect(),
            topic_list: topics,
            alternative: alternative.unwrap_or_default(),
            does_better,
            is_asked_for,
            parameters: explained.take(3).collect(),
            example: call(tool.schema()),
            plain_example: call(&lean),
            rival_list: rivals.iter().take(2).map(|rival| format!("`{}`", rival.name)).collect(),
            limits: whole(&[Role::Redirect]).chain(exclusions).take(2).collect(),
            warnings: whole(&[Role::Warning, Role::Deprecation]).collect(),
        }
    }

    pub(super) fn sample() -> Facts {
        let words = || vec!["words".to_owned()];
        Facts {
            name: "tool".into(),
            lead: words(),
            details: words(),
            topic_list: words(),
            alternative: "`other`".into(),
            does_better: true,
            is_asked_for: true,
            parameters: vec![Parameter { name: "name".into(), meaning: "words".into() }],
            example: Some("tool({})".into()),
            plain_example: None,
            rival_list: words(),
            limits: words(),
            warnings: words(),
        }
    }

    pub(super) fn without_topics(&self) -> Facts {
        Facts { topic_list: Vec::new(), ..self.clone() }
    }

    pub(super) fn is_blank(&self) -> bool {
        self.name.is_empty()
    }

    /// The facts as templates get them: lists also as prose.
    pub(super) fn values(&self) -> Value {
        let either = |items: &[String]| match items.split_last() {
            Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
            _ => items.concat(),
        };
        let mut values = json!(self);
        values["does"] = self.lead.last().map_or("", String::as_str).into();
        values["topics"] = either(&self.topic_list).into();
        values["rivals"] = either(&self.rival_list).into();
        values
    }

    /// Drops the least important fact. False if there is none left to drop.
    pub(super) fn shorten(&mut self) -> bool {
        fn beyond<T>(list: &mut Vec<T>, kept: usize) -> bool {
            list.len() > kept && list.pop().is_some()
        }
        beyond(&mut self.details, 2)
            || beyond(&mut self.parameters, 0)
            || beyond(&mut self.topic_list, 12)
            || beyond(&mut self.limits, 1)
            || beyond(&mut self.details, 0)
            || beyond(&mut self.rival_list, 1)
            || beyond(&mut self.topic_list, 4)
            || beyond(&mut self.limits, 0)
            || beyond(&mut self.lead, 1)
            || self.example.take().is_some()
            || beyond(&mut self.topic_list, 0)
            || beyond(&mut self.rival_list, 0)
    }

    /// Ways to leave out what may have drawn other tools' requests. Those that cost the text much
    /// are tried only if it `is_acceptable` no other way.
    pub(super) fn reworks(&self, stolen: &[&str], is_acceptable: bool) -> Vec<Facts> {
        let drawn: HashSet<String> =
            stolen.iter().flat_map(|request| text::terms(request)).collect();
        let is_safe = |words: &String| !text::terms(words).iter().any(|term| drawn.contains(term));
        let changes: [&dyn Fn(&mut Facts); 7] = [
            &|facts| facts.topic_list.retain(is_safe),
            &|facts| {
                facts.parameters.retain(|parameter| is_safe(&parameter.meaning));
                facts.example = facts.plain_example.take().or(facts.example.take());
            },
            &|facts| (facts.alternative, facts.rival_list, facts.limits) = Default::default(),
            &|facts| facts.details.retain(is_safe),
            &|facts| facts.topic_list.clear(),
            &|facts| (facts.topic_list, facts.parameters) = Default::default(),
            &|facts| facts.lead.truncate(1),
        ];
        let changed = |change: &&dyn Fn(&mut Facts)| {
            let mut facts = self.clone();
            change(&mut facts);
            facts
        };
        changes[..if is_acceptable { 2 } else { changes.len() }].iter().map(changed).collect()
    }
}

/// The clients' own tools and everyday programs. Any other name in a log may be a private one.
const WELL_KNOWN: &str = "bash shell sh exec exec_command run_shell_command terminal python read \
    read_file write write_file edit apply_patch replace glob grep grep_search rg ripgrep search find \
    ls cat sed awk git gh curl wget webfetch web_fetch websearch web_search google_web_search browser";

/// The usual alternative, if it recurs and its name is no secret.
fn alternative(finding: &Finding, catalog: &Catalog) -> Option<String> {
    let usual = finding.alternatives.first().filter(|usual| usual.count >= 2)?;
    match catalog.get(&usual.tool) {
        _ if usual.shell => Some(format!("`{}` in the shell", usual.tool)),
        Some(tool) => (!tool.is_learnt).then(|| format!("`{}`", tool.name)),
        None => text::listed(WELL_KNOWN, &usual.tool.to_lowercase())
            .then(|| format!("`{}`", usual.tool)),
    }
}

pub(super) fn is_clean(words: &str) -> bool {
    text::planted_instruction(words).is_none() && text::redact(words) == words
}
