//! The lists of skills, sub-agents and servers that clients put before a model.

use toolhone_core::pattern;

/// One item of a list.
#[derive(Debug, PartialEq)]
pub struct Entry<'a> {
    pub name: &'a str,
    /// Another name that the client accepts for it.
    pub alias: Option<&'a str>,
    /// Empty where the client listed the name alone.
    pub description: &'a str,
    /// All that the model reads of it.
    pub whole: &'a str,
}

/// Items of the form `- name: description`. A description may run over lines and have a list of
/// its own, so `names` settles what is an item, where the client gives them.
pub fn entries<'a>(list: &'a str, names: &[&'a str]) -> Vec<Entry<'a>> {
    let item = pattern!(r"(?m)^- ([^\n]+?)(?: \(([^ \n]+)\))?(?::[ \t]|:?\r?$)");
    let is_name = |name: &str| match names.is_empty() {
        true => pattern!(r"^[\p{L}\p{N}_.][\p{L}\p{N}_.:/@-]*$").is_match(name),
        false => names.contains(&name),
    };
    let mut items: Vec<_> = item.captures_iter(list).collect();
    // With one item for each name, their order settles it, however an item spells its name.
    let is_in_order = items.len() == names.len() && !items.iter().all(|found| is_name(&found[1]));
    items.retain(|found| is_in_order || is_name(&found[1]));
    let ends = items.iter().skip(1).map(|next| next.get_match().start()).chain([list.len()]);
    let entry = |(found, end): (&regex::Captures<'a>, usize)| Entry {
        name: found.get(1).map_or("", |name| name.as_str()),
        alias: found.get(2).map(|alias| alias.as_str()),
        description: list[found.get_match().end()..end].trim(),
        whole: &list[found.get_match().start()..end],
    };
    let mut entries: Vec<Entry<'a>> = items.iter().zip(ends).map(entry).collect();
    if is_in_order {
        entries.iter_mut().zip(names).for_each(|(entry, name)| entry.name = name);
    }
    entries
}

/// A skill in a list of the Agent Skills standard's form.
pub struct Tagged<'a> {
    name: &'a str,
    /// Where the model uses it by reading its file, whose folder may have another name.
    folder: Option<String>,
    description: String,
    whole: &'a str,
}

impl Tagged<'_> {
    pub fn entry(&self) -> Entry<'_> {
        let Tagged { name, folder, description, whole } = self;
        Entry { name, alias: folder.as_deref(), description, whole }
    }
}

pub fn tagged_skills(prompt: &str) -> impl Iterator<Item = Tagged<'_>> {
    let skill = pattern!(
        r"(?s)<skill>\s*<name>([^<]+)</name>\s*<description>(.*?)</description>(.*?)</skill>\s*"
    );
    let list = prompt.rsplit_once("<available_skills>").unwrap_or_default().1;
    skill.captures_iter(list).map(|found| {
        let (whole, [name, description, location]) = found.extract();
        let entities =
            [("&apos;", "'"), ("&quot;", "\""), ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")];
        let description = entities
            .iter()
            .fold(description.into(), |text: String, (entity, it)| text.replace(entity, it));
        Tagged {
            name,
            folder: skill_at(location.trim().trim_end_matches("</location>")),
            description,
            whole,
        }
    })
}

/// The name by which a skill's file goes: its folder's, or its own if it lies among the folders.
pub fn skill_at(path: &str) -> Option<String> {
    let alone = || pattern!(r"[/\\]skills[/\\]([A-Za-z0-9_.-]+)\.md$").captures(path);
    skills_in(path).next().or_else(|| Some(alone()?[1].into()))
}

/// The skills whose `SKILL.md` a path or a command names, each with any plugin's prefix.
pub fn skills_in(paths: &str) -> impl Iterator<Item = String> {
    let file = pattern!(
        r"(?:plugins[/\\]cache[/\\][^/\\ ]+[/\\]([^/\\ ]+)[/\\][^ ]*?[/\\])?([A-Za-z0-9_.-]+)[/\\]SKILL\.md"
    );
    let paths = if paths.contains("SKILL.md") { paths } else { "" };
    file.captures_iter(paths).map(|found| match found.get(1) {
        Some(plugin) => format!("{}:{}", plugin.as_str(), &found[2]),
        None => found[2].into(),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn descriptions_may_run_over_lines_or_be_missing() {
        let list = "- kit:pack: Packs things.\n\nGood for:\n- Boxes and crates\n- Cra…\n- bare\n- tidy (neat): Tidies.";
        let found = super::entries(list, &[]);
        let found: Vec<_> = found.iter().map(|it| (it.name, it.alias, it.description)).collect();
        let packs = "Packs things.\n\nGood for:\n- Boxes and crates\n- Cra…";
        let expected =
            [("kit:pack", None, packs), ("bare", None, ""), ("tidy", Some("neat"), "Tidies.")];
        assert_eq!(found, expected);
        assert_eq!(super::entries("- a: One of\n- b: two", &["a"]).len(), 1);
    }
}
