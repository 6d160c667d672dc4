//! The one line of an error that names its cause, made short, redacted and alike across calls.

use toolhone_core::{pattern, text};

use crate::ending::RESULT_HEAD;

/// Characters of a message that are kept.
const LONGEST_MESSAGE: usize = 160;
/// Bytes that are searched at each end of a long output.
const SEARCHED: usize = 2000;

/// A line of fewer words, such as "Error:" or "Command failed", names no cause.
const FEWEST_WORDS: usize = 3;
/// In lines. A longer result that says "use X instead" is a tool's output, and no hook's refusal.
const LONGEST_REFUSAL: usize = 3;

/// What a tool said of its own failure: its first words will do, if no line names a cause.
pub fn of_error(error: &str) -> String {
    // Clients put a line of their own before a server's words, and Gemini CLI the call's arguments.
    let wrapped = pattern!(
        r#"(?s)^tool call error: [^\n]*\s+Caused by:\s+(.*)|^MCP tool '[^']*' reported tool error"#,
        r#" for function call: .* with response: .*?"text":"((?:[^"\\]|\\.)*)"#,
        r"|^(MCP tool '[^']*' reported tool error)",
        r#"|^(?:<tool_use_error>)?InputValidationError: \[.*?"message": "((?:[^"\\]|\\.)*)"#
    );
    let inner = wrapped.captures(error).and_then(|found| text::first_group(&found));
    let lines = lines(inner.unwrap_or(error));
    let opening =
        lines.first().filter(|line| line.split(' ').count() >= FEWEST_WORDS && !is_banner(line));
    opening
        .or_else(|| telling(&lines))
        .or(lines.first())
        .map(|line| message(line))
        .unwrap_or_default()
}

/// What a program printed before it failed. Most of that is no error, so there may be no cause.
pub fn of_output(output: &str) -> String {
    telling(&lines(output)).map(|line| message(line)).unwrap_or_default()
}

fn lines(output: &str) -> Vec<String> {
    let head = output.floor_char_boundary(SEARCHED);
    let tail = output.ceil_char_boundary(output.len().saturating_sub(SEARCHED));
    // Whole lines only: half of a secret would pass the redaction.
    let (head, tail) = match output[head..].find('\n').filter(|end| head + end < tail) {
        Some(end) => (&output[..head + end], output[tail..].split_once('\n').unwrap_or_default().1),
        None => (output, ""),
    };
    let noise = pattern!(r"\x1b\[[0-9;?]*[A-Za-z]|</?(?:tool_use_)?error>");
    let plain =
        head.lines().chain(tail.lines()).map(|line| text::one_line(&noise.replace_all(line, "")));
    let preface = pattern!(r"(?i-u)\bfollowing (?:issue|error|reason|problem)s?:$");
    plain.filter(|line| line.contains(char::is_alphabetic) && !preface.is_match(line)).collect()
}

fn is_banner(line: &str) -> bool {
    line.ends_with(':')
        || line.ends_with("[stderr]")
        || pattern!(r"(?i-u)^(?:[#=\[{]|exit code|traceback|std(?:out|err))").is_match(line)
}

/// The line that most surely names a cause, and of those the first.
fn telling(lines: &[String]) -> Option<&String> {
    let signs = [
        pattern!(r"(?i-u)command not found|: not found$|bad interpreter|is not recognized as"),
        pattern!(r"^(?:[A-Za-z_.]*(?:Error|Exception)(?: \[[A-Z_]+\])?|fatal|panic): [^ ]"),
        pattern!(
            r"(?i-u)no such file|permission denied|no matches found|connection refused|timed out",
            r"|\b(?:unknown|invalid|unrecognized|illegal|unexpected) (?:[a-z]+ )?(?:option|flag|argument|command|field)",
            r"|^(?:[a-z0-9_./-]+:? ){0,3}error(?:\[[a-z0-9]+\]| [a-z]+[0-9]+)?:? +[a-z`'\x22]"
        ),
        pattern!(
            r"(?i-u)\berror\b[ -9;-~]{0,12}: *[!-~]|\b(?:cannot|can't|could not|couldn't|unable to|failed to) [a-z]",
            r"|^(?:--- )?(?-i:FAIL(?:ED)?)\b|\b[1-9][0-9]* (?:tests? )?fail|\b(?:not found|does not (?:exist|support))\b"
        ),
    ];
    // A quoted field of a JSON report is data that the program printed.
    let said = || lines.iter().filter(|line| !line.starts_with('"'));
    signs.iter().find_map(|sign| said().find(|line| sign.is_match(line)))
}

/// A line's first sentence, with whatever differs from call to call folded.
pub fn message(line: &str) -> String {
    sentences(line, "")
}

/// The same, with the sentences after it that open with one of `remedies`.
fn sentences(line: &str, remedies: &str) -> String {
    let line = text::printable(&text::redact_within(line, SEARCHED));
    let shell = pattern!(
        r"^(?:(?:[^ :]*/)?(?:ba|da|z)?sh|(?:/usr/bin/)?env|\(eval\)):(?: ?(?:line )?[0-9]+:)? "
    )
    .find(&line);
    let line = &line[shell.map_or(0, |shell| shell.end())..];
    // A path straight after the shell's name is a program that it could not run.
    let names_program = shell.is_some() && line.starts_with(['/', '.', '~']);
    let mut words: Vec<String> = Vec::new();
    let mut rest = line.split_whitespace().peekable();
    while let Some(word) = rest.next() {
        words.push(folded(word, names_program));
        let is_remedy = rest.peek().is_some_and(|next| text::listed(remedies, next));
        if words.len() >= FEWEST_WORDS && word.ends_with('.') && !word.ends_with("..") && !is_remedy
        {
            break;
        }
    }
    text::clip(&words.join(" "), LONGEST_MESSAGE).into()
}

/// A program's own name stays, since it is the cause.
fn folded(word: &str, names_program: bool) -> String {
    let core = word.trim_start_matches(['\'', '"', '`', '(', '[', '<', '#']);
    let core = core.trim_end_matches(['\'', '"', '`', ')', ']', '>', ':', ',', '.', ';']);
    let path = pattern!(
        r"^(?:[~.]{0,2}/|[A-Za-z]:\\).|[/\\].*[/\\.]|^[A-Za-z0-9_*.-]+\.[a-z][a-z0-9]{0,5}(?:[:(][0-9]|$)"
    );
    let is_last = core.len() + 1 >= word.len() && word.ends_with('.');
    let stand_in = if core.contains("://") {
        "<url>"
    } else if path.is_match(core)
        || (core.contains('/') && (is_last || word.starts_with(['\'', '"'])))
    {
        if names_program { core.rsplit(['/', '\\']).next().unwrap_or(core) } else { "<path>" }
    } else if pattern!(r"^-?[0-9][0-9.,:_-]*[A-Za-z%]{0,2}$").is_match(core) {
        "N"
    } else if pattern!(r"^[A-Za-z0-9_-]{7,}$").is_match(core)
        && pattern!(r"[0-9][A-Za-z-]+[0-9]|[0-9]{5}").is_match(core)
    {
        "<id>"
    } else {
        return pattern!(r":[0-9]+").replace_all(word, ":N").into();
    };
    let closed = format!("{core})");
    word.replacen(
        if core.contains('(') && word.contains(&closed) { &closed } else { core },
        stand_in,
        1,
    )
}

/// What a hook said when it turned a call away.
pub struct Refusal<'a> {
    /// The file name of the hook's program, if the client gave it.
    pub hook: &'a str,
    pub reason: &'a str,
}

impl Refusal<'_> {
    /// In an error that the client marks as a hook's.
    pub fn marked(error: &str) -> Option<Refusal<'_>> {
        let banner = pattern!(
            r"(?:^(?:<tool_use_error>|Error: )?|Script error:\n)(?:PreToolUse:[^ ]+ hook (?:blocking )?error|Hook PreToolUse:[^ ]+ denied[^:\n]*",
            r"|[A-Za-z]+ operation blocked by hook|(?:Command|Tool call) blocked by PreToolUse hook|Tool execution blocked)",
            r":?[\s-]*(?:\[([^\n]*?)\]: *)?"
        );
        let found = banner.captures(error)?;
        let command = found.get(1).map_or("", |command| command.as_str());
        let reason = Some(error[found.get_match().end()..].trim()).filter(|rest| !rest.is_empty());
        Some(Refusal { hook: program_in(command), reason: reason.unwrap_or(error) })
    }

    /// A hook may also answer in its own words, or put an `echo` in place of the command. Then all
    /// that shows is a short result that says no and names what to use.
    pub fn unmarked(result: &str) -> Option<Refusal<'_>> {
        let refuses = pattern!(
            r"(?i-u)^[ -~]{0,80}\b(?:blocked|denied|not allowed|forbidden|disabled|do not use|don't use)\b"
        );
        let redirects =
            pattern!(r"(?i-u)\buse\b[ -~]{0,60}(?:mcp__|\b(?:instead|skill|agent|tool)\b)");
        let by_client =
            pattern!(r"^(?:<tool_use_error>|Exit code|The user |Permission |Agent type )");
        let is_refusal = result.len() <= RESULT_HEAD
            && !by_client.is_match(result)
            && result.trim().lines().count() <= LONGEST_REFUSAL
            && refuses.is_match(result)
            && redirects.is_match(result);
        is_refusal.then_some(Refusal { hook: "", reason: result })
    }

    /// With what it says to do instead, which is the rule.
    pub fn message(&self) -> String {
        let opening = lines(self.reason).into_iter().next().filter(|line| !is_banner(line));
        let with_rule = opening.map(|line| sentences(&line, "Use Run Call Try"));
        with_rule
            .filter(|line| line.split(' ').count() >= FEWEST_WORDS)
            .unwrap_or_else(|| of_error(self.reason))
    }

    /// The hook itself could not run, and its client took that for a no.
    pub fn is_crash(&self) -> bool {
        pattern!(r"can't open file|command not found|: not found(?m:$)|^Traceback|MODULE_NOT_FOUND")
            .is_match(self.reason)
    }
}

/// Whether a hook that exits with this message is a linter or a test that did its work.
pub fn is_finding(message: &str) -> bool {
    pattern!(r"^<path>[:N ]* (?:- )?(?:error|warning)|^(?:--- )?FAIL|\bN (?:tests? )?(?:fail|problem|error)")
        .is_match(message)
}

/// The file name of the script that a hook's command runs, or else of its program.
pub fn program_in(command: &str) -> &str {
    let words = || command.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
    let is_launcher = |word: &&str| {
        word.starts_with('-')
            || text::listed("npx bunx uvx uv run pnpm exec node python python3", word)
    };
    let named = || words().find(|word| !is_launcher(word));
    let program = words().find(|word| word.contains('/')).or_else(named).unwrap_or_default();
    let name = program.rsplit('/').next().unwrap_or_default();
    if pattern!(r"^[A-Za-z0-9_.-]{1,60}$").is_match(name) { name } else { "" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_is_picked_and_folded() {
        let outputs = [
            (
                "== build ==\n> make all\nbash: line 3: mkae: command not found",
                "mkae: command not found",
            ),
            ("/bin/sh: 1: /opt/x-91/bin/notify: not found", "notify: not found"),
            (
                "ls: cannot access '/srv/a/b': No such file or directory",
                "ls: cannot access '<path>': No such file or directory",
            ),
            (
                "Traceback (most recent call last):\n  File \"a.py\", line 2\nKeyError: 'id'",
                "KeyError: 'id'",
            ),
            (
                "\x1b[31merror\x1b[0m: port 8080 is taken by 3fa85f64c1",
                "error: port N is taken by <id>",
            ),
            ("fatal: token=abcd1234efgh was refused", "fatal: token=[redacted] was refused"),
            ("[STARTED] Saving the index...\n[DONE] 0 errors", ""),
            ("{\n  \"message\": \"cannot find it\"\n}", ""),
        ];
        for (output, cause) in outputs {
            assert_eq!(of_output(output), cause);
        }
        let error =
            "<tool_use_error>File has 1204 lines. Read /srv/a.txt in parts.</tool_use_error>";
        assert_eq!(of_error(error), "File has N lines.");
        assert_eq!(
            of_error("Exit code: 1\n\nstderr:\nTypeError: x is null"),
            "TypeError: x is null"
        );
    }

    #[test]
    fn a_clients_wrapping_is_no_cause() {
        let codex =
            "tool call error: tool call failed for `s/t`\n\nCaused by:\n    the disk is full";
        let gemini = r#"MCP tool 't' reported tool error for function call: {"args":{"text":"private"}} with response: [{"content":[{"type":"text","text":"the disk is full"}]}]"#;
        assert_eq!([codex, gemini].map(of_error), ["the disk is full"; 2]);
        let prefaced =
            "InputValidationError: Read failed due to the following issue:\nA path is needed";
        let listed = "InputValidationError: [\n  {\n    \"message\": \"A path is needed\"\n  }\n]";
        assert_eq!([prefaced, listed].map(of_error), ["A path is needed"; 2]);
        assert!(is_finding(&of_output("src/a.ts(1,1): error TS2307: Cannot find module './x'")));
    }

    #[test]
    fn a_refusal_is_told_from_other_results() {
        let error =
            "PreToolUse:Bash hook error: [python3 \"$ROOT/guard.py\"]: Use pnpm, not npm.\nMore.";
        let refusal = Refusal::marked(error).unwrap();
        assert_eq!((refusal.hook, &*refusal.message()), ("guard.py", "Use pnpm, not npm."));
        let with_rule = "curl is blocked. Use mcp__web__fetch.";
        assert_eq!(Refusal::unmarked(with_rule).unwrap().message(), with_rule);
        assert!(Refusal { hook: "", reason: "python3: can't open file 'g.py'" }.is_crash());
        assert!(Refusal::unmarked("3 requests were blocked by the firewall").is_none());
    }
}
