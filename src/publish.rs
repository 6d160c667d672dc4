//! Renders the snapshot that sessions load.

use chrono::{DateTime, Utc};
use itertools::Itertools;
use rayon::prelude::*;
use serde_json::value::to_raw_value;
use toolhone_base::settings::Settings;
use toolhone_base::{Error, Level, Result, Tier, Tokenizer, warn};
use toolhone_core::Tool;
use toolhone_core::cards::{Card, Compressed, Overrun, View, parameter_notes};
use toolhone_core::catalog::Catalog;
use toolhone_core::discovery::Tiers;
use toolhone_core::tokens::CountTokens;
use toolhone_core::trials::{Purpose, State, Trial, Trials};
use toolhone_loader::{Persuasion, Published, Rendering, Snapshot, Split, persuasive_description};
use toolhone_workspace::Folders;

use crate::catalog;

pub fn snapshot(
    catalog: &Catalog,
    compressed: &[Compressed],
    trials: &Trials,
    tiers: &Tiers,
    tokenizer: Tokenizer,
    now: DateTime<Utc>,
) -> Result<Snapshot> {
    let all = catalog.tools.iter().zip(compressed);
    for (tool, Compressed { card, .. }) in
        all.filter(|(_, it)| it.card.overrun == Some(Overrun::Edited))
    {
        if frozen_card(trials.current(&tool.id)).is_some_and(|frozen| frozen != card) {
            warn!(
                "{}: your edited card is served once its trial ends. To serve it now, stop the trial",
                tool.id
            );
        }
    }
    let tools = catalog.tools.par_iter().zip(compressed).map(|(tool, compressed)| {
        let trial = trials.current(&tool.id).filter(|trial| trial.holds_for(tool));
        published(tool, compressed, trial, tiers.of(tool), tokenizer)
    });
    Ok(Snapshot { published: now, tokenizer, tools: tools.collect::<Result<_>>()? })
}

/// A running trial's control arm gets the card that the trial began with.
fn frozen_card(trial: Option<&Trial>) -> Option<&Card> {
    Some(&trial.filter(|trial| trial.state == State::Running)?.run.as_ref()?.control)
}

fn published(
    tool: &Tool,
    compressed: &Compressed,
    trial: Option<&Trial>,
    tier: Tier,
    tokenizer: Tokenizer,
) -> Result<Published> {
    let frozen = frozen_card(trial);
    let views =
        frozen.map_or_else(|| compressed.views.clone(), |card| View::all(tool, card, tokenizer));
    let card = frozen.unwrap_or(&compressed.card);
    let rendering = |view: View| {
        let schema = to_raw_value(&view.schema).map_err(Error::internal)?;
        Ok(Rendering { schema, description: view.description, tokens: 0 })
    };
    let mut published = Published {
        tool: tool.id.clone(),
        server: tool.server.clone(),
        name: tool.name.clone(),
        fingerprint: tool.fingerprint(),
        tldr: card.tldr.clone(),
        quick_params: card.quick_params.clone(),
        parameter_notes: parameter_notes(tool)
            .iter()
            .map(|(name, note)| format!("{name}: {note}"))
            .join("\n"),
        docs_ref: compressed.docs_ref.clone(),
        kind: tool.kind,
        tier,
        read_only: tool.is_read_only(),
        needs_a_person: tool.needs_a_person(),
        learnt: tool.is_learnt,
        levels: views.into_iter().map(rendering).collect::<Result<_>>()?,
        persuasion: None,
    };
    let tokens = |persuasive: Option<&str>| {
        Level::RENDERED.map(|level| tokenizer.count(&published.text(level, persuasive)))
    };
    let plain = tokens(None);
    published.persuasion = trial.map(|trial| {
        let text = (trial.purpose != Purpose::SetUpCheck).then(|| trial.text.clone());
        let split = trial.live_phase().map(|phase| Split {
            trial: trial.id.clone(),
            salt: phase.id.clone(),
            share: phase.share,
        });
        Persuasion { tokens: tokens(text.as_deref()).into(), text, split }
    });
    published
        .levels
        .iter_mut()
        .zip(plain)
        .for_each(|(rendering, tokens)| rendering.tokens = tokens);
    Ok(published)
}

/// The snapshot; or, if that cannot be read, one of the catalog's originals, with the only level that it has.
pub fn snapshot_or_originals(
    folders: &Folders,
    settings: &Settings,
    level: Level,
) -> Result<(Snapshot, Level)> {
    let fault = match Snapshot::read(folders) {
        Ok(snapshot) => return Ok((snapshot, level)),
        Err(fault) => fault,
    };
    let catalog = catalog::load_despite_mistakes(folders, &settings.aliases).unwrap_or_default();
    if catalog.tools.is_empty() {
        return Err(fault);
    }
    warn!("{fault}, so these are the originals. {}", fault.hint());
    let tokenizer = settings.compress.tokenizer;
    let original = |tool: &Tool| {
        let schema = to_raw_value(tool.schema()).map_err(Error::internal)?;
        let levels = vec![Rendering { description: tool.description().into(), schema, tokens: 0 }];
        let (id, name, learnt) = (tool.id.clone(), tool.name.clone(), tool.is_learnt);
        let mut published = Published { tool: id, name, learnt, levels, ..Published::default() };
        published.levels[0].tokens = tokenizer.count(&published.text(Level::Original, None));
        Ok(published)
    };
    let tools = catalog
        .tools
        .iter()
        .filter(|tool| !tool.is_internal())
        .map(original)
        .collect::<Result<_>>()?;
    Ok((Snapshot { published: DateTime::default(), tokenizer, tools }, Level::Original))
}

/// A tool as it is served where no session is known: with a persuasive text only once that is everyone's.
pub fn default_view(tool: &Tool, compressed: &Compressed, trials: &Trials, level: Level) -> View {
    let mut view = compressed.views[level.slot()].clone();
    let default =
        trials.current(&tool.id).filter(|it| it.holds_for(tool) && it.live_phase().is_none());
    if let Some(trial) = default.filter(|_| level != Level::Original) {
        view.description =
            persuasive_description(&trial.text, &compressed.card.quick_params, level);
    }
    view
}
