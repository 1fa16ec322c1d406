"""A replay of files on the Python API: `python replay.py [INPUT...]`.

It does what `textshoal run --config textshoal.toml INPUT...` does, and then lists the largest
stories. Run it again after adding files, and it reads only what is new.
"""

import sys
from pathlib import Path

from textshoal import TextshoalError, sample
from textshoal.consumers import Runner, config, logs

CONFIG_PATH = Path(__file__).with_name("textshoal.toml")


def main(inputs: list[str]) -> None:
    settings, options = config.load(CONFIG_PATH, options={"inputs": inputs or [str(sample.PATH)]})
    logs.configure(options.log)
    with Runner(settings, options) as runner:
        counters = runner.run()
    logs.info("done", documents=counters.documents, rejects=counters.rejects)
    for story in runner.model.clusters(10, expired=True):
        print(story.id, story.size, story.label, sep="\t")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (TextshoalError, OSError) as error:
        sys.exit(f"textshoal: {error}")
