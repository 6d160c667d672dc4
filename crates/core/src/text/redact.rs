//! Removes keys, tokens, passwords and e-mail addresses.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

use crate::{pattern, text};

/// Each rule's one group is the secret; the rest of a match is context that stays.
const RULES: &[&str] = &[
    r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\z))",
    r"://[^\s:/@]*:([^\s/]+)@",
    r"\b([A-Za-z0-9._%+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,})",
    r"\b((?:sk|pk|rk)[-_][A-Za-z0-9_-]{16,})",
    r"\b((?:gh[pousr]|github_pat|hf|npm|ntn|secret|lin_api|shp[a-z]{2}|whsec|gsk|dop_v1)_[A-Za-z0-9_]{20,})",
    r"\b((?:glpat|xox[a-z]|xapp|pypi|fc|tvly|xai|pplx)-[A-Za-z0-9_-]{20,}|xox[a-z]-[A-Za-z0-9-]{10,})",
    r"\b((?:AKIA|ASIA)[A-Z0-9]{16}|(?:AIza|ATATT|ya29\.|SG\.)[A-Za-z0-9_.=-]{25,})",
    r"\b(eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*)",
    r"hooks\.slack\.com/services/([A-Za-z0-9/]+)",
    r#"(?i:authorization["']?[:=] *["']?(?:bearer|basic|token) +)([^\s"']+)"#,
    r"(?i:\bbearer +)([A-Za-z0-9._~+/=-]{16,})",
    r"://([A-Za-z0-9_-]{16,})@",
    r"(?i:\bcookie: *)([^\s=]+=[^\n'\x22]+)",
    r"(?i:[?&](?:key|sig|signature|auth|x-amz-signature)=)([^\s&'\x22]+)",
    r"(?i:<(?:password|secret|token|api[_-]?key)>)([^<]+)",
    r"(?u:密码|密碼|パスワード|密钥)(?u:[:：]) *([!-~]+)",
    r"(?i:(?:with password|identified by) +)('[^']+')",
    // A name, perhaps with a type or closing marks; an assignment; and its value.
    concat!(
        r"(?:(?i:password|passwd|passphrase|pwd|secret|token|(?:api|access|secret|private|account)[_ -]?key)",
        r"(?:_[A-Z0-9_]+|(?i:_[a-z0-9]*key[a-z_]*))?|[A-Z]_(?:PASS|KEY)|(?i:_pass))",
        r#"[\\"'\]*]*(?: *: *(?:string|str|String|&str) *=| *(?::=|=>|[:=]))\**\s{0,12}"#,
        r#"("[^"\n]+"|'[^'\n]+'|[^\s"'&,;=:*][^\s&,;]{3,})"#
    ),
    r"\b(?i:aws_secret_access_key|aws_session_token) +(\S{16,})",
    r"\b(?:docker|podman) login [^\n|]*-p +(\S+)",
    r#"(?i:--(?:password|passwd|token|secret|api-?key) +)("[^"\n]+"|'[^'\n]+'|[^\s-]\S*)"#,
    r#"(?i:\b(?:password|passphrase|api key|token|secret)(?: is)? +)(\S*[A-Za-z][0-9]\S*|\S*[0-9][A-Za-z]\S{4,})"#,
    r"(?i:\b(?:password|passphrase) is +)(\S*[^A-Za-z\s.,]\S*)",
    r#"\bcurl [^\n|]*(?:-u|--user) +["']?[^\s:]+:([^\s"']+)"#,
    r"\b(?:mysql|mysqldump|mariadb) [^\n|]*-p(\S{4,})",
    r"\bsshpass -p *(\S+)",
];

static SECRETS: LazyLock<Regex> = LazyLock::new(|| {
    RegexBuilder::new(&RULES.join("|")).unicode(false).build().expect("the rules are valid")
});

/// A much quicker test, which everything that a rule matches passes.
fn may_hold_secret(text: &str) -> bool {
    let is_mark = |byte: u8| matches!(byte, b'@' | b':' | b'=' | b'_' | b'-' | b'/' | b'<' | 0xEF);
    // Without an early exit, the compiler tests many bytes at once.
    text.bytes().fold(false, |found, byte| found | is_mark(byte))
        || pattern!(
            r"(?i-u:ass[wp]|oken|ecret|i key|earer|ied by)|A[KS]IA|AIza|ATATT|ya29|SG\.|eyJ"
        )
        .is_match(text)
}

pub fn redact(text: &str) -> Cow<'_, str> {
    if !may_hold_secret(text) || !SECRETS.is_match(text.as_bytes()) {
        return text.into();
    }
    let replaced = SECRETS.replace_all(text.as_bytes(), |found: &Captures<'_>| {
        let whole = found.get_match();
        let secret = found.iter().skip(1).flatten().next().unwrap_or(whole);
        let bytes = text.as_bytes();
        [&bytes[whole.start()..secret.start()], b"[redacted]", &bytes[secret.end()..whole.end()]]
            .concat()
    });
    String::from_utf8_lossy(&replaced).into_owned().into()
}

/// A name without any secret in it. Names that differed still do, so that sessions stay apart.
pub fn redact_name(name: &str) -> Cow<'_, str> {
    // `npm_list_package_versions` has a token's form, but no token lacks digits.
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte));
    match redact(if is_plain { "" } else { name }) {
        Cow::Borrowed(_) => name.into(),
        clean => {
            clean.replace("[redacted]", &format!("[redacted-{}]", &text::digest(name)[..8])).into()
        }
    }
}

/// Redacts, then keeps about `limit` bytes: the start and the end, where a long paste has its question.
pub fn redact_within(text: &str, limit: usize) -> Cow<'_, str> {
    if text.is_empty() {
        return text.into();
    }
    // Cutting first could split a secret into halves that no rule knows.
    let clean = redact(text);
    if clean.len() <= limit {
        return clean;
    }
    let head = &clean[..clean.floor_char_boundary(limit * 3 / 4)];
    let tail = &clean[clean.ceil_char_boundary(clean.len() - limit / 4)..];
    format!("{head}\n…\n{tail}").into()
}

/// Another program's words, fit for one of our messages.
pub fn quotable(said: &str) -> String {
    text::clip(&redact(said), 300).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_their_context_stays() {
        let filler = "a1B2".repeat(9);
        for (text, expected) in [
            ("mail ops+x@example.org today".into(), "mail [redacted] today"),
            (format!("use sk-ant-{filler} here"), "use [redacted] here"),
            (format!("ghp_{filler}"), "[redacted]"),
            ("DB_PASSWORD=hunter22 make".into(), "DB_PASSWORD=[redacted] make"),
            (r#"{"api_key": "two words"}"#.into(), r#"{"api_key": [redacted]}"#),
            ("psql postgres://app:p@ss@db/main".into(), "psql postgres://app:[redacted]@db/main"),
            ("-H 'Authorization: Bearer abc'".into(), "-H 'Authorization: Bearer [redacted]'"),
            (
                "SECRET_KEY_BASE=abcdef DB_PASS=abcdef".into(),
                "SECRET_KEY_BASE=[redacted] DB_PASS=[redacted]",
            ),
            (
                r#"env["API_KEY"] = "abc"; apiKey: string = "abc""#.into(),
                r#"env["API_KEY"] = [redacted]; apiKey: string = [redacted]"#,
            ),
            (
                "**Password:** abcdef, 密码：abcdef".into(),
                "**Password:** [redacted], 密码：[redacted]",
            ),
            ("CREATE USER a IDENTIFIED BY 'abc'".into(), "CREATE USER a IDENTIFIED BY [redacted]"),
            ("GET /a?sig=abc&x=1".into(), "GET /a?sig=[redacted]&x=1"),
            ("my password is hunter2, thanks".into(), "my password is [redacted] thanks"),
            ("k\n-----BEGIN RSA PRIVATE KEY-----\nMIIE".into(), "k\n[redacted]"),
        ] {
            assert_eq!(redact(&text), expected);
        }
    }

    #[test]
    fn ordinary_text_is_untouched() {
        for text in [
            "reset the password for this user",
            "the password is wrong",
            "count the tokens in task-runner-configuration.md",
            "npm i react@18.2.0 and read commit 4f2a9c1d0b7e4f2a9c1d0b7e4f2a9c1d0b7e4f2a",
            "検索して",
        ] {
            assert_eq!(redact(text), text);
        }
    }

    #[test]
    fn a_long_paste_keeps_both_ends() {
        let text = format!("start {} end?", "é".repeat(5000));
        let kept = redact_within(&text, 400);
        assert!(kept.starts_with("start") && kept.ends_with("end?") && kept.len() < 410);
    }
}
