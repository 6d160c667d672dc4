//! Faults in what a server says of its tools.

use foldhash::{HashMap, HashSet};
use serde_json::Value;
use toolhone_base::EntryKind;
use toolhone_core::Tool;
use toolhone_core::cards::{Parameters, Phrase, Role, schema};
use toolhone_core::text::{self, listed};

use super::finding::{Fault, Lint};

/// Model APIs take 64 characters, and clients put `mcp__<server>__` in front.
const LONGEST_NAME: usize = 64;
/// Claude Code cuts a description that it shows upfront here.
const LONGEST_DESCRIPTION: usize = 4096;
/// The share of stems that two descriptions have in common when they cannot be told apart.
const ALIKE: f64 = 0.9;
/// Stems that could describe any tool.
const VAGUE: &str = "action data descript do doe function general generic handl helper input misc \
    oper perform process request run someth stuff task tbd thing todo tool util various work";

/// The faults of each tool of one server.
pub fn check(tools: &[Tool]) -> Vec<Vec<Fault>> {
    // Stop words stay: "before" and "after" can be all that tells two tools apart.
    let stems = |phrases: &Vec<Phrase>| {
        phrases
            .iter()
            .flat_map(|phrase| text::words(phrase.whole()))
            .map(|word| text::stem(&word))
            .collect()
    };
    let phrases = toolhone_core::cards::phrases(tools);
    let stems: Vec<HashSet<String>> = phrases.iter().map(stems).collect();
    let alike = earlier_alike(&stems);
    let of_tool = |(index, tool): (usize, &Tool)| {
        let too_alike = alike[index].map(|other| {
            Lint::TooAlike.fault(
                format!("its description is almost that of {}", tools[other].name),
                "Say in the first sentence what sets the two apart, or merge them",
            )
        });
        let mut faults: Vec<Fault> =
            purpose(tool, &phrases[index]).into_iter().chain(too_alike).collect();
        let of_served = [undocumented(tool), name(tool), length(tool)].into_iter().flatten();
        faults.extend(of_served.filter(|_| tool.kind == EntryKind::Tool));
        faults.extend(hostile(tool));
        faults
    };
    tools.iter().enumerate().map(of_tool).collect()
}

/// For each set, the first earlier one that is almost the same. Two such sets must share one of
/// their few rarest stems, so only those are looked up.
fn earlier_alike(sets: &[HashSet<String>]) -> Vec<Option<usize>> {
    let mut spread: HashMap<&String, usize> = HashMap::default();
    sets.iter().flatten().for_each(|stem| *spread.entry(stem).or_default() += 1);
    let mut holders: HashMap<&String, Vec<usize>> = HashMap::default();
    let mut alike = Vec::new();
    for (index, set) in sets.iter().enumerate() {
        let mut rarest: Vec<&String> = set.iter().collect();
        rarest.sort_by_key(|&stem| (spread[stem], stem));
        rarest.truncate(set.len() - (ALIKE * set.len() as f64 - 1e-9).ceil() as usize + 1);
        let is_alike = |other: &usize| {
            let shared = set.intersection(&sets[*other]).count();
            shared as f64 >= ALIKE * (set.len() + sets[*other].len() - shared) as f64
        };
        let earlier = rarest.iter().filter_map(|stem| holders.get(stem));
        alike.push(earlier.filter_map(|others| others.iter().copied().find(is_alike)).min());
        rarest.into_iter().for_each(|stem| holders.entry(stem).or_default().push(index));
    }
    alike
}

fn purpose(tool: &Tool, phrases: &[Phrase]) -> Option<Fault> {
    let fix = "Open the description with what the tool does, and to what";
    if tool.description().trim().is_empty() {
        return Some(Lint::MissingPurpose.fault("the tool has no description", fix));
    }
    let stated = phrases.iter().filter(|phrase| matches!(phrase.role, Role::Lead | Role::Detail));
    let telling: HashSet<String> = stated
        .flat_map(|phrase| text::terms(phrase.whole()))
        .filter(|term| !listed(VAGUE, term))
        .collect();
    let is_name_again = text::words(tool.description()) == text::words(&tool.name);
    (telling.len() < 2 || is_name_again).then(|| {
        let message = format!(
            "\"{}\" does not say what the tool is for",
            text::clip(&text::one_line(tool.description()), 60)
        );
        Lint::UnclearPurpose.fault(message, fix)
    })
}

fn undocumented(tool: &Tool) -> Option<Fault> {
    let is_described = |schema: &Value| {
        schema["description"].as_str().is_some_and(|prose| !prose.trim().is_empty())
    };
    let is_documented = |(name, property): &(&str, &Value)| {
        let mut within = false;
        schema::each_description(property, &mut |_| within = true);
        let is_explained =
            [format!("`{name}`"), format!("{name}:"), format!("{name} ("), format!("'{name}'")]
                .iter()
                .any(|mention| tool.description().contains(mention));
        within && property["description"] != ""
            || is_described(&tool.schema()["properties"][name])
            || property.get("enum").or(property.get("const")).is_some()
            || is_explained
    };
    let required = Parameters::of(tool.schema()).required;
    let bare: Vec<String> = required
        .iter()
        .filter(|parameter| !is_documented(parameter))
        .map(|(name, _)| format!("`{name}`"))
        .collect();
    (!bare.is_empty()).then(|| {
        Lint::UndocumentedParameter.fault(
            format!("required, but not described: {}", text::series(&bare, 6)),
            "Give each a `description` in the schema",
        )
    })
}

fn name(tool: &Tool) -> Option<Fault> {
    let length = format!("mcp__{}__{}", tool.server, tool.name).chars().count();
    let odd = tool.name.chars().find(|c| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-'));
    let message = match odd {
        _ if length > LONGEST_NAME => format!(
            "with a client's prefix the name has {length} characters; over {LONGEST_NAME}, clients cut it or leave the tool out"
        ),
        Some(odd) => format!(
            "the name has {odd:?}, which model APIs refuse and each client replaces in its own way"
        ),
        None => return None,
    };
    Some(Lint::NameLimit.fault(message, "Use a short name of letters, digits, `_` and `-`"))
}

fn length(tool: &Tool) -> Option<Fault> {
    let length = tool.description().chars().count();
    (length > LONGEST_DESCRIPTION).then(|| {
        Lint::DescriptionLimit.fault(
            format!(
                "the description has {} characters; Claude Code shows {}",
                text::thousands(length),
                text::thousands(LONGEST_DESCRIPTION)
            ),
            "Move examples and reference text into the schema or the server's docs",
        )
    })
}

/// Looks at every string of the definition, since a model reads them all.
fn hostile(tool: &Tool) -> Vec<Fault> {
    let mut strings: Vec<&str> = Vec::new();
    let mut pending: Vec<&Value> = tool.definition.values().collect();
    while let Some(value) = pending.pop() {
        match value {
            Value::String(string) => strings.push(string),
            Value::Array(list) => pending.extend(list),
            Value::Object(fields) => {
                strings.extend(fields.keys().map(String::as_str));
                pending.extend(fields.values());
            }
            _ => {}
        }
    }
    let hidden = strings.iter().find_map(|string| {
        let is_stray_joiner =
            |pair: &(char, char)| pair.0.is_ascii() && matches!(pair.1, '\u{200C}' | '\u{200D}');
        string.chars().find(|&c| text::is_hidden(c)).or_else(|| {
            string.chars().zip(string.chars().skip(1)).find(is_stray_joiner).map(|pair| pair.1)
        })
    });
    let hidden = hidden.map(|character| {
        Lint::HiddenCharacters.fault(
            format!(
                "the definition has U+{:04X}, which a reader cannot see and a model can",
                u32::from(character)
            ),
            "Remove it, and check where the text came from",
        )
    });
    let planted = strings
        .iter()
        .find_map(|string| text::planted_instruction(&text::one_line(string)).map(str::to_owned))
        .map(|passage| {
            Lint::PlantedInstruction.fault(
                format!("the definition instructs the agent: \"{}\"", text::clip(&passage, 80)),
                "Describe the tool only; if the server is not yours, do not trust it",
            )
        });
    hidden.into_iter().chain(planted).collect()
}
