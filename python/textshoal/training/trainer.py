"""Alternates between clustering the training streams and fitting the scorer to the pairs that
the engine scored, so that the scorer learns from its own mistakes."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from textshoal._model import training as engine
from textshoal.errors import InputError
from textshoal.metrics import external
from textshoal.training import synthetic, variants
from textshoal.training.fitting import Pairs, fit_network
from textshoal.training.scorer_file import INPUT_KINDS, InputKind, Scorer
from textshoal.training.streams import Stream

MIN_LABELLED_DOCUMENTS = 20
_PAIRS_PER_CORPUS = 15_000
_BACKGROUND_CHARACTERS = 12_000_000
_EMBEDDED_DOCUMENTS = 3_000
"""Of each corpus, or a third as many if its texts are long: a transformer is slow."""
_SYNTHETIC_STREAM_COUNT = 60
_STRICTNESS_CHOICES = (1.0, 1.0, 1.0, 1.4, 0.7, 0.5, 0.37)
"""Runs that are too lenient show the scorer the mixed-up stories that it must not extend."""


def train_scorer(
    corpora: Sequence[Stream],
    *,
    from_scratch: bool = False,
    embed: str | None = None,
    rounds: int = 4,
    seed: int = 0,
    kinds: Sequence[InputKind] = INPUT_KINDS,
    on_progress: Callable[[str], None] | None = None,
) -> bytes:
    """Return the contents of a scorer file, for the `scorer` setting.

    Args:
        corpora: Streams from `read_corpora`. A dated one without labels serves as background.
        from_scratch: Start from random weights, in place of adjusting the built-in scorer.
        embed: An embedding model that gives vectors to the start of each corpus without any.
        rounds: How many times to cluster the streams and fit the scorer.
        seed: The seed of every random choice.
        kinds: The networks to train. One that `corpora` has no input for stays as built in.
        on_progress: Called with a line of text after each fit.
    """
    labelled = [corpus.select_rows(corpus.is_labelled) for corpus in corpora]
    labelled = [corpus for corpus in labelled if len(corpus) > 1]
    if (count := sum(map(len, labelled))) < MIN_LABELLED_DOCUMENTS:
        raise InputError(
            f"training needs {MIN_LABELLED_DOCUMENTS} documents with a label, not {count}"
        )
    if not any(len(set(corpus.labels.tolist())) < len(corpus) for corpus in labelled):
        raise InputError("training needs documents that share a label, and every label occurs once")
    backgrounds = [
        replace(corpus, vectors=None)
        for corpus in corpora
        if corpus.times is not None and corpus.has_text and not corpus.is_labelled.any()
    ]
    embedded = _embed_corpora(labelled, embed) if embed else labelled
    scorer = Scorer.from_json(engine.get_default_scorer(), list(engine.get_features()))
    for kind in kinds:
        kind_corpora = _select_corpora(labelled if kind == "text" else embedded, kind)
        if not kind_corpora:
            continue
        generator = np.random.default_rng([seed, INPUT_KINDS.index(kind)])
        initial_layers = scorer.networks[kind]
        if from_scratch:
            scorer.reset_network(kind)
        history: list[Pairs] = []
        for round_number in range(1, rounds + 1):
            streams: Iterable[Stream] = _generate_streams(
                kind, kind_corpora, backgrounds, generator
            )
            if from_scratch and kind == "vectors":
                streams = (*streams, *_generate_reduced_streams(labelled, generator))
            history += _collect_pairs(streams, scorer.to_json(), generator)
            if not history:
                raise InputError("no two training documents have a term in common")
            pairs = Pairs(*map(np.concatenate, zip(*history, strict=True)))
            scorer.networks[kind] = fit_network(
                pairs,
                list(engine.get_features().values()),
                initial_layers,
                fine_tune=not from_scratch,
                step_count=min(len(pairs.targets) // 60 + 200, 2_500 * 2**round_number),
                generator=generator,
            )
            if on_progress:
                on_progress(
                    f"{kind}: round {round_number} of {rounds}, {len(pairs.targets):,} pairs"
                )
    return scorer.to_json()


def evaluate_scorer(corpus: Stream, scorer: bytes | None = None) -> float:
    """Return the B-cubed F1 of the labelled documents of `corpus` after a full refinement.

    Args:
        corpus: A stream from `read_corpora`.
        scorer: The contents of a scorer file, or None for the built-in scorer.
    """
    ids = engine.cluster_stream(corpus.to_documents(), scorer, corpus.settings)
    clusters = np.array(
        [-1 - row if cluster is None else cluster for row, cluster in enumerate(ids)]
    )
    return external(corpus.labels[corpus.is_labelled], clusters[corpus.is_labelled])["bcubed_f1"]


def _embed_corpora(corpora: Sequence[Stream], model_name: str) -> list[Stream]:
    from textshoal.embedding import Embedder

    embedder = Embedder(model_name, None)

    def embed_corpus(corpus: Stream) -> Stream:
        is_long = np.mean([len(text) for text in corpus.texts]) > 400
        part = corpus.select_rows(
            slice(_EMBEDDED_DOCUMENTS // 3 if is_long else _EMBEDDED_DOCUMENTS)
        )
        texts = [
            f"{title}\n{text}".strip() for title, text in zip(part.titles, part.texts, strict=True)
        ]
        return replace(part, vectors=embedder.compute_vectors(texts))

    return [embed_corpus(corpus) if corpus.vectors is None else corpus for corpus in corpora]


def _select_corpora(corpora: Sequence[Stream], kind: InputKind) -> list[Stream]:
    if kind == "text":
        return [replace(corpus, vectors=None) for corpus in corpora if corpus.has_text]
    return [
        corpus
        for corpus in corpora
        if corpus.vectors is not None and (kind == "vectors" or corpus.has_text)
    ]


def _generate_streams(
    kind: InputKind, corpora: Sequence[Stream], backgrounds: Sequence[Stream], generator: Generator
) -> Iterator[Stream]:
    for corpus in corpora:
        for variant in variants.generate_variants(corpus, backgrounds, generator):
            stream = variant if kind == "text" else variants.distort_vectors(variant, generator)
            yield stream.remove_text() if kind == "vectors" else stream
    for background in backgrounds if kind == "text" else ():
        mean_length = np.mean([len(text) + 100 for text in background.texts[:1_000]])
        part = variants.sample_range(
            background, int(_BACKGROUND_CHARACTERS / mean_length), generator
        )
        yield replace(part, weight=0.015 * len(corpora))
    weight = 0.3 * len(corpora) / _SYNTHETIC_STREAM_COUNT
    for _ in range(_SYNTHETIC_STREAM_COUNT):
        yield synthetic.generate_stream(kind != "vectors", kind != "text", weight, generator)


def _generate_reduced_streams(corpora: Sequence[Stream], generator: Generator) -> Iterator[Stream]:
    """With the `reduce` setting, the engine makes vectors of the text, on yet other scales."""
    generated = [synthetic.generate_stream(True, False, 0.2, generator) for _ in corpora]
    for corpus in [*corpora, *generated]:
        if corpus.has_text:
            part = variants.sample_range(
                corpus, variants.draw_count(200, 2_500, generator), generator
            )
            settings = {
                "reduce": str(generator.choice(["gaussian", "gaussian", "lsi"])),
                "dimensions": variants.draw_count(96, 384, generator),
            }
            yield replace(part, vectors=None, weight=0.4 * corpus.weight, settings=settings)


def _collect_pairs(
    streams: Iterable[Stream], scorer: bytes, generator: Generator
) -> Iterator[Pairs]:
    """Cluster each stream, and yield a sample of its scored pairs, weighted for the loss."""
    for stream in streams:
        settings = stream.settings | {"strictness": float(generator.choice(_STRICTNESS_CHOICES))}
        rows = engine.collect_pairs(stream.to_documents(), stream.labels, scorer, settings)
        if not len(rows):
            continue
        document_count = max(int(stream.is_labelled.sum()) or len(stream), 20)
        weights = rows[:, -1].astype(np.float64) * stream.weight / document_count
        sample_size = math.ceil(_PAIRS_PER_CORPUS * stream.weight) + 200
        if len(rows) > sample_size:
            rows = rows[generator.choice(len(rows), sample_size, p=weights / weights.sum())]
            weights = np.full(sample_size, weights.sum() / sample_size)
        yield Pairs(rows[:, :-2], rows[:, -2], weights.astype(np.float32))
