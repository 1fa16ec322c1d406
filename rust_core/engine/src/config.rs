//! The settings that affect clustering.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use textshoal_algorithms::distance::Distance;
use textshoal_algorithms::feature_selection::SelectionMethod;
use textshoal_algorithms::partitioning::Refiner;

use crate::error::{Error, Result};

pub const MAX_WINDOW_SIZE: usize = 2_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    KMeans,
    Fpf,
    Som,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reduction {
    Gaussian,
    Achlioptas,
    AchlioptasSparse,
    Lsi,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Weighting {
    Binary,
    Tf,
    Tfidf,
    Sublinear,
}

/// The engine's subset of Python's `Settings`, which documents each field.
///
/// Settings are passed and stored as JSON, so field names are stored keys. A missing key takes its
/// value from `Default`: a new setting's default must keep the behavior of existing models.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub k: Option<usize>,
    pub auto_k: bool,
    pub method: Method,
    pub refine: bool,
    pub seed: u64,
    pub lang: Option<String>,
    pub weighting: Weighting,
    pub stop_words: Vec<String>,
    pub synonyms: BTreeMap<String, String>,
    pub select: Option<SelectionMethod>,
    pub reduce: Option<Reduction>,
    pub dimensions: usize,
    pub embed: Option<String>,
    pub distance: Distance,
    pub refiner: Refiner,
    pub strictness: f32,
    /// The contents of a scorer file, or None for the built-in scorer.
    pub scorer: Option<Arc<str>>,
    pub search_depth: usize,
    pub confirm_at: u64,
    #[serde(deserialize_with = "deserialize_exact_float")]
    pub expire_days: f64,
    pub upkeep_documents: Option<u64>,
    #[serde(deserialize_with = "deserialize_exact_float")]
    pub upkeep_days: f64,
    pub window: usize,
    pub max_terms: usize,
    pub shard: u64,
    pub shards: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            k: None,
            auto_k: false,
            method: Method::KMeans,
            refine: true,
            seed: 0,
            lang: None,
            weighting: Weighting::Sublinear,
            stop_words: Vec::new(),
            synonyms: BTreeMap::new(),
            select: None,
            reduce: None,
            dimensions: 256,
            embed: None,
            distance: Distance::default(),
            refiner: Refiner::default(),
            strictness: 1.0,
            scorer: None,
            search_depth: 64,
            confirm_at: 3,
            expire_days: 30.0,
            upkeep_documents: None,
            upkeep_days: 7.0,
            window: 100_000,
            max_terms: 500_000,
            shard: 0,
            shards: 1,
        }
    }
}

impl Settings {
    /// Checks the ranges that the engine's arithmetic relies on.
    pub fn validate(&self) -> Result<()> {
        check_range("k", self.k.unwrap_or(1), 1..=10_000)?;
        check_range("dimensions", self.dimensions, 1..=4096)?;
        check_range("window", self.window, 1..=MAX_WINDOW_SIZE)?;
        check_range("max_terms", self.max_terms, 100..=1 << 22)?;
        check_range("search_depth", self.search_depth, 1..=usize::MAX)?;
        check_range("strictness", self.strictness, 0.0..=10.0)?;
        check_range("shards", self.shards, 1..=4096)?;
        check_range("shard", self.shard, 0..=self.shards - 1)?;
        if self.distance.requires_non_negative() && (self.reduce.is_some() || self.embed.is_some())
        {
            return Err(Error::DistanceRequiresNonNegative {
                distance: self.distance.to_string(),
            });
        }
        Ok(())
    }

    /// Whether the model clusters into topics rather than stories.
    pub(crate) fn uses_topics(&self) -> bool {
        self.k.is_some() || self.auto_k || self.method == Method::Som
    }

    /// False if a dense vector replaces the terms in the clustered vector.
    pub(crate) fn clusters_terms(&self) -> bool {
        self.reduce.is_none() && self.method != Method::Som
    }

    /// The terms that are part of the clustered vector: all of them, or none.
    pub(crate) fn select_clustered_terms<'a, T>(&self, terms: &'a [T]) -> &'a [T] {
        if self.clusters_terms() { terms } else { &[] }
    }

    /// Checks that the centroids of two models can be added and lie in the same vector space.
    pub(crate) fn check_mergeable_with(&self, other: &Self) -> Result<()> {
        let unmergeable_settings = [
            ("method=som", self.method == Method::Som),
            (
                "method=fpf and k",
                self.method == Method::Fpf && self.k.is_some(),
            ),
            ("reduce=lsi", self.reduce == Some(Reduction::Lsi)),
        ];
        if let Some((setting, _)) = unmergeable_settings.into_iter().find(|(_, is_set)| *is_set) {
            return Err(Error::NotMergeable { setting });
        }
        let get_projection = |settings: &Self| {
            settings
                .reduce
                .map(|kind| (kind, settings.dimensions, settings.seed))
        };
        let comparisons = [
            ("k", (self.k, self.auto_k) == (other.k, other.auto_k)),
            ("method", self.method == other.method),
            ("weighting", self.weighting == other.weighting),
            (
                "reduce, its dimensions or its seed",
                get_projection(self) == get_projection(other),
            ),
        ];
        match comparisons.into_iter().find(|(_, is_equal)| !is_equal) {
            Some((property, _)) => Err(Error::IncompatibleModels {
                property: property.into(),
            }),
            None => Ok(()),
        }
    }
}

fn check_range<T: PartialOrd + Display>(
    name: &'static str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    let expected = format!("from {} to {}", range.start(), range.end());
    Err(Error::invalid_value(name, value, expected))
}

/// `serde_json` may be off by one unit in the last place, which would change a reloaded model.
pub fn deserialize_exact_float<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> std::result::Result<f64, D::Error> {
    Box::<RawValue>::deserialize(deserializer)?
        .get()
        .parse()
        .map_err(serde::de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_keys_are_ignored_and_missing_keys_take_defaults() {
        let settings: Settings =
            serde_json::from_str(r#"{"k": 3, "future_setting": [1]}"#).unwrap();
        assert_eq!(
            settings,
            Settings {
                k: Some(3),
                ..Settings::default()
            }
        );
    }

    #[test]
    fn durations_survive_json_exactly() {
        for divisor in 1..300 {
            let days = 1000.0 / f64::from(divisor);
            let settings = Settings {
                expire_days: days,
                upkeep_days: days / 7.0,
                ..Settings::default()
            };
            assert_eq!(
                serde_json::from_slice::<Settings>(&serde_json::to_vec(&settings).unwrap())
                    .unwrap(),
                settings
            );
        }
    }

    #[test]
    fn range_error_names_the_setting_and_its_value() {
        let error = Settings {
            shard: 4,
            shards: 4,
            ..Settings::default()
        }
        .validate()
        .unwrap_err();
        assert_eq!(error.to_string(), "shard must be from 0 to 3, not 4");
    }
}
