"""The Kafka service on the Python API: `python consumer.py [CONFIG]`.

Equivalent to `textshoal run --config CONFIG`, and a starting point for custom code.
"""

import sys
from pathlib import Path

from textshoal import TextshoalError
from textshoal.consumers import Runner, config, logs

DEFAULT_CONFIG = Path(__file__).with_name("textshoal.toml")


def main(config_path: str | Path = DEFAULT_CONFIG) -> None:
    settings, options = config.load(config_path)
    logs.configure(options.log)
    with Runner(settings, options) as runner:
        counters = runner.run()
        cluster_count = runner.model.stats().clusters
    logs.info(
        "stopped", documents=counters.documents, rejects=counters.rejects, clusters=cluster_count
    )


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (TextshoalError, OSError) as error:
        sys.exit(f"textshoal: {error}")
