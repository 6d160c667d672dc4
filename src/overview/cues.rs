//! What is known to ask for each tool that was skipped, for the prompt's hook.

use foldhash::HashMap;
use itertools::Itertools;
use toolhone_base::time::DAY_MS;
use toolhone_core::Asker;
use toolhone_core::hints::Cue;

use super::asks::{Asked, named};
use super::material::Material;

/// One skip is enough, within `days` of the newest session.
pub fn cues(material: &Material<'_>, asks: &[Asked], days: u32) -> Vec<Cue> {
    let Material { sessions, known, .. } = material;
    let mut last_typed = HashMap::default();
    for (index, session) in sessions.all.iter().enumerate().filter(|(_, it)| it.is_whole) {
        let typed =
            session.turns.iter().filter_map(|turn| Cue::command_of(sessions.texts.get(turn.text)));
        last_typed.extend(typed.map(|command| (command, index)));
    }
    // A command may have been rewritten since.
    let still_asks = |command: &str, id: &toolhone_base::ToolId| {
        last_typed.get(command).is_none_or(|&index| named(material, index).contains(id))
    };
    let since = sessions.all.last().map_or(0, |newest| newest.ended - i64::from(days) * DAY_MS);
    let by_tool =
        asks.iter().filter(|asked| asked.place.time >= since).into_group_map_by(|asked| &asked.id);
    let skipped =
        by_tool.into_iter().filter(|(_, asks)| asks.iter().any(|asked| asked.was_skipped));
    let cue = |(id, asks): (&toolhone_base::ToolId, Vec<&Asked>)| {
        // The order may stand in a skill that the typed command loads.
        let typed = |asked: &Asked| {
            let turn =
                sessions.all[asked.session].turns.iter().find(|turn| turn.id == asked.request)?;
            Cue::command_of(sessions.texts.get(turn.text)).filter(|_| asked.was_skipped)
        };
        let by_command = asks.iter().filter(|asked| asked.by == Asker::Command);
        let commands = by_command.flat_map(|asked| typed(asked).into_iter().chain([&*asked.from]));
        Cue {
            tool: id.clone(),
            names: known.names_of(id).chain([id.name().to_lowercase()]).sorted().dedup().collect(),
            is_spoken: asks.iter().any(|asked| asked.by == Asker::User && asked.is_doubtful),
            commands: commands
                .sorted()
                .dedup()
                .filter(|it| {
                    !it.is_empty()
                        && (asks.iter().any(|asked| Some(&asked.session) == last_typed.get(it))
                            || still_asks(it, id))
                })
                .map_into()
                .collect(),
            ..Cue::default()
        }
    };
    skipped.sorted_by_key(|it| it.0).map(cue).collect()
}
