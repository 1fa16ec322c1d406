//! The three online methods for topics, behind one type.

use textshoal_algorithms::som::Som;

use super::kcenter::OnlineKCenter;
use super::kmeans::OnlineKMeans;
use super::som::{convert_som_from_schema, convert_som_to_schema, create_som, find_nearest_unit};
use crate::config::{Method, Settings};
use crate::error::{Result, check_invariant};
use crate::schema;
use crate::vectorization::FeatureVector;

#[derive(Debug, Clone)]
pub enum TopicCenters {
    KMeans(OnlineKMeans),
    KCenter(OnlineKCenter),
    /// None until the first document determines the number of dimensions.
    Som(Option<Som>),
}

impl TopicCenters {
    pub fn new(k: usize, settings: &Settings) -> Self {
        match settings.method {
            Method::KMeans => Self::KMeans(OnlineKMeans::new(k, settings.window)),
            Method::Fpf => Self::KCenter(OnlineKCenter::new(k, settings.distance)),
            Method::Som => Self::Som(None),
        }
    }

    /// Sizes the centers for a vector that is about to be added.
    pub fn prepare_for_vector(
        &mut self,
        vector: &mut FeatureVector,
        dense_dimensions: usize,
        k: usize,
        settings: &Settings,
    ) {
        match self {
            Self::KMeans(kmeans) => kmeans.reserve_rows(vector),
            Self::KCenter(kcenter) => {
                let has_terms = vector.indices.len() > dense_dimensions;
                kcenter.set_dimensions(
                    dense_dimensions + if has_terms { settings.max_terms } else { 0 },
                );
            }
            Self::Som(som @ None) => *som = create_som(k, dense_dimensions, settings.seed),
            Self::Som(Some(_)) => {}
        }
    }

    /// The nearest column and its similarity. `dots` is a scratch buffer.
    pub fn find_nearest(
        &self,
        vector: &FeatureVector,
        dots: &mut Vec<f32>,
    ) -> Option<(usize, f32)> {
        match self {
            Self::KMeans(kmeans) => kmeans.find_nearest(vector, dots),
            Self::KCenter(kcenter) => kcenter.find_nearest(vector),
            Self::Som(som) => som
                .as_ref()
                .map(|som| find_nearest_unit(som, &vector.values)),
        }
    }

    pub fn clear_column(&mut self, column: usize) {
        match self {
            Self::KMeans(kmeans) => kmeans.clear_columns(|other| other == column),
            Self::KCenter(kcenter) => kcenter.clear_column(column),
            Self::Som(_) => {}
        }
    }

    pub fn remove_terms(&mut self, is_evicted: &[bool], dense_dimensions: usize) {
        match self {
            Self::KMeans(kmeans) => kmeans.remove_terms(is_evicted, dense_dimensions),
            Self::KCenter(kcenter) => kcenter.remove_terms(is_evicted, dense_dimensions),
            Self::Som(_) => {}
        }
    }

    pub fn to_schema(&self) -> schema::TopicCenters {
        match self {
            Self::KMeans(kmeans) => schema::TopicCenters::KMeans(kmeans.to_schema()),
            Self::KCenter(kcenter) => schema::TopicCenters::KCenter(kcenter.to_schema()),
            Self::Som(som) => schema::TopicCenters::Som(som.as_ref().map(convert_som_to_schema)),
        }
    }

    pub fn from_schema(
        stored: schema::TopicCenters,
        k: usize,
        dense_dimensions: usize,
    ) -> Result<Self> {
        Ok(match stored {
            schema::TopicCenters::KMeans(kmeans) => {
                Self::KMeans(OnlineKMeans::from_schema(kmeans, k)?)
            }
            schema::TopicCenters::KCenter(kcenter) => {
                Self::KCenter(OnlineKCenter::from_schema(kcenter, k)?)
            }
            schema::TopicCenters::Som(som) => {
                let som = som.map(convert_som_from_schema).transpose()?;
                let has_expected_shape = som.as_ref().is_none_or(|som| {
                    som.unit_count() == k && som.dimensions() == dense_dimensions
                });
                check_invariant(
                    has_expected_shape,
                    "the map has k units of the model's dimensions",
                )?;
                Self::Som(som)
            }
        })
    }
}
