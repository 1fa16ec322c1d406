"""Model-written news in English and German, whose terms depend on stemming and stop words.

Recorded fixtures depend on this text and on the order of random draws: only add to it.
"""

import random
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

START_TIME = datetime(2026, 3, 1, tzinfo=UTC)


class Story(NamedTuple):
    """A sentence is one of `subjects`, one of `predicates` and one of `adverbials`."""

    subjects: list[str]
    predicates: list[str]
    adverbials: list[str]
    follow_up: str
    """The same event, with every content word in an inflection that the lists do not have."""


STORIES = {
    "bees": Story(
        ["The beekeepers", "Some of the growers", "Worried beekeepers", "The entomologists"],
        ["are blaming pesticides", "have counted poisoned hives", "are burning their hives"],
        ["after orchards were sprayed", "as the colonies collapsed", "while bees are swarming"],
        "A beekeeper and a grower blame a pesticide for poisoning a hive: the colony is "
        "collapsing, and an entomologist is counting each bee since the spraying of an orchard.",
    ),
    "bridges": Story(
        ["The engineers", "All of the inspectors", "Alarmed engineers", "The welders"],
        ["are closing bridges", "have measured cracked girders", "are repairing the bridges"],
        ["because cables corroded", "as the lorries were diverted", "while commuters are queuing"],
        "An engineer and an inspector closed the bridge on measuring a crack in a girder: a cable "
        "is corroding, a welder repairs it, and they divert each lorry and commuter.",
    ),
    "paintings": Story(
        ["The curators", "Both of the detectives", "Embarrassed curators", "The auctioneers"],
        ["are examining paintings", "have seized forged portraits", "are removing the paintings"],
        ["after galleries were raided", "as the collectors complained", "as pigments are tested"],
        "A curator and a detective examined a painting before seizing a portrait in a raid on a "
        "gallery: an auctioneer forges them, a collector complains, and a pigment fails a test.",
    ),
    "nurses": Story(
        ["The nurses", "Most of the surgeons", "Exhausted nurses", "The paramedics"],
        ["are picketing hospitals", "have rejected offered salaries", "are leaving the hospitals"],
        ["after operations were cancelled", "as the unions negotiated", "while patients waited"],
        "A nurse and a surgeon picketed the hospital, rejecting an offer on salary: a paramedic "
        "leaves, they cancel an operation, and each patient waits as the union is negotiating.",
    ),
    "climbers": Story(
        ["The rescuers", "Several of the guides", "Frozen rescuers", "The pilots"],
        ["are searching glaciers", "have lifted stranded climbers", "are probing the glaciers"],
        ["after avalanches buried tents", "as the helicopters hovered", "while storms are raging"],
        "A rescuer and a guide searched the glacier, lifting a climber: an avalanche is burying a "
        "tent, and the pilot of a hovering helicopter probed it as a storm raged.",
    ),
    "wolves": Story(
        ["Die Schäfer", "Einige der Landwirte", "Die besorgten Schäfer", "Die Förster"],
        ["fordern höhere Zäune", "melden gerissene Schafe", "bewachen ihre Herden"],
        ["seit die Wölfe auf den Weiden jagen", "weil die Hunde in den Nächten bellen"],
        "Mit den Schäfern, Landwirten und Förstern fordere er eine Wache an den Zäunen: Von den "
        "Wölfen gerissenen Schafen und der Herde auf der Weide galt die Meldung, den Hunden "
        "die Nacht.",
    ),
    "libraries": Story(
        ["Die Studenten", "Viele der Professoren", "Die empörten Studenten", "Die Leser"],
        ["besetzen alte Bibliotheken", "retten wertvolle Bücher", "sammeln ihre Unterschriften"],
        ["seit die Städte über Kürzungen beraten", "weil die Archive in den Kellern schimmeln"],
        "Ein Student und ein Professor sind mit den Lesern in der alten Bibliothek: Der Stadt "
        "gilt nach der Kürzung die Unterschrift, dem Archiv im Keller und den wertvollen Büchern "
        "auch.",
    ),
}


def get_time(minutes):
    return (START_TIME + timedelta(minutes=minutes)).isoformat()


def generate_documents(count, *, seed=0, sentence_count=1):
    """Return `count` documents with distinct texts, one minute apart. `label` is the story."""
    rng, labels = random.Random(seed), {}
    while len(labels) < count:
        label = rng.choice(list(STORIES))
        sentences = (" ".join(map(rng.choice, STORIES[label][:3])) for _ in range(sentence_count))
        labels[". ".join(sentences) + "."] = label
    return [
        {"id": f"{label}-{index}", "text": text, "time": get_time(index), "label": label}
        for index, (text, label) in enumerate(labels.items())
    ]


def generate_follow_ups(minutes):
    """Return one new document for each story, dated `minutes` after the first document."""
    return [
        {"id": f"{label}-follow-up", "text": story.follow_up, "time": get_time(minutes)}
        for label, story in STORIES.items()
    ]


def get_story(document_id):
    return document_id.partition("-")[0]


def add_vectors(documents, *, keep_text):
    """Give each document a vector close to the coordinate axis of its story."""
    result = []
    for document in documents:
        rng, axis = random.Random(document["id"]), list(STORIES).index(get_story(document["id"]))
        vector = [round(rng.gauss(index == axis, 0.05), 3) for index in range(16)]
        result.append((document if keep_text else {"id": document["id"]}) | {"vector": vector})
    return result
