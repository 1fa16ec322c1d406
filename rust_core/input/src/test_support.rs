use proptest::test_runner::{Config, RngSeed};

pub(crate) fn create_proptest_config() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Config::default()
    }
}
