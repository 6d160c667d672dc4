//! Command lines in clients' settings: how toolhone writes its own, and knows them again.

use std::env;
use std::path::Path;

use serde_json::Value;

use super::Client;
use crate::error::{At, Code, Error, Result};
use crate::text::{pattern, shell};
use crate::workspace::Workspace;

/// The program, `-C` and the workspace.
pub(super) fn own_words(workspace: &Workspace) -> Result<Vec<String>> {
    let real = env::current_exe().at("find", Path::new("toolhone"))?;
    // A package manager's link outlives an upgrade, and the file behind it does not.
    let folders = env::var_os("PATH").unwrap_or_default();
    let linked = env::split_paths(&folders)
        .map(|folder| folder.join("toolhone"))
        .find(|link| link.is_absolute() && link.canonicalize().is_ok_and(|target| target == real));
    let word = |path: &Path| {
        let word = dunce::simplified(path).to_str().filter(|path| !path.contains(char::is_control));
        let unfit =
            || Error::new(Code::Usage, "settings cannot hold this path", "Rename the folder");
        // Forward slashes need no quotes in any shell.
        Ok(word.ok_or_else(|| unfit().at(path, None))?.replace(std::path::MAIN_SEPARATOR, "/"))
    };
    Ok(vec![word(&linked.unwrap_or(real))?, "-C".into(), word(&workspace.root)?])
}

/// The program and its arguments, if an entry has them.
pub(super) fn launch(entry: &Value) -> Option<Vec<String>> {
    let word = |word: &Value| word.as_str().map_or_else(|| word.to_string(), str::to_owned);
    let arguments = entry["args"].as_array().into_iter().flatten().map(word);
    Some([entry["command"].as_str()?.to_owned()].into_iter().chain(arguments).collect())
}

/// How many words of a launch are a toolhone proxy's, up to and with its `--`.
pub(super) fn proxy_words(launch: &[String]) -> Option<usize> {
    let end = launch.iter().position(|word| word == "--")?;
    (is_toolhone(&launch[0]) && launch[..end].iter().any(|word| word == "proxy")).then_some(end + 1)
}

fn is_toolhone(program: &str) -> bool {
    let program = Path::new(program);
    program.file_stem().is_some_and(|stem| stem.to_string_lossy().starts_with("toolhone"))
        || env::current_exe().is_ok_and(|own| own == program)
}

/// The value of a flag, written as one word or as two.
pub(super) fn flag<'a>(words: &'a [String], name: &str) -> Option<&'a str> {
    let joined = words.iter().find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
    joined.or_else(|| Some(words.get(words.iter().position(|word| word == name)? + 1)?))
}

/// Whether a command line runs this subcommand of toolhone, on this workspace.
pub fn runs(words: &[String], subcommand: &str, workspace: &Workspace) -> bool {
    let words = &words[..words.iter().position(|word| word == "--").unwrap_or(words.len())];
    let folder = flag(words, "-C")
        .or(flag(words, "--dir"))
        .map(|folder| workspace.resolve(Path::new(folder)));
    words.first().is_some_and(|program| is_toolhone(program))
        && words.iter().any(|word| word == subcommand)
        && folder
            .and_then(|folder| folder.canonicalize().ok())
            .is_some_and(|folder| folder == workspace.root)
}

pub fn line_runs(line: &str, subcommand: &str, workspace: &Workspace) -> bool {
    words_of(line).is_some_and(|words| runs(&words, subcommand, workspace))
}

/// The shell that reads a command line.
#[derive(Clone, Copy)]
pub(super) enum Shell {
    Posix,
    Power,
}

impl Shell {
    /// On Windows, only Claude Code runs hooks in Git Bash.
    pub fn of_hooks(client: Client) -> Shell {
        if cfg!(windows) && client != Client::ClaudeCode { Shell::Power } else { Shell::Posix }
    }

    pub fn line(self, words: &[String]) -> String {
        let posix = words.iter().map(|word| shell::quoted(word)).collect::<Vec<_>>().join(" ");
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
pub(super) fn launches(settings: &Value, keys: Vec<String>) -> Vec<(Vec<String>, Vec<String>)> {
    match launch(settings) {
        Some(launch) => vec![(keys, launch)],
        None => {
            let fields = settings.as_object().into_iter().flatten();
            fields
                .flat_map(|(key, inner)| {
                    launches(inner, [keys.clone(), vec![key.clone()]].concat())
                })
                .collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Shell, words_of};

    #[test]
    fn powershell_gets_its_own_quoting() {
        let words = ["C:/Program Files/toolhone.exe", "-C", "C:/Jo's $tools"].map(str::to_owned);
        let line = Shell::Power.line(&words);
        assert_eq!(line, "& 'C:/Program Files/toolhone.exe' -C 'C:/Jo''s $tools'");
        assert_eq!(words_of(&line).unwrap(), words);
        assert_eq!(Shell::Power.line(&["C:/bin/toolhone.exe".into()]), "C:/bin/toolhone.exe");
    }
}
