//! The learned scorer: a network for each kind of input, read from a scorer file.

use std::sync::{Arc, LazyLock};

use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::StoryScorer;
use super::features::PairFeatures;
use super::network::{Layer, Network};
use crate::error::{Error, Result};

/// The output of `textshoal train --from-scratch`. `docs/training.md` has the command.
pub const DEFAULT_SCORER_JSON: &str = include_str!("default_scorer.json");
/// Increment it with any change to story vectors, features, decisions or the stored story state.
const STORY_STATE_VERSION: u32 = 1;

/// A model that was stored under another identity has its story state rebuilt from its terms.
pub static SCORER_IDENTITY: LazyLock<String> = LazyLock::new(|| {
    format!(
        "learned-{STORY_STATE_VERSION}-{:016x}",
        xxh3_64(DEFAULT_SCORER_JSON.trim().as_bytes())
    )
});

#[derive(Deserialize)]
struct ScorerFile {
    features: Vec<String>,
    networks: Networks<[Layer; 3]>,
}

#[derive(Debug, Deserialize)]
struct Networks<T> {
    text: T,
    vectors: T,
    text_and_vectors: T,
}

#[derive(Debug, Clone)]
pub struct LearnedScorer(Arc<Networks<Network>>);

impl LearnedScorer {
    /// Reads a scorer file, or returns the built-in scorer.
    pub fn from_json(json: Option<&str>) -> Result<Self> {
        static DEFAULT: LazyLock<Result<LearnedScorer>> =
            LazyLock::new(|| LearnedScorer::parse_file(DEFAULT_SCORER_JSON));
        json.map_or_else(|| DEFAULT.clone(), Self::parse_file)
    }

    fn parse_file(json: &str) -> Result<Self> {
        let create_error = |reason: String| Error::InvalidJson {
            name: "scorer",
            reason,
        };
        let ScorerFile { features, networks } =
            serde_json::from_str(json).map_err(|error| create_error(error.to_string()))?;
        let create_network = |layers| Network::new(&features, layers).map_err(create_error);
        Ok(Self(Arc::new(Networks {
            text: create_network(networks.text)?,
            vectors: create_network(networks.vectors)?,
            text_and_vectors: create_network(networks.text_and_vectors)?,
        })))
    }
}

impl StoryScorer for LearnedScorer {
    fn compute_logit(&self, pair: &PairFeatures) -> f32 {
        let network = match (pair.has_terms, pair.has_dense) {
            (_, false) => &self.0.text,
            (false, true) => &self.0.vectors,
            (true, true) => &self.0.text_and_vectors,
        };
        network.compute_logit(&pair.to_array())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::scoring::FEATURES;

    fn edit_default_file(edit: impl FnOnce(&mut serde_json::Value)) -> Result<LearnedScorer> {
        let mut file = serde_json::from_str(DEFAULT_SCORER_JSON).unwrap();
        edit(&mut file);
        LearnedScorer::from_json(Some(&file.to_string()))
    }

    #[test]
    fn default_file_lists_every_feature_in_order() {
        let file: ScorerFile = serde_json::from_str(DEFAULT_SCORER_JSON).unwrap();
        assert!(
            file.features
                .iter()
                .eq(FEATURES.iter().map(|(name, _)| name))
        );
    }

    #[test]
    fn invalid_files_are_rejected_with_the_cause() {
        let get_message = |result: Result<LearnedScorer>| result.unwrap_err().to_string();
        assert!(
            get_message(edit_default_file(|file| file["features"][0] = "mood".into()))
                .contains("mood")
        );
        let truncate = |file: &mut serde_json::Value| {
            file["networks"]["text"][1]["weights"] = vec![0.5].into()
        };
        assert!(get_message(edit_default_file(truncate)).contains("layer 2"));
        let overflow = |file: &mut serde_json::Value| {
            file["networks"]["vectors"][0]["biases"][0] = 1e30.into()
        };
        assert!(get_message(edit_default_file(overflow)).contains("layer 1"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0), ..ProptestConfig::default() })]

        #[test]
        fn default_networks_are_monotone_in_each_directed_feature(
            values in prop::collection::vec(0f32..2.0, FEATURES.len()),
            step in 0.01f32..1.0,
        ) {
            let networks = LearnedScorer::from_json(None).unwrap().0;
            let values: [f32; FEATURES.len()] = values.try_into().unwrap();
            for network in [&networks.text, &networks.vectors, &networks.text_and_vectors] {
                for (index, &(name, direction)) in FEATURES.iter().enumerate() {
                    let mut raised = values;
                    raised[index] += step;
                    let change = network.compute_logit(&raised) - network.compute_logit(&values);
                    prop_assert!(change * f32::from(direction) >= -1e-3, "{name}: {change}");
                }
            }
        }
    }
}
