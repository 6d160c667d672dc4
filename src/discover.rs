//! The directory's file, and what a live discovery needs beyond it.

use std::fs;

use itertools::Itertools;
use toolhone_base::warnings::OrWarn;
use toolhone_base::{At, Code, Error, Level, Result, SessionId, key};
use toolhone_core::discovery::{Directory, Discovery, Found, Query};
use toolhone_core::judge::Vectors;
use toolhone_loader::{Snapshot, persuasive_texts};
use toolhone_models::embedding;
use toolhone_workspace::{Folders, files};

pub const DIRECTORY: &str = "directory.bin";
/// The file is made afresh each night, so a new layout needs a new number and no migration.
const HEADER: &[u8] = b"toolhone directory 1\n";

pub fn read_directory(folders: &Folders) -> Result<Directory> {
    let path = folders.state(DIRECTORY);
    let refusal = |code, message| {
        Error::new(code, message, "Run `toolhone run`").at(&path, None).with_example("toolhone run")
    };
    let bytes = files::unless(Code::MissingPath, fs::read(&path).at("read", &path))?;
    let bytes =
        bytes.ok_or_else(|| refusal(Code::NoSnapshot, "no night has published this yet"))?;
    let parts = bytes.strip_prefix(HEADER).and_then(<[u8]>::split_first_chunk);
    let checked = parts.filter(|(hash, body)| u64::from_le_bytes(**hash) == key(&[body]));
    let directory = checked.and_then(|(_, body)| postcard::from_bytes(body).ok());
    directory
        .ok_or_else(|| refusal(Code::DamagedState, "the file is damaged, or from another version"))
}

pub fn write_directory(folders: &Folders, directory: &Directory) -> Result<()> {
    let body = postcard::to_stdvec(directory).map_err(Error::internal)?;
    files::replace(
        &folders.state(DIRECTORY),
        &[HEADER, &key(&[&body]).to_le_bytes(), &body].concat(),
    )
}

/// The query's embeddings, if the judge uses any. It can do without them.
pub fn vectors(folders: &Folders, directory: &Directory, query: &Query) -> Vectors {
    let compute = || embedding::uncached(&folders.model_folder(), query.texts()).or_warn();
    directory.judge.uses_embeddings().then(compute).flatten().unwrap_or_default()
}

/// Puts the session's persuasive texts in the place of their cards.
pub fn persuade(
    folders: &Folders,
    discovery: &mut Discovery<'_>,
    session: Option<&SessionId>,
) -> Result<()> {
    let snapshot = Snapshot::read(folders)?;
    let persuasive = snapshot.tools.iter().filter(|tool| tool.persuasion.is_some()).collect_vec();
    let published =
        |found: &Found<'_>| persuasive.iter().copied().find(|it| it.tool == *found.tool);
    let all = discovery.core.iter_mut().chain(&mut discovery.tools);
    let (tools, found): (Vec<_>, Vec<_>) = all.filter_map(|it| Some((published(it)?, it))).unzip();
    let texts = persuasive_texts(folders, &tools, session, "discover");
    for ((found, tool), text) in found.into_iter().zip(tools).zip(texts) {
        if let Some(&tokens) =
            text.and(tool.persuasion.as_ref()).and_then(|it| it.tokens.get(Level::Index.slot()))
        {
            discovery.total_token_cost = discovery.total_token_cost + tokens - found.token_cost;
            (found.text, found.token_cost) = (tool.text(Level::Index, text).into(), tokens);
        }
    }
    Ok(())
}
