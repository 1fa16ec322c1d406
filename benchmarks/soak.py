"""Twenty million documents through the command, with a state directory and maintenance.

The first argument sets the document count. Any others are passed to `textshoal run`.
"""

import json
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import IO

import numpy as np
import psutil

from benchmarks.harness import print_heading, print_row
from textshoal.metrics import external

BLOCK_SIZE = 20_000
LETTERS = np.frombuffer(b"bdfgkmpvz", np.uint8), np.frombuffer(b"aiou", np.uint8)


def encode_words(numbers: np.ndarray) -> np.ndarray:
    """Encode each number as 11 alternating consonants and vowels, followed by a space."""
    letters = np.full((len(numbers), 12), ord(" "), np.uint8)
    for column in range(11):
        alphabet = LETTERS[column % 2]
        numbers, digits = np.divmod(numbers, len(alphabet))
        letters[:, column] = alphabet[digits]
    return letters


def get_story_ids(block: int) -> np.ndarray:
    """500 stories of about 20 documents are active at a time."""
    numbers = np.arange(block * BLOCK_SIZE, (block + 1) * BLOCK_SIZE)
    return numbers // 20 + np.random.default_rng(block).integers(500, size=BLOCK_SIZE)


def write_documents(pipe: IO[bytes], block_count: int) -> None:
    """Every story has new words, and all common words change every 3 million documents."""
    cumulative_weights = np.cumsum(1 / (np.arange(30_000) + 10))
    with pipe:
        for block in range(block_count):
            rng, stories = np.random.default_rng([1, block]), get_story_ids(block)
            ranks = np.searchsorted(
                cumulative_weights, rng.random((BLOCK_SIZE, 10)) * cumulative_weights[-1]
            )
            common_words = ranks + 30_000 * ((block + ranks * 7) // 150)
            story_words = 10**8 + stories[:, None] * 10 + rng.integers(10, size=(BLOCK_SIZE, 8))
            words, word_indices = np.unique(
                rng.permuted(np.hstack([common_words, story_words]), axis=1), return_inverse=True
            )
            texts = (
                encode_words(words)[word_indices.ravel()]
                .reshape(BLOCK_SIZE, -1)
                .view("S216")
                .ravel()
                .tolist()
            )
            start = 1_767_225_600 + block * BLOCK_SIZE
            pipe.write(
                b"".join(b'{"time":%d,"text":"%s"}\n' % pair for pair in enumerate(texts, start))
            )


def get_directory_size(directory: Path) -> int:
    total = 0
    for path in directory.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def main(count: int, flags: list[str]) -> None:
    blocks_per_tenth = count // BLOCK_SIZE // 10
    print_heading(
        f"Soak of {count:,} (target: the last tenth within 10% of the third)",
        "tenth",
        "memory MB",
        "state MB",
        "CPU microseconds each",
        "F1 on arrival",
    )
    with tempfile.TemporaryDirectory() as state:
        command = [
            sys.executable,
            "-m",
            "textshoal",
            "run",
            "-",
            "--out",
            "-",
            "--state",
            state,
            *flags,
        ]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            # One block more than is measured keeps the process alive for the last reading.
            threading.Thread(
                target=write_documents, args=(child.stdin, 10 * blocks_per_tenth + 1), daemon=True
            ).start()
            process, cpu_seconds = psutil.Process(child.pid), 0.0
            for tenth in range(10):
                sizes = []
                for _ in range(blocks_per_tenth):
                    lines = list(islice(child.stdout, BLOCK_SIZE))
                    sizes.append(
                        (process.memory_info().rss / 1e6, get_directory_size(Path(state)) / 1e6)
                    )
                clusters = [json.loads(line)["cluster"] for line in lines]
                f1 = external(get_story_ids((tenth + 1) * blocks_per_tenth - 1), clusters)[
                    "bcubed_f1"
                ]
                previous_cpu_seconds, cpu_seconds = cpu_seconds, sum(process.cpu_times()[:2])
                print_row(
                    tenth + 1,
                    *map(mean, zip(*sizes, strict=True)),
                    (cpu_seconds - previous_cpu_seconds) / blocks_per_tenth / BLOCK_SIZE * 1e6,
                    f1,
                )
            child.stdout.read()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20_000_000, sys.argv[2:])
