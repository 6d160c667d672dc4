//! Command lines in clients' settings: how toolhone writes its own, and knows them again.

use std::path::Path;
use std::{env, slice};

use itertools::Itertools;
use serde_json::Value;
use toolhone_base::{Code, Error, Result};
use toolhone_core::json::Lenient;
use toolhone_core::pattern;
use toolhone_core::text::shell;
use toolhone_workspace::Folders;

/// The program, `-C` and the workspace.
pub(crate) fn our_words(program: &Path, folders: &Folders) -> Result<Vec<String>> {
    let word = |path: &Path| {
        let word = dunce::simplified(path).to_str().filter(|path| !path.contains(char::is_control));
        let unfit =
            || Error::new(Code::Usage, "settings cannot hold this path", "Rename the folder");
        // Forward slashes need no quotes in any shell.
        Ok(word.ok_or_else(|| unfit().at(path, None))?.replace(std::path::MAIN_SEPARATOR, "/"))
    };
    Ok(vec![word(program)?, "-C".into(), word(&folders.root)?])
}

/// The program and its arguments, if an entry has them.
pub(crate) fn launch(entry: &Value) -> Option<Vec<String>> {
    let arguments = entry["args"].list().iter().map(Value::plain);
    Some([entry["command"].as_str()?.to_owned()].into_iter().chain(arguments).collect())
}

/// How many words of a launch are a toolhone proxy's, up to and with its `--`.
pub(crate) fn proxy_words(launch: &[String]) -> Option<usize> {
    let end = launch.iter().position(|word| word == "--")?;
    (is_toolhone(&launch[0]) && launch[..end].iter().any(|word| word == "proxy")).then_some(end + 1)
}

pub(crate) fn is_toolhone(program: &str) -> bool {
    let program = Path::new(program);
    program.file_stem().is_some_and(|stem| stem.to_string_lossy().starts_with("toolhone"))
        || env::current_exe().is_ok_and(|ours| ours == program)
}

/// The value of a flag, written as one word or as two.
pub fn flag<'a>(words: &'a [String], name: &str) -> Option<&'a str> {
    let joined = words.iter().find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
    joined.or_else(|| Some(words.get(words.iter().position(|word| word == name)? + 1)?))
}

/// Whether a command line runs this subcommand of toolhone, on this workspace.
pub fn runs(words: &[String], subcommand: &str, folders: &Folders) -> bool {
    let words = &words[..words.iter().position(|word| word == "--").unwrap_or(words.len())];
    let folder = flag(words, "-C").or(flag(words, "--dir"));
    let folder = folder.and_then(|folder| folders.resolve(folder).canonicalize().ok());
    words.first().is_some_and(|program| is_toolhone(program))
        && words.iter().any(|word| word == subcommand)
        && folder.as_ref() == Some(&folders.root)
}

pub fn line_runs(line: &str, subcommand: &str, folders: &Folders) -> bool {
    words_of(line).is_some_and(|words| runs(&words, subcommand, folders))
}

/// The shell that reads a command line.
#[derive(Clone, Copy)]
pub(crate) enum Shell {
    Posix,
    Power,
}

impl Shell {
    pub fn line(self, words: &[String]) -> String {
        let posix = words.iter().map(|word| shell::quoted(word)).join(" ");
        match self {
            // PowerShell doubles a quote, curly ones too, and runs a quoted program only after `&`.
            Shell::Power if posix.contains('\'') => {
                let doubled = posix.replace(r"'\''", "''");
                format!("& {}", pattern!("[‘’‚‛]").replace_all(&doubled, "$0$0"))
            }
            _ => posix,
        }
    }
}

/// The words of a line that `Shell::line` wrote, for either shell.
fn words_of(line: &str) -> Option<Vec<String>> {
    let Some(line) = line.strip_prefix("& ") else { return shlex::split(line) };
    let single = pattern!("([‘’‚‛])[‘’‚‛]").replace_all(line, "$1");
    shlex::split(&single.replace("''", r"'\''"))
}

/// Every server's command in a file, with the keys that lead to it.
pub(crate) fn launches(settings: &Value, keys: Vec<String>) -> Vec<(Vec<String>, Vec<String>)> {
    if let Some(launch) = launch(settings) {
        return vec![(keys, launch)];
    }
    let within =
        |(key, inner): (&String, _)| launches(inner, [&keys[..], slice::from_ref(key)].concat());
    settings.fields().flat_map(within).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powershell_gets_its_own_quoting() {
        let words = ["C:/Program Files/toolhone.exe", "-C", "C:/Jo's $tools"].map(str::to_owned);
        let line = Shell::Power.line(&words);
        assert_eq!(line, "& 'C:/Program Files/toolhone.exe' -C 'C:/Jo''s $tools'");
        assert_eq!(words_of(&line).unwrap(), words);
        assert_eq!(Shell::Power.line(&["C:/bin/toolhone.exe".into()]), "C:/bin/toolhone.exe");
    }
}
