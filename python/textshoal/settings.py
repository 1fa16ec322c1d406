"""The clustering settings, from which keywords, flags and TOML keys are all derived."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from textshoal._support.validation import MAX_THREADS, format_validation_error, to_builtin
from textshoal.errors import InputError

CONFIGURABLE_SETTINGS = ("strictness", "scorer")
"""The settings that an existing model or state directory may change."""
MAX_K = 10_000
MAX_MAP_UNITS = 1_024

Refiner = Literal["auto", "kmeans", "spherical", "ir", "iv", "pam", "agglomerative", "divisive"]


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The settings of a model. Each field's annotation has its range and description."""

    k: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_K)] | Literal["auto"] | None,
        Meta(description="Number of topics, or auto. Without it, documents form stories."),
    ] = None
    method: Annotated[
        Literal["kmeans", "fpf", "som"],
        Meta(description="Topic algorithm: k-means, k-center, or a self-organizing map."),
    ] = "kmeans"
    refine: Annotated[bool, Meta(description="Refine the clusters periodically.")] = True
    threads: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_THREADS)] | None,
        Meta(description="Worker threads; all cores by default. Never changes a result."),
    ] = None
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1, description="Seed of every random choice.")] = 0

    lang: Annotated[
        str | None, Meta(description="Language of records that name none; detected by default.")
    ] = None
    weighting: Annotated[
        Literal["binary", "tf", "tfidf", "sublinear"], Meta(description="How terms are weighted.")
    ] = "sublinear"
    stop_words: Annotated[tuple[str, ...], Meta(description="Additional words to ignore.")] = ()
    synonyms: Annotated[
        dict[str, str], Meta(description="A mapping from words to their replacements.")
    ] = {}
    wordnet: Annotated[
        str | None, Meta(description="A WordNet directory, whose synonyms count as one term.")
    ] = None
    hypernyms: Annotated[
        bool, Meta(description="With wordnet: replace a noun by its hypernym.")
    ] = False
    select: Annotated[
        Literal["df", "strength", "gain"] | None,
        Meta(description="Feature selection, refreshed at upkeep."),
    ] = None
    reduce: Annotated[
        Literal["gaussian", "achlioptas", "achlioptas-sparse", "lsi"] | None,
        Meta(description="Cluster a random projection or an LSI fit in place of the terms."),
    ] = None
    dimensions: Annotated[
        int, Meta(ge=2, le=4096, description="With reduce: the vector length.")
    ] = 256
    embed: Annotated[
        str | None,
        Meta(description="Also compare embeddings, from a Hugging Face model or a directory."),
    ] = None
    embed_prefix: Annotated[
        str | None, Meta(description='Text to prepend before embedding, such as "query: " for E5.')
    ] = None

    distance: Annotated[str, Meta(description="With method fpf: the distance.")] = "cosine"
    refiner: Annotated[Refiner, Meta(description="The batch method that refines topics.")] = "auto"
    strictness: Annotated[
        float, Meta(gt=0, le=10, description="Above 1 gives narrower stories, below 1 broader.")
    ] = 1.0
    scorer: Annotated[
        str | None,
        Meta(description="A file from `textshoal train`, in place of the built-in scorer."),
    ] = None
    search_depth: Annotated[
        int, Meta(ge=1, le=10**9, description="Documents, nearest in time, read for each term.")
    ] = 64
    confirm_at: Annotated[
        int, Meta(ge=1, le=10**9, description="Distinct documents that confirm a cluster.")
    ] = 3
    expire_days: Annotated[
        float, Meta(gt=0, le=10**6, description="Days of event time until an idle story expires.")
    ] = 30.0
    window: Annotated[
        int,
        Meta(ge=10, le=2_000_000, description="Recent documents kept for look-up and refinement."),
    ] = 100_000
    max_terms: Annotated[
        int, Meta(ge=100, le=2**22, description="Maximum size of the vocabulary.")
    ] = 500_000

    upkeep_documents: Annotated[
        Annotated[int, Meta(ge=1, le=10**15)] | None,
        Meta(description="Documents between refinements; adaptive by default."),
    ] = None
    upkeep_days: Annotated[
        float, Meta(gt=0, le=10**6, description="Maximum days of event time between refinements.")
    ] = 7.0
    upkeep_seconds: Annotated[
        float, Meta(gt=0, description="Maximum seconds between refinements of a live stream.")
    ] = 60.0

    shard: Annotated[int, Meta(ge=0, description="This model's shard index.")] = 0
    shards: Annotated[
        int, Meta(ge=1, le=4096, description="Number of models that share one id space.")
    ] = 1

    def __post_init__(self) -> None:
        if self.shard >= self.shards:
            raise InputError(f"shard must be below shards ({self.shards}), not {self.shard}")
        if self.k == "auto" and (self.method != "kmeans" or not self.refine):
            raise InputError('k="auto" needs method "kmeans" and refine=True')
        if isinstance(self.k, int) and self.k > self.window:
            raise InputError(f"k ({self.k}) cannot exceed the window ({self.window})")
        if self.distance != "cosine" and (self.method != "fpf" or self.k is None):
            raise InputError('distance needs method "fpf" and k: the others average unit vectors')
        if self.refiner != "auto" and (self.method != "kmeans" or self.k is None):
            raise InputError('refiner needs k and method "kmeans"')
        if self.embed_prefix is not None and not self.embed:
            raise InputError("embed_prefix needs embed")
        if self.reduce and self.embed:
            raise InputError("reduce and embed are mutually exclusive: each supplies the vector")
        if self.reduce == "lsi" and self.method != "kmeans":
            raise InputError('reduce="lsi" needs method "kmeans", which supports a changing basis')
        if self.method == "som" and isinstance(self.k, int) and self.k > MAX_MAP_UNITS:
            raise InputError(f'method "som" takes a k of at most {MAX_MAP_UNITS}, not {self.k}')
        if self.scorer and (self.k is not None or self.method == "som"):
            raise InputError("scorer applies to stories, not to topics")
        if self.hypernyms and not self.wordnet:
            raise InputError("hypernyms needs wordnet, the directory of a WordNet database")
        if not self.refine and (self.select or self.reduce == "lsi"):
            raise InputError('select and reduce="lsi" are fitted by refinement: set refine=True')

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Settings:
        """Validate and convert settings.

        Args:
            values: Settings by name. The others get their defaults.

        Raises:
            InputError: A name is unknown or a value is invalid.
        """
        try:
            settings = msgspec.convert(msgspec.to_builtins(values, enc_hook=_encode_value), cls)
            # An unpaired surrogate passes validation, but cannot be stored.
            msgspec.json.encode(settings)
        except msgspec.ValidationError as error:
            raise InputError(f"bad setting: {format_validation_error(error)}") from None
        except (TypeError, UnicodeEncodeError) as error:
            raise InputError(f"bad setting: {error}") from None
        return settings


def _encode_value(value: Any) -> Any:
    """Convert a NumPy scalar to a built-in, and a path or any other object to a string."""
    builtin = to_builtin(value)
    return str(value) if builtin is value else builtin
