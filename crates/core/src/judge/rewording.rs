//! Which requests one tool would draw under other words, found without indexing the catalog again.

use std::sync::OnceLock;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::features::request_features;
use super::index::{Scale, Spread};
use super::profile::Profile;
use super::{Judge, Ranking, Vectors};

/// A text whose stems alone give less than this share of the best score cannot catch up.
const IN_REACH: f32 = 0.15;

pub struct Rewording<'a> {
    profiles: Vec<Profile>,
    /// With the weight that each gives its term.
    spreads: HashMap<u64, (Spread, f32)>,
    requests: Vec<&'a str>,
    /// Of each request that a text has come in reach of.
    features: Vec<OnceLock<Box<[u64]>>>,
    /// For each stem, the requests that have it.
    by_stem: HashMap<u64, Vec<u32>>,
    /// Each request's ranking by the descriptions alone, as they are.
    pub before: Vec<Ranking>,
}

impl<'a> Rewording<'a> {
    pub fn new(profiles: Vec<Profile>, requests: Vec<&'a str>) -> Self {
        let (judge, vectors) = (Judge::unschooled(&profiles), Vectors::default());
        let before = judge.rank_all(requests.clone(), &vectors).collect();
        let mut spreads: HashMap<u64, Spread> = HashMap::default();
        for (&feature, &count) in profiles.iter().flat_map(|profile| &profile.features) {
            let spread = spreads.entry(feature).or_default();
            *spread = spread.with(count);
        }
        // A weight does not depend on the texts' lengths.
        let scale = Scale::new(profiles.len() as f32, 1.0);
        let weighed = |(feature, spread)| (feature, (spread, scale.weight(feature, spread)));
        let spreads = spreads.into_iter().map(weighed).collect();
        let stems: Vec<_> =
            requests.par_iter().map(|request| request_features(request).0).collect();
        let mut by_stem: HashMap<u64, Vec<u32>> = HashMap::default();
        for (stems, position) in stems.into_iter().zip(0..) {
            stems.into_iter().for_each(|stem| by_stem.entry(stem).or_default().push(position));
        }
        let features = vec![OnceLock::new(); requests.len()];
        Rewording { profiles, spreads, requests, features, by_stem, before }
    }

    /// The positions of the requests that go to `tool` as `reworded` and went elsewhere, with its fit.
    pub fn drawn(&self, tool: usize, reworded: &Profile) -> Vec<(usize, f32)> {
        let (old, tools) = (&self.profiles[tool], self.profiles.len() as f32);
        let lengths = self.profiles.iter().map(|profile| profile.length).sum::<f32>();
        let scale = Scale::new(tools, ((lengths - old.length + reworded.length) / tools).max(1.0));
        let count = |profile: &Profile, feature: &u64| {
            profile.features.get(feature).copied().unwrap_or(0.0)
        };
        let weigh = |feature: &u64| {
            let (spread, _) = self.spreads.get(feature).copied().unwrap_or_default();
            let spread = spread.with(-count(old, feature)).with(count(reworded, feature));
            (*feature, scale.weight(*feature, spread))
        };
        let changed: HashMap<u64, f32> =
            old.features.keys().chain(reworded.features.keys()).map(weigh).collect();
        let term = |profile: &Profile, feature: &u64| {
            profile.features.get(feature).map_or(0.0, |&count| {
                let weight = changed.get(feature).unwrap_or_else(|| &self.spreads[feature].1);
                weight * scale.saturated(count, profile.length)
            })
        };
        let mut by_stems = vec![0.0; self.requests.len()];
        let stems = reworded.features.keys().filter_map(|stem| self.by_stem.get_key_value(stem));
        // So that sums do not depend on a hash table's order.
        for (stem, positions) in stems.sorted_unstable_by_key(|(stem, _)| *stem) {
            let score = term(reworded, stem);
            positions.iter().for_each(|&position| by_stems[position as usize] += score);
        }
        let in_reach = |&position: &usize| {
            let before = &self.before[position];
            before.best() != Some(tool) && by_stems[position] > IN_REACH * before.fit
        };
        let won = |position: usize| {
            let features = self.features[position]
                .get_or_init(|| request_features(self.requests[position]).1.into());
            let score =
                |profile| features.iter().map(|feature| term(profile, feature)).sum::<f32>();
            let fit = score(reworded);
            let mut rivals = self.before[position].tools.iter().filter(|(rival, _)| *rival != tool);
            rivals.all(|&(rival, _)| score(&self.profiles[rival]) < fit).then_some((position, fit))
        };
        (0..self.requests.len()).into_par_iter().filter(in_reach).filter_map(won).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tool::Tool;

    #[test]
    fn it_agrees_with_a_judge_that_was_built_afresh() {
        let profile = |(name, description): (&str, &str)| {
            Profile::of(&Tool::from_json("s", json!({"name": name, "description": description})))
        };
        let tools = [
            ("sky", "The weather."),
            ("quote", "Stock prices today."),
            ("maps", "Routes to a city."),
        ];
        let requests =
            ["weather now", "will it rain in the city today?", "stock prices", "rain forecasts"];
        let mut profiles = tools.map(profile);
        let rewording = Rewording::new(profiles.to_vec(), requests.to_vec());
        profiles[0] = profile(("sky", "The weather forecast: rain in a city today, at no price."));
        let (drawn, vectors) = (rewording.drawn(0, &profiles[0]), Vectors::default());
        assert_eq!(drawn.iter().map(|drawn| drawn.0).collect::<Vec<_>>(), [1, 3]);
        for (position, fit) in drawn {
            let afresh =
                Judge::new(&profiles, &[], &vectors).ranker(&vectors).rank(requests[position], 1);
            assert!(
                afresh.best() == Some(0) && (afresh.fit - fit).abs() < 1e-3,
                "{afresh:?} {fit}"
            );
        }
    }
}
