"""Coverage-guided fuzzing, on Linux with atheris installed:

RUSTC_WORKSPACE_WRAPPER=$PWD/tests/fuzz/instrument.sh maturin develop --profile quick
export LD_PRELOAD=$(python -c "import atheris; print(atheris.path())")/ubsan_with_fuzzer.so
PYTHONPATH=tests python -m fuzz.guided TARGET CORPUS_DIRECTORY -max_total_time=600

The instrumented extension loads only with that LD_PRELOAD, so rebuild it afterwards.
"""

import sys
from pathlib import Path

import atheris


def main(name, corpus, *flags):
    with atheris.instrument_imports(include=["textshoal"]):
        from fuzz.targets import TARGETS

    Path(corpus).mkdir(exist_ok=True)
    for number, seed in enumerate(TARGETS[name].create_seeds()):
        Path(corpus, f"seed-{number}").write_bytes(seed)
    limits = ["-timeout=10", "-rss_limit_mb=2000", f"-artifact_prefix={corpus}/"]
    atheris.Setup([sys.argv[0], corpus, *limits, *flags], TARGETS[name].check)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
