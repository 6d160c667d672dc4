//! Which logs there are: those that a person named, the workspace's, and the clients'. The
//! parts of other workspaces' stores are among them.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use toolhone_base::settings::Scavenge;
use toolhone_base::warnings::OrWarn;
use toolhone_base::{Result, warn};
use toolhone_clients::Client;
use toolhone_clients::servers::{self, Others};
use toolhone_loader::journal;
use toolhone_logs::{Input, find_logs, find_unclaimed_logs};
use toolhone_store::other;
use toolhone_workspace::Folders;

use super::reading::Log;

pub fn find(folders: &Folders, settings: &Scavenge, paths: &[PathBuf]) -> Result<Vec<Log>> {
    let sources = settings.sources.iter().map(|source| folders.resolve(source));
    let (mut sources, missing): (Vec<_>, Vec<_>) = sources.partition(|source| source.exists());
    for source in missing {
        warn!(
            "{}: this source does not exist. Correct `scavenge.sources` in toolhone.toml",
            source.display()
        );
    }
    let of_clients =
        Client::agents().map(|client| (client, client.real_transcripts())).collect_vec();
    let configured = sources.iter().flat_map(|source| source.canonicalize()).collect_vec();
    for (_, transcripts) in &of_clients {
        // Codex moves a session into a second folder, which need not have existed at `init`.
        if settings.clients || transcripts.first().is_some_and(|usual| configured.contains(usual)) {
            sources.extend_from_slice(transcripts);
        }
    }
    let is_log = |input: &Input| {
        of_clients.iter().all(|(client, transcripts)| {
            transcripts.iter().flat_map(|it| input.path.strip_prefix(it)).all(client.is_transcript)
        })
    };
    let ours = [folders.metrics.clone(), folders.state(journal::FOLDER)];
    let roots = paths.iter().chain(ours.iter().filter(|path| path.exists())).chain(&sources);
    let mut logs = Vec::new();
    for root in roots.unique_by(|root| root.canonicalize().unwrap_or(root.into())) {
        let is_named = paths.contains(root);
        let mut stores = Vec::new();
        let mut claims = |folder: &Path| {
            let store =
                if folder.ends_with(".toolhone") { folder.join("store") } else { folder.into() };
            let is_store = other::is_store(&store);
            stores.extend((is_store && !store.starts_with(folders.state(""))).then_some(store));
            is_store
        };
        let inputs = find_unclaimed_logs(root, &mut claims)?.into_iter();
        let inputs = inputs.filter(|input| root.is_file() || is_log(input)).map(|it| (it, false));
        let parts = stores.iter().filter_map(|store| other::parts_of(store).or_warn()).flatten();
        // A store that is being changed may lose a part meanwhile, whose events are then in another.
        let parts = parts.flat_map(|part| find_logs(&part).unwrap_or_default());
        logs.extend(inputs.chain(parts.map(|part| (part, true))).map(|(input, is_part)| Log {
            name: folders.show(&input.path),
            input,
            is_named,
            is_part,
        }));
    }
    logs.sort_by(|a, b| a.name.cmp(&b.name));
    logs.dedup_by(|later, first| later.name == first.name);
    Ok(logs)
}

/// Those that are switched off too, since a log may be from before that.
pub fn servers_in(client: &str, project: &str) -> Vec<String> {
    let servers = client
        .parse()
        .into_iter()
        .flat_map(|client| servers::of(client, project.as_ref(), Others::None));
    servers.map(|server| server.name).collect()
}
