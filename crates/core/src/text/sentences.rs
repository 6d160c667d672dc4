//! The sentences of a description, without its Markdown, XML, code and tables.

use crate::pattern;
use crate::text::{self, is_hidden, listed, one_line};

/// Bytes of a description that are read as prose. Further in, only a warning matters.
const LONGEST: usize = 60_000;
/// With more words than this before its colon, a line is a sentence and no heading.
const LONGEST_LABEL: usize = 4;
/// Docstrings are wrapped at 72 to 100 columns, so a shorter line ended by choice.
const WRAPPED_FROM: usize = 65;

const ABBREVIATIONS: &str =
    "e.g i.e eg ie vs cf approx incl excl no nr mr mrs ms dr st u.s inc ltd";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sentence {
    pub text: String,
    /// The heading, tag or `Label:` that it stands under, in lower case.
    pub label: String,
    pub is_list_item: bool,
}

pub fn sentences(description: &str) -> Vec<Sentence> {
    let mut sentences = Vec::new();
    for block in blocks(&without_markup(&description[..description.floor_char_boundary(LONGEST)])) {
        let mut label = block.label.clone();
        for text in split(&one_line(&block.text)) {
            let text = match inline_label(text).filter(|_| !block.is_list_item) {
                Some((inline, rest)) => {
                    label = inline.to_lowercase();
                    rest
                }
                None => text,
            };
            // A remark is one sentence long; what follows it is the description again.
            let is_remark = label != block.label
                && listed("note important critical mandatory tip hint", &label);
            let label = if is_remark {
                std::mem::replace(&mut label, block.label.clone())
            } else {
                label.clone()
            };
            if text.chars().any(char::is_alphabetic) {
                sentences.push(Sentence {
                    text: text.into(),
                    label,
                    is_list_item: block.is_list_item,
                });
            }
        }
    }
    sentences
}

/// What `sentences` leaves out, where a warning may stand all the same: headings, the cells of
/// tables, whatever follows a code fence, and the rest of a very long text.
pub fn margins(description: &str) -> Vec<Sentence> {
    let (prose, rest) = description.split_at(description.floor_char_boundary(LONGEST));
    let rest = &description
        [prose.rfind(['.', '\n']).filter(|_| !rest.is_empty()).unwrap_or(prose.len())..];
    let outside = pattern!(
        r"(?m)^[ \t>]*(?:[#|].*|[^\n]{1,60}[:：][ \t]*$)|(?s:(?:```|~~~).*?(?:```|~~~|\z))"
    );
    let pieces = outside.find_iter(prose).map(|found| found.as_str()).chain([rest]);
    let parts = pieces.flat_map(|piece| pattern!(r"[|\n。]|[.!?](?:\s|$)").split(piece));
    let sentence = |part: &str| {
        let plain = without_markup(&one_line(&text::clip(part, 600)));
        let plain = plain.trim_matches(|c: char| c.is_whitespace() || "#>*-/~.".contains(c));
        let (label, text) = inline_label(plain).unwrap_or(("", plain));
        Sentence { text: text.into(), label: label.to_lowercase(), is_list_item: false }
    };
    let mut seen = foldhash::HashSet::default();
    parts
        .filter(|part| part.contains(char::is_alphabetic) && seen.insert(*part))
        .map(sentence)
        .collect()
}

/// The sentence without an opener that says nothing, such as "This tool allows you to".
pub fn without_filler(sentence: &str) -> &str {
    let filler = pattern!(
        r"(?i-u)^(?:(?:you (?:can|should|may) |please )?(?:use|call) (?:this|the|it)(?: [a-z]+)?? ?(?:tool|function|command|plugin|endpoint|api)? to ",
        r"|(?:this|the) (?:mcp )?(?:tool|function|command|plugin|endpoint|action|method|api) ",
        r"(?:(?:is|can be|should be) (?:used|designed|intended|meant) (?:to|for) |is for |is |will |can ",
        r"|(?:allows|enables|lets|helps) (?:(?:you|users|the user) )?(?:to )?)?",
        r"|(?:an? )?(?:tool|function|plugin)s? (?:for|to|that|which) |used (?:to|for) ",
        r"|(?:allows|enables|lets) (?:you|users|the user) (?:to )?)"
    );
    let rest = filler.find(sentence).map_or(sentence, |found| &sentence[found.end()..]);
    let unspaced = [
        "此工具用于",
        "该工具用于",
        "这个工具用于",
        "此工具可以",
        "本工具用于",
        "此工具",
        "该工具",
        "このツールは、",
        "このツールは",
    ];
    let rest = unspaced.iter().find_map(|filler| rest.strip_prefix(filler)).unwrap_or(rest);
    if rest.trim().is_empty() { sentence } else { rest }
}

/// Finds words which say that something cannot be undone.
pub fn irreversibility() -> &'static regex::Regex {
    pattern!(
        r"(?i-u)(?:cannot|can't|can ?not|no way to) (?:be )?(?:undo|undone|revers|recover|restor)|irreversibl|unrecoverabl",
        r"|permanently (?:delet|remov|eras|destr|lost|drop)|(?:delet|remov|eras)[a-z]* permanently|is permanent|data loss|\bno undo|(?:gone|lost|deleted) (?:for good|forever)|(?:action|operation|deletion|change|this) is final",
        "|(?u:不可撤销|无法撤销|不可恢复|无法恢复|不可逆|永久删除|元に戻せ|取り消せ|復元でき(?:ません|ない)|完全に削除)"
    )
}

/// Whether the text says that the tool, or its whole server, is on its way out.
pub fn announces_deprecation(text: &str) -> bool {
    let has_the_word = pattern!("(?i-u)deprecated").is_match(text);
    has_the_word && pattern!(
        r"(?i)(?:^|[.!\n(\[:-] *\**)@?deprecated\**(?: *[:.,;!)\]-]| in | since | use |\n|$)",
        r"|\b(?:this|the) [^.\n]{0,40}(?:tool|server|function|command|endpoint|api|method)\b[^.\n]{0,60}(?:is|has been) (?:now )?deprecated"
    )
    .is_match(text)
        || ["已弃用", "已废弃", "非推奨"].iter().any(|word| text.contains(word))
}

fn without_markup(description: &str) -> String {
    let text: String = description.chars().filter(|&c| !is_hidden(c) && c != '\r').collect();
    // An emoji within a sentence may be one of its words; before or after one, it is an ornament.
    let ornament = pattern!(
        r"(?m)(^[ \t#>*-]*|[.!?:。] *)([\u{2600}-\u{27BF}\u{FE0F}\u{1F300}-\u{1FAFF}]+ *)+((?i:\**(?:warning|caution|danger|important|note))?)"
    );
    let text = ornament.replace_all(&text, |found: &regex::Captures<'_>| {
        let line = text[found.get_match().end()..].lines().next().unwrap_or_default();
        let is_title = line.trim_end_matches(['*', ' ']).ends_with(':') || line.ends_with("**");
        let is_sign = found[0].contains('⚠') && found[3].is_empty() && !is_title;
        format!("{}{}", &found[1], if is_sign { "Warning: " } else { &found[3] })
    });
    let text = pattern!(r"(?i)\[!(caution|warning|danger|important|note|tip)\][\s>]*")
        .replace_all(&text, "$1: ");
    // A fence that is never closed opens code only at the start of a line.
    let code =
        pattern!(r"(?sm)```.*?```|^[ \t]*```.*\z|~~~.*?~~~|<!--.*?-->|<examples?>.*?</examples?>");
    let text = code.replace_all(&text, "\n\n");
    // A tag that is never closed is a placeholder or an HTML element's name, and so is content.
    let text = pattern!(r"<(/?)([A-Za-z][A-Za-z0-9_-]*)(?: [^<>\n]*)?/?>").replace_all(
        &text,
        |tag: &regex::Captures<'_>| match &tag[2] {
            "br" => "\n".into(),
            name if !text.contains(&format!("</{name}>")) => tag[0].to_owned(),
            "b" | "i" | "em" | "strong" | "code" | "a" => String::new(),
            "li" if tag[1].is_empty() => "\n- ".into(),
            name if tag[1].is_empty() && name.len() > 2 => {
                format!("\n\n# {}\n", name.replace(['_', '-'], " "))
            }
            _ => "\n\n#\n".into(),
        },
    );
    let text = pattern!(r"!?\[([^\]\n]+)\]\([^)\s]+\)").replace_all(&text, "$1");
    pattern!(r"\*\*([^*\s/][^*]*)\*\*").replace_all(&text, "$1").replace('`', "")
}

/// Paragraphs and list items, with hard-wrapped lines joined.
fn blocks(text: &str) -> Vec<Sentence> {
    let mut blocks: Vec<Sentence> = Vec::new();
    let (mut label, mut under_heading, mut before) = (String::new(), false, "");
    for line in text.lines().map(|line| line.trim().trim_start_matches("> ")) {
        let marker = pattern!(r"^(?:[-*+•] +|[0-9]{1,2}[.)] +)").find(line);
        let previous = std::mem::take(&mut before);
        if line.is_empty() || line.starts_with('|') {
            continue;
        }
        let is_heading = pattern!(r"^#+(?: |$)").is_match(line) && !line.starts_with("# of ");
        let heading = is_heading.then(|| line.trim_start_matches('#').trim());
        let bare_label = line
            .strip_suffix([':', '：'])
            .filter(|label| marker.is_none() && label.split(' ').count() <= LONGEST_LABEL);
        let wraps = !previous.is_empty() && marker.is_none() && continues(previous, line);
        if let Some(title) =
            heading.or(bare_label.filter(|_| !wraps || !line.starts_with(char::is_lowercase)))
        {
            (label, under_heading) = (title.to_lowercase(), true);
            continue;
        }
        before = line;
        match blocks.last_mut() {
            Some(block) if wraps => block.text.extend([" ", line]),
            last => {
                if let Some(introduction) = last.filter(|last| {
                    last.text.ends_with(':') && !last.is_list_item && marker.is_some()
                }) {
                    label = introduction.text.to_lowercase();
                } else if marker.is_none() && previous.is_empty() && !under_heading {
                    label.clear();
                }
                let text = line[marker.map_or(0, |marker| marker.end())..].to_owned();
                blocks.push(Sentence {
                    text,
                    label: label.clone(),
                    is_list_item: marker.is_some(),
                });
            }
        }
        under_heading = false;
    }
    blocks
}

fn continues(previous: &str, line: &str) -> bool {
    let is_closed = previous.ends_with(['.', '!', '?', ':', '。']);
    let is_field = pattern!(r"^[A-Za-z0-9_ ]{1,24}(?: \([^)]*\))?: ").is_match(line);
    let was_wrapped = previous.len() >= WRAPPED_FROM || previous.ends_with(',');
    !is_field && (line.starts_with(char::is_lowercase) || (was_wrapped && !is_closed))
}

/// `Best for: text` gives both parts. Only known labels count: `Unsafe: runs code` is a sentence.
fn inline_label(sentence: &str) -> Option<(&str, &str)> {
    let label = pattern!(
        r"(?i)^(notes?|important|warning|caution|danger|tips?|hint|purpose|description|summary|overview",
        r"|best for|use (?:for|when|cases?)|not (?:recommended )?for|returns?|(?:[a-z]+ )?examples?(?: [^:]{0,60})?|usage",
        r"|common mistakes|how it works|args|arguments|param(?:eter)?s|raises|critical|mandatory|performance)(?: - [^:]{0,60})?: +"
    );
    label
        .captures(sentence)
        .and_then(|found| Some((found.get(1)?.as_str(), &sentence[found.get_match().end()..])))
}

fn split(paragraph: &str) -> Vec<&str> {
    let mut sentences = Vec::new();
    let (mut start, mut depth) = (0, 0_usize);
    for (at, character) in paragraph.char_indices() {
        let end = at + character.len_utf8();
        let rest = &paragraph[end..];
        let ends = match character {
            '(' | '（' if rest[..rest.floor_char_boundary(400)].contains([')', '）']) => {
                depth += 1;
                false
            }
            ')' | '）' => {
                depth = depth.saturating_sub(1);
                depth == 0
                    && paragraph[..at].ends_with('.')
                    && paragraph[start..].trim_start().starts_with('(')
            }
            '。' | '！' | '？' => true,
            '"' | '\'' if !paragraph[..at].ends_with(['.', '!', '?']) => false,
            '.' | '!' | '?' | '"' | '\'' => {
                let word = paragraph[start..at]
                    .rsplit([' ', '('])
                    .next()
                    .unwrap_or_default()
                    .to_lowercase();
                let lower_follows =
                    rest.trim_start().starts_with(|c: char| c.is_lowercase() || c == '(');
                let may_go_on =
                    character != '.' || word == "etc" || word.ends_with('.') || word.len() <= 4;
                let is_initial = word.len() == 1
                    && paragraph.is_char_boundary(at - 1)
                    && (rest.get(2..3) == Some(".") || paragraph[..at - 1].ends_with(". "));
                let in_quotes =
                    paragraph[start..end].matches('"').count() % 2 == 1 && rest.contains('"');
                let goes_on = listed(ABBREVIATIONS, &word)
                    || is_initial
                    || (may_go_on && lower_follows)
                    || in_quotes;
                rest.starts_with(' ') && !goes_on
            }
            _ => false,
        };
        if ends && depth == 0 {
            sentences.push(paragraph[start..end].trim());
            start = end;
        }
    }
    sentences.push(paragraph[start..].trim());
    sentences
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(description: &str) -> Vec<String> {
        sentences(description).into_iter().map(|sentence| sentence.text).collect()
    }

    #[test]
    fn a_full_stop_that_ends_nothing_is_passed() {
        let description =
            "Count db.collection rows, i.e. documents, views, etc. in a base (v1. Old). Fast.";
        assert_eq!(texts(description), [description.trim_end_matches(" Fast."), "Fast."]);
        assert_eq!(
            texts("天気を調べます。都市名が必要です。"),
            ["天気を調べます。", "都市名が必要です。"]
        );
    }

    #[test]
    fn markup_goes_and_labels_stay_with_their_text() {
        let found = sentences(
            "<purpose>Find a\n  **page**.</purpose>\n```js\nx()\n```\n**Best for:** wikis.\n\nArgs:\n- id: the <id>",
        );
        let pairs: Vec<_> =
            found.iter().map(|sentence| (&*sentence.label, &*sentence.text)).collect();
        assert_eq!(
            pairs,
            [("purpose", "Find a page."), ("best for", "wikis."), ("args", "id: the <id>")]
        );
    }

    #[test]
    fn openers_and_deprecations_are_known() {
        assert_eq!(without_filler("This tool allows you to list files"), "list files");
        assert_eq!(without_filler("Use this tool to list files"), "list files");
        assert!(announces_deprecation("Read a file. DEPRECATED: Use read_text instead."));
        assert!(!announces_deprecation("List deprecated packages."));
    }
}
