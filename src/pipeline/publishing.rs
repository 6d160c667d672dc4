//! Renders the snapshot that sessions load.

use rayon::prelude::*;
use serde_json::value::to_raw_value;

use super::compressing::Compressed;
use crate::catalog::Catalog;
use crate::compress::{Overrun, View};
use crate::discovery::Tiers;
use crate::error::{Error, Result};
use crate::experiment::{Purpose, State, Trial, Trials};
use crate::loader::snapshot::{self, Persuasion, Published, Rendering, Snapshot, Split};
use crate::model::{Level, Tier, Tool};
use crate::tokens::Tokenizer;
use crate::workspace::Workspace;
use crate::workspace::files::Stored;

pub fn publish(
    workspace: &Workspace,
    catalog: &Catalog,
    compressed: &[Compressed],
    trials: &Trials,
    tiers: &Tiers,
) -> Result<()> {
    let tokenizer = workspace.settings.compress.tokenizer;
    let tools = catalog.tools.par_iter().zip(compressed).map(|(tool, compressed)| {
        published(
            tool,
            compressed,
            trials.current(&tool.id).filter(|trial| trial.holds_for(tool)),
            tiers.of(tool),
            tokenizer,
        )
    });
    for (tool, compressed) in catalog
        .tools
        .iter()
        .zip(compressed)
        .filter(|(_, compressed)| compressed.card.overrun == Some(Overrun::Edited))
    {
        let running = trials.current(&tool.id).filter(|trial| trial.state == State::Running);
        if running
            .and_then(|trial| trial.run.as_ref())
            .is_some_and(|run| run.control != compressed.card)
        {
            workspace.warn(format!("{}: your edited card is served once its trial ends. To serve it now, stop the trial", tool.id));
        }
    }
    let snapshot =
        Snapshot { published: workspace.now, tokenizer, tools: tools.collect::<Result<_>>()? };
    snapshot.write(&workspace.state(snapshot::FILE))
}

fn published(
    tool: &Tool,
    compressed: &Compressed,
    trial: Option<&Trial>,
    tier: Tier,
    tokenizer: Tokenizer,
) -> Result<Published> {
    let frozen = trial
        .filter(|trial| trial.state == State::Running)
        .and_then(|trial| Some(&trial.run.as_ref()?.control));
    let views =
        frozen.map_or_else(|| compressed.views.clone(), |card| View::all(tool, card, tokenizer));
    let card = frozen.unwrap_or(&compressed.card);
    let rendering = |view: View| {
        Ok(Rendering {
            schema: to_raw_value(&view.schema).map_err(Error::internal)?,
            description: view.description,
            tokens: 0,
        })
    };
    let mut published = Published {
        tool: tool.id.clone(),
        server: tool.server.clone(),
        name: tool.name.clone(),
        fingerprint: tool.fingerprint(),
        tldr: card.tldr.clone(),
        quick_params: card.quick_params.clone(),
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
