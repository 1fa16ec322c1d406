"""The runner, its commit pipeline and its options. `textshoal.consumers` is the public face."""
