//! Names of servers and tools, made safe as file names on every system.

use std::collections::HashMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{digest, listed};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
/// Leaves room for a suffix within the usual 255 bytes.
const LONGEST: usize = 120;
const WINDOWS_DEVICES: &str = "con prn aux nul com1 com2 com3 com4 com5 com6 com7 com8 com9 \
    lpt1 lpt2 lpt3 lpt4 lpt5 lpt6 lpt7 lpt8 lpt9";

/// One path component for `name`. Ordinary names are unchanged.
pub fn file_name(name: &str) -> String {
    let mut encoded = utf8_percent_encode(name, ESCAPED).to_string();
    let stem = encoded.split('.').next().unwrap_or_default().to_lowercase();
    if encoded.starts_with('.') || listed(WINDOWS_DEVICES, &stem) {
        encoded = format!("%{:02X}{}", encoded.as_bytes()[0], &encoded[1..]);
    }
    if let Some(rest) = encoded.strip_suffix('.') {
        encoded = format!("{rest}%2E");
    }
    if encoded.is_empty() || encoded.len() > LONGEST {
        encoded.truncate(LONGEST);
        encoded = format!("{encoded}~{}", digest(name));
    }
    encoded
}

/// File names for names that share a folder, kept apart where the file system ignores case.
pub fn file_names(names: &[&str]) -> Vec<String> {
    let mut spellings: HashMap<String, usize> = HashMap::new();
    for name in names {
        *spellings.entry(name.to_ascii_lowercase()).or_default() += 1;
    }
    let distinct = |name: &&str| {
        let folded = name.to_ascii_lowercase();
        if spellings[&folded] > 1 && folded != *name {
            format!("{}~{}", file_name(name), digest(name))
        } else {
            file_name(name)
        }
    };
    names.iter().map(distinct).collect()
}

pub fn decode_file_name(encoded: &str) -> String {
    percent_decode_str(encoded).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_inside_their_folder() {
        assert_eq!(file_name("get_issue.v2"), "get_issue.v2");
        assert_eq!(file_name("../x"), "%2E.%2Fx");
        assert_eq!(file_name("CON"), "%43ON");
        assert_eq!(decode_file_name(&file_name("a\\b:検索.")), "a\\b:検索.");
        let long = "x".repeat(300);
        assert!(file_name(&long).len() < 150);
        assert_ne!(file_name(&long), file_name(&format!("{long}y")));
    }

    #[test]
    fn names_that_differ_only_in_case_stay_apart() {
        let names = file_names(&["search", "Search", "Other"]);
        assert_eq!((&*names[0], &*names[2]), ("search", "Other"));
        assert_ne!(names[1].to_lowercase(), "search");
    }
}
