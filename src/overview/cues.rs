//! What is known to ask for each tool that was skipped, for the prompt's hook.

use itertools::Itertools;
use toolhone_base::time::DAY_MS;
use toolhone_core::Asker;
use toolhone_core::hints::Cue;

use super::asks::Asked;
use super::material::Material;

/// One skip is enough, within `days` of the newest session.
pub fn cues(
    Material { sessions, known, .. }: &Material<'_>,
    asks: &[Asked],
    days: u32,
) -> Vec<Cue> {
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
            commands: commands.filter(|it| !it.is_empty()).sorted().dedup().map_into().collect(),
            ..Cue::default()
        }
    };
    skipped.sorted_by_key(|it| it.0).map(cue).collect()
}
