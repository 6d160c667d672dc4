//! The judge, cut down to one tool, so that a prompt's hook can carry it.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Judge;
use super::features::request_features;

/// The terms that are kept, the most telling first.
const TERMS: usize = 200;
/// It may be sure of one in so many of the requests that are not the tool's.
const WRONG_ONE_IN: usize = 500;
/// What a request must score, against the best of those others, and the median of the tool's own.
const ABOVE_OTHERS: f32 = 1.2;
const OF_OWN: f32 = 0.5;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Topic {
    /// Hashes, in order, so it holds no word of a request.
    terms: Vec<(u64, f32)>,
    sure_from: f32,
}

/// A request's terms, and how many of its words carry meaning.
pub struct Features(Vec<u64>, usize);

impl Topic {
    pub fn features(request: &str) -> Features {
        let (stems, features) = request_features(request);
        Features(features, stems.len())
    }

    pub fn is_sure(&self, request: &Features) -> bool {
        self.score(request) > self.sure_from
    }

    fn score(&self, Features(features, words): &Features) -> f32 {
        let found = features
            .iter()
            .filter_map(|feature| self.terms.binary_search_by_key(feature, |it| it.0).ok());
        found.map(|at| self.terms[at].1).sum::<f32>() / ((*words).max(1) as f32).sqrt()
    }
}

impl Judge {
    /// Without the rivals, how sure it must be is set on past requests. None if it would never be.
    pub fn topic(&self, tool: usize, own: &[&str], others: &[&str]) -> Option<Topic> {
        let telling = self.index.terms_of(tool).sorted_by(|a, b| b.1.total_cmp(&a.1)).take(TERMS);
        let mut topic = Topic { terms: telling.sorted_by_key(|it| it.0).collect(), sure_from: 0.0 };
        let [own, others] = [own, others].map(|requests| {
            requests
                .iter()
                .map(|it| topic.score(&Topic::features(it)))
                .sorted_by(|a, b| b.total_cmp(a))
                .collect_vec()
        });
        let of_others =
            others.get(others.len() / WRONG_ONE_IN).map_or(0.0, |score| score * ABOVE_OTHERS);
        topic.sure_from = of_others.max(own.get(own.len() / 2)? * OF_OWN);
        (own[0] > topic.sure_from).then_some(topic)
    }
}
