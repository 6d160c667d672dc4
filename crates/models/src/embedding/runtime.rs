//! Runs the embedding model.

use std::path::{Path, PathBuf};
use std::{panic, thread};

use itertools::Itertools;
use rten::Model;
use rten_tensor::NdTensor;
use rten_tensor::prelude::*;
use rten_text::Tokenizer;
use toolhone_base::{Code, Error, Result, key};
use toolhone_core::text;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::{DIMENSIONS, RECORD, model_file};

/// The model was trained on texts of up to this many tokens.
const LONGEST_INPUT: usize = 256;

/// Whether this build can run the model.
pub fn check() -> Result<()> {
    Ok(())
}

pub struct Embedder {
    folder: PathBuf,
    model: Model,
    tokenizer: Tokenizer,
}

impl Embedder {
    pub fn load(folder: &Path) -> Result<Self> {
        let model =
            Model::load_file(model_file(folder)?).map_err(|cause| unusable(folder, &cause))?;
        let tokenizer = Tokenizer::from_file(folder.join("tokenizer.json"))
            .map_err(|cause| unusable(folder, &cause))?;
        Ok(Embedder { folder: folder.into(), model, tokenizer })
    }

    /// The text's tokens between the model's start and end marks.
    fn tokens(&self, text: &str) -> Result<Vec<i32>> {
        let failed = |cause| unusable(&self.folder, &cause);
        let mark = |name| self.tokenizer.get_token_id(name).map_err(failed);
        let (start, end) = (mark("[CLS]")?, mark("[SEP]")?);
        // Word by word, because the tokenizer's own normaliser panics on some accented text.
        let spaced = spaced_for_bert(text);
        let words = spaced.split_whitespace().map(|word| self.tokenizer.model().encode(word));
        let words = words.take(LONGEST_INPUT).try_collect();
        let words: Vec<_> = words.map_err(|cause| unusable(&self.folder, &cause))?;
        let inner = words.into_iter().flatten().take(LONGEST_INPUT - 2);
        Ok([start].into_iter().chain(inner).chain([end]).map(|token| token as i32).collect())
    }

    /// On plain threads: a rayon worker that waits for the model's own pool takes on more work
    /// meanwhile, until its stack overflows.
    pub fn records<'a>(&self, texts: impl Iterator<Item = &'a str>) -> Result<Vec<[u8; RECORD]>> {
        let input = |text: &str| Ok((key(&[text.as_bytes()]), self.tokens(text)?));
        let (inputs, model, folder) =
            (texts.map(input).collect::<Result<Vec<_>>>()?, &self.model, &self.folder);
        let embed = |(key, tokens): &(u64, Vec<i32>)| {
            let vector = run(model, tokens.clone()).map_err(|cause| unusable(folder, &cause))?;
            Ok(encode(*key, &vector))
        };
        thread::scope(|scope| {
            let shares = inputs.chunks(inputs.len().div_ceil(rayon::current_num_threads()).max(1));
            let workers = shares.map(|it| scope.spawn(move || it.iter().map(embed).collect_vec()));
            let joined = workers.collect_vec().into_iter().map(|worker| worker.join());
            joined.flat_map(|done| done.unwrap_or_else(|it| panic::resume_unwind(it))).collect()
        })
    }
}

/// Lower case without accents, with each punctuation mark and Chinese character a word of its own.
fn spaced_for_bert(text: &str) -> String {
    let mut spaced = String::new();
    for character in
        text.to_lowercase().nfd().filter(|&c| !is_combining_mark(c) && !text::is_hidden(c))
    {
        match character.is_alphanumeric() && !('\u{3400}'..='\u{9FFF}').contains(&character) {
            true => spaced.push(character),
            false => spaced.extend([' ', character, ' ']),
        }
    }
    spaced
}

/// The sum of the tokens' last hidden states; only its direction matters.
fn run(model: &Model, tokens: Vec<i32>) -> Result<Vec<f32>, Box<dyn std::error::Error>> {
    let shape = [1, tokens.len()];
    let mut inputs = vec![
        (model.node_id("input_ids")?, NdTensor::from_data(shape, tokens).into()),
        (model.node_id("attention_mask")?, NdTensor::full(shape, 1_i32).into()),
    ];
    inputs.extend(
        model.find_node("token_type_ids").map(|node| (node, NdTensor::full(shape, 0_i32).into())),
    );
    let [states] = model.run_n(
        inputs,
        [*model.output_ids().first().ok_or("the model has no output")?],
        None,
    )?;
    let states: NdTensor<f32, 3> = states.try_into()?;
    if states.size(2) != DIMENSIONS {
        return Err(
            format!("its vectors have {} dimensions, not {DIMENSIONS}", states.size(2)).into()
        );
    }
    let mut sum = vec![0.0; DIMENSIONS];
    states.iter().enumerate().for_each(|(index, x)| sum[index % DIMENSIONS] += x);
    Ok(sum)
}

fn unusable(folder: &Path, cause: &dyn std::fmt::Display) -> Error {
    let message = format!("the embedding model cannot be used: {cause}");
    Error::new(Code::BadFile, message, "Run `toolhone model fetch` to download it again")
        .at(folder, None)
}

fn encode(key: u64, vector: &[f32]) -> [u8; RECORD] {
    let largest = vector.iter().fold(f32::EPSILON, |largest, x| largest.max(x.abs()));
    let mut record = [0; RECORD];
    record[..8].copy_from_slice(&key.to_le_bytes());
    for (byte, x) in record[8..].iter_mut().zip(vector) {
        *byte = (x / largest * 127.0).round() as i8 as u8;
    }
    record
}
