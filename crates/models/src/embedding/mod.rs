//! Sentence vectors from all-MiniLM-L6-v2, computed in this process and cached on disk.

#[cfg_attr(not(feature = "embeddings"), path = "no_runtime.rs")]
mod runtime;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use foldhash::HashSet;
use indicatif::ProgressBar;
use itertools::Itertools;
use runtime::Embedder;
use toolhone_base::{At, Code, Error, Result, key};
use toolhone_core::judge::Vectors;
use toolhone_core::text;
use toolhone_net::web;
use toolhone_workspace::files;

/// The hub repository, its commit, and each file's path and SHA-256.
const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
const REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";
const FILES: [(&str, &str); 2] = [
    ("tokenizer.json", "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
    ("onnx/model.onnx", "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e"),
];
const LARGEST_FILE: u64 = 128 << 20;
const DIMENSIONS: usize = 384;
/// A cache record: the text's key, then one signed byte for each dimension.
const RECORD: usize = 8 + DIMENSIONS;

/// Downloads the model into `folder`, from a hub such as `https://huggingface.co`.
pub fn fetch(hub: &str, folder: &Path) -> Result<()> {
    runtime::check()?;
    fs::create_dir_all(folder).at("create", folder)?;
    for (file, hash) in FILES {
        let url = format!("{}/{REPOSITORY}/resolve/{REVISION}/{file}", hub.trim_end_matches('/'));
        let failed = |cause: &dyn std::fmt::Display| {
            let hint = "Try again, or put model.onnx and tokenizer.json in a folder and name it in `judge.model_folder`";
            Error::new(Code::Peer, format!("cannot fetch {}: {cause}", web::origin(&url)), hint)
        };
        let request = web::agent(&url).get(&url).config().http_status_as_error(true);
        let request = request.timeout_global(Some(Duration::from_secs(1800))).build();
        let read = |body: ureq::Body| body.into_with_config().limit(LARGEST_FILE).read_to_vec();
        let reply = request.call().and_then(|reply| read(reply.into_body()));
        let bytes = reply.map_err(|cause| failed(&cause))?;
        if text::sha256(&bytes) != hash {
            return Err(failed(
                &"what came has another hash than the model's file, and was dropped",
            ));
        }
        files::replace(&folder.join(Path::new(file).file_name().unwrap_or_default()), &bytes)?;
    }
    uncached(folder, ["a test"].into_iter()).map(drop)
}

/// The vectors of `texts`. Only those that the cache lacks are computed, and the model is loaded
/// only if there are any.
pub fn vectors(model_folder: &Path, cache_folder: &Path, texts: Vec<&str>) -> Result<Vectors> {
    runtime::check()?;
    let mut wanted = HashSet::default();
    let keyed = texts.into_iter().map(|text| (key(&[text.as_bytes()]), text));
    let mut missing = keyed.filter(|(key, _)| wanted.insert(*key)).collect_vec();
    let model = model_file(model_folder)?;
    let path =
        cache_folder.join(format!("minilm-v1-{:016x}.bin", identity(&model).at("read", &model)?));
    fs::create_dir_all(cache_folder).at("create", cache_folder)?;
    let cache = File::options().create(true).read(true).append(true).open(&path);
    let mut cache = cache.at("open", &path)?;
    cache.lock().at("lock", &path)?;
    let mut vectors = Vectors::default();
    let (mut record, mut reader, mut whole) = ([0; RECORD], io::BufReader::new(&cache), 0);
    while reader.read_exact(&mut record).is_ok() {
        whole += RECORD as u64;
        let (key, vector) = decode(&record);
        vectors.0.extend(wanted.contains(&key).then_some((key, vector)));
    }
    missing.retain(|(key, _)| !vectors.0.contains_key(key));
    if missing.is_empty() {
        return Ok(vectors);
    }
    // A crash may have left part of a record.
    File::options().write(true).open(&path).and_then(|it| it.set_len(whole)).at("write", &path)?;
    let progress = ProgressBar::new(missing.len() as u64);
    let embedder = Embedder::load(model_folder)?;
    for batch in missing.chunks(512) {
        let records = embedder.records(batch.iter().map(|(_, text)| *text))?;
        cache.write_all(records.as_flattened()).at("write", &path)?;
        // Through the cache's rounding, so that a second night sees the same numbers.
        vectors.0.extend(records.iter().map(decode));
        progress.inc(batch.len() as u64);
    }
    progress.finish_and_clear();
    Ok(vectors)
}

/// The vectors of a few live requests, which are not worth a place in the cache.
pub fn uncached<'a>(model_folder: &Path, texts: impl Iterator<Item = &'a str>) -> Result<Vectors> {
    Ok(Vectors(Embedder::load(model_folder)?.records(texts)?.iter().map(decode).collect()))
}

fn model_file(folder: &Path) -> Result<PathBuf> {
    ["model.onnx", "onnx/model.onnx"].iter().map(|file| folder.join(file)).find(|path| path.is_file()).ok_or_else(|| {
        let hint = "Run `toolhone model fetch`, or name a folder with model.onnx and tokenizer.json in `judge.model_folder`";
        Error::new(Code::MissingPath, "the embedding model is not here", hint).at(folder, None)
    })
}

/// Tells one model file from another without reading all of it.
fn identity(model: &Path) -> io::Result<u64> {
    let mut head = Vec::new();
    File::open(model)?.take(1 << 20).read_to_end(&mut head)?;
    Ok(key(&[&head, &fs::metadata(model)?.len().to_le_bytes()]))
}

fn decode(record: &[u8; RECORD]) -> (u64, Box<[f32]>) {
    let values = record[8..].iter().map(|&byte| f32::from(byte as i8));
    let length = values.clone().map(|x| x * x).sum::<f32>().sqrt().max(1.0);
    let key = u64::from_le_bytes(std::array::from_fn(|index| record[index]));
    (key, values.map(|x| x / length).collect())
}
