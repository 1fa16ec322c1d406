"""A short, seeded run of each fuzz target. `guided.py` runs them for longer."""

import random

import pytest
from fuzz.targets import TARGETS

MUTATION_COUNT = 500
TOKENS = [*(bytes([byte]) for byte in b'\0\1\x7f\x80\xff"\\,\r\n{}[]<&'), b"\xff" * 9 + b"\1"]


def mutate_seed(seeds, rng):
    data = bytearray(rng.choice(seeds))
    for _ in range(rng.choice([1, 1, 2, 4])):
        index, donor = rng.randrange(len(data) + 1), rng.choice(seeds)
        start = rng.randrange(len(donor))
        patch = rng.choice([rng.choice(TOKENS), rng.randbytes(1), donor[start : start + 20], b""])
        data[index : index + rng.choice([0, 1, 1, len(patch), len(data)])] = patch
    return bytes(data)


@pytest.mark.parametrize("name", TARGETS)
def test_mutated_seeds_cause_no_fault(name):
    target, rng = TARGETS[name], random.Random(0)
    seeds = target.create_seeds()
    for data in [*seeds, *(mutate_seed(seeds, rng) for _ in range(MUTATION_COUNT))]:
        try:
            target.check(data)
        except BaseException as error:
            error.add_note(f"input: {data!r}")
            raise
