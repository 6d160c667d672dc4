//! Just enough shell syntax to tell which programs a command line runs, and how they are joined.

use std::iter::Peekable;
use std::mem::take;
use std::str::Chars;

use crate::text::listed;

/// Words that run the rest of a command unchanged.
const PREFIXES: &str = "sudo env time command nohup exec do then else if while ! {";

/// One program of a pipeline.
#[derive(Debug, Default, PartialEq)]
pub struct Stage {
    /// The program, without its folder, then its arguments, unquoted.
    pub words: Vec<String>,
    pub has_here_document: bool,
    /// Standard output goes to a file.
    pub writes_file: bool,
}

impl Stage {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }
}

/// The pipelines of a command line, in order. Substitutions stay inside their word.
pub fn pipelines(command: &str) -> Vec<Vec<Stage>> {
    let mut parser = Parser::default();
    let mut rest = command.chars().peekable();
    while let Some(character) = rest.next() {
        parser.step(character, &mut rest);
    }
    parser.end_pipeline();
    parser.pipelines
}

/// Whether the command's status is that of a search, for which 1 means "nothing found".
pub fn ends_in_search(command: &str) -> bool {
    let is_search = |stage: &Stage| {
        listed("grep egrep fgrep rg ag ack pgrep", stage.program())
            || (stage.program() == "git" && stage.words.iter().any(|word| word == "grep"))
    };
    pipelines(command).last().and_then(|stages| stages.last()).is_some_and(is_search)
}

/// One word that a shell takes literally, for commands that people will paste.
pub fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty()
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./:=@+".contains(&byte));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// What the next word is, when it is not an argument.
enum Operand {
    HereDocumentEnd,
    Output,
    Ignored,
}

#[derive(Default)]
struct Parser {
    pipelines: Vec<Vec<Stage>>,
    stages: Vec<Stage>,
    stage: Stage,
    word: Option<String>,
    operand: Option<Operand>,
    here_document_ends: Vec<String>,
}

impl Parser {
    fn step(&mut self, character: char, rest: &mut Peekable<Chars<'_>>) {
        match character {
            ' ' | '\t' | '\r' => self.end_word(),
            '\\' => match rest.next() {
                Some('\n') | None => {}
                Some(escaped) => self.word().push(escaped),
            },
            '\'' => self.word().extend(rest.by_ref().take_while(|&next| next != '\'')),
            '"' => double_quoted(self.word(), rest),
            '`' => {
                rest.find(|&next| next == '`');
                self.word().push('$');
            }
            '$' | '<' | '>' if rest.next_if_eq(&'(').is_some() => {
                skip_substitution(rest);
                self.word().push('$');
            }
            '#' if self.word.is_none() => while rest.next_if(|&next| next != '\n').is_some() {},
            '<' | '>' => self.redirection(character, rest),
            '&' if rest.peek() == Some(&'>') => self.end_word(),
            '|' if rest.next_if_eq(&'|').is_none() => {
                rest.next_if_eq(&'&');
                self.end_stage();
            }
            '|' | '&' | ';' | '(' | ')' => self.end_pipeline(),
            '\n' => {
                self.end_word();
                // A line that ends in a pipe goes on.
                if !self.stage.words.is_empty() {
                    self.end_pipeline();
                }
                self.skip_here_documents(rest);
            }
            other => self.word().push(other),
        }
    }

    fn word(&mut self) -> &mut String {
        self.word.get_or_insert_default()
    }

    fn redirection(&mut self, sign: char, rest: &mut Peekable<Chars<'_>>) {
        let descriptor = self.word.take_if(|word| word == "1" || word == "2");
        self.end_word();
        let doubled = rest.next_if_eq(&sign).is_some();
        let duplicates = rest.next_if_eq(&'&').is_some();
        self.operand = Some(match sign {
            '<' if doubled && rest.next_if_eq(&'<').is_none() => {
                rest.next_if_eq(&'-');
                Operand::HereDocumentEnd
            }
            '>' if !duplicates && descriptor.as_deref() != Some("2") => Operand::Output,
            _ => Operand::Ignored,
        });
        self.stage.has_here_document |= sign == '<' && doubled;
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        match self.operand.take() {
            Some(Operand::HereDocumentEnd) => self.here_document_ends.push(word),
            Some(Operand::Output) => self.stage.writes_file |= word != "/dev/null",
            Some(Operand::Ignored) => {}
            None if !self.stage.words.is_empty() => self.stage.words.push(word),
            None if word.contains('=') || listed(PREFIXES, &word) => {}
            None => self.stage.words.push(word.rsplit('/').next().unwrap_or_default().to_owned()),
        }
    }

    fn end_stage(&mut self) {
        self.end_word();
        let stage = take(&mut self.stage);
        if !stage.words.is_empty() {
            self.stages.push(stage);
        }
    }

    fn end_pipeline(&mut self) {
        self.end_stage();
        if !self.stages.is_empty() {
            self.pipelines.push(take(&mut self.stages));
        }
    }

    fn skip_here_documents(&mut self, rest: &mut Peekable<Chars<'_>>) {
        for end in take(&mut self.here_document_ends) {
            while rest.peek().is_some() {
                let line: String = rest.by_ref().take_while(|&next| next != '\n').collect();
                if line.trim() == end {
                    break;
                }
            }
        }
    }
}

fn double_quoted(word: &mut String, rest: &mut Peekable<Chars<'_>>) {
    while let Some(character) = rest.next() {
        match character {
            '"' => return,
            '\\' => word.extend(rest.next()),
            '$' if rest.next_if_eq(&'(').is_some() => {
                skip_substitution(rest);
                word.push('$');
            }
            other => word.push(other),
        }
    }
}

fn skip_substitution(rest: &mut Peekable<Chars<'_>>) {
    let mut depth = 1_usize;
    let mut skipped = String::new();
    while let Some(character) = rest.next() {
        match character {
            '(' => depth += 1,
            ')' if depth == 1 => return,
            ')' => depth -= 1,
            // Prose in a here-document has brackets that do not pair.
            '\n' => {
                let mut inner = Parser::default();
                let line = take(&mut skipped);
                let mut opening = line.find("<<").map_or("", |at| &line[at..]).chars().peekable();
                while let Some(character) = opening.next() {
                    inner.step(character, &mut opening);
                }
                inner.end_word();
                inner.skip_here_documents(rest);
            }
            other => skipped.push(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn programs(command: &str) -> Vec<String> {
        let joined = |stages: &Vec<Stage>| stages.iter().map(Stage::program).join("|");
        pipelines(command).iter().map(joined).collect()
    }

    #[test]
    fn operators_split_and_quotes_do_not() {
        assert_eq!(
            programs("cd a && X=1 /usr/bin/git log 2>&1 | head; ls"),
            ["cd", "git|head", "ls"]
        );
        assert_eq!(programs("echo 'a | b' \"c; d\" # e | f"), ["echo"]);
        assert_eq!(programs("ps aux |\n grep x || true"), ["ps|grep", "true"]);
    }

    #[test]
    fn here_documents_and_substitutions_hold_no_commands() {
        assert_eq!(programs("cat > a <<'EOF'\ngit log\nEOF\nls"), ["cat", "ls"]);
        let commit = "git commit -m \"$(cat <<'EOF'\n1) don't; grep x\nEOF\n)\" && git push";
        assert_eq!(programs(commit), ["git", "git"]);
        let stage = &pipelines("cat > a <<EOF\nx\nEOF")[0][0];
        assert!(stage.has_here_document && stage.writes_file);
    }

    #[test]
    fn only_the_last_program_sets_the_status() {
        assert!(ends_in_search("cd src && rg -n retry"));
        assert!(!ends_in_search("grep -q x a && cargo test"));
    }
}
