"""A general news stream: mostly single reports, many of which resemble a neighbor. The headlines
are model-written and model-labelled."""

import re
from datetime import timedelta

import pytest
from support.corpora import START_TIME
from support.oracles import check_events, compute_bcubed_f1

from textshoal import Clusterer

# An indented line is a further report of the event above it.
EVENTS = """
Supreme Court to hear challenge to Halvern water permits
Tennis court collapses into sinkhole at Ebbing leisure centre
Food court fire closes Marrow Lane shopping arcade
Trade talks between Ostrava and Belmark stall over steel tariffs
  Steel tariffs deadlock Ostrava-Belmark trade talks
  Belmark walks out of trade talks with Ostrava over steel
Harbor Herons trade pitcher Luis Obrero for two prospects
Fur trade exhibition opens at county museum
Wildfire forces evacuation of Pinecrest Ridge
  Pinecrest Ridge residents flee as wildfire jumps highway
  Crews contain half of Pinecrest Ridge wildfire
Man arrested after jewellery raid in Tollbury
Mysterious creature washes up on Sandpiper beach
Central bank holds interest rate at 3.5 percent
  Interest rate stays at 3.5 percent, central bank says
River bank erosion threatens Oxley footpath
Food bank appeals for volunteers before winter
Storm Ingrid cuts power to 40,000 homes
  40,000 homes without power after Storm Ingrid
  Engineers restore power lines felled by Storm Ingrid
Novelist takes prize shortlist by storm with debut
Minister resigns over undeclared gifts
Coach resigns after seventh straight defeat
Nurses vote to strike over night shift pay
  Night shift pay dispute: nurses back strike in ballot
Lightning strike damages cathedral spire in Welham
Late strike gives Dunmore a cup upset
Quillon Foods recalls peanut bars over salmonella
  Salmonella found in Quillon peanut bars, prompting recall
Carmaker recalls vans with faulty seat belts
Veteran recalls wartime rescue on his hundredth birthday
Astronomers spot a planet with two suns
Solar farm approved despite objections from farmers
Mayor Odile Farrant announces free bus travel for students
  Students to ride buses free, says Mayor Farrant
Bus overturns on icy road near Kessock, injuring six
School meals to get a vegetarian menu
Driving test backlog reaches five months
Apple harvest hit by late frost
Museum returns bronze statues to island nation
Drunemoor dam cracks prompt emergency drawdown
  Engineers lower reservoir after cracks found in Drunemoor dam
Beavers build first dam in valley for centuries
Data breach exposes records of gym members
Housing starts fall for third month
Rare orchid found on motorway verge
Singer Teodora Valk cancels tour after vocal surgery
  Teodora Valk tour cancelled as singer recovers from surgery
Cycling tour reroutes stage after landslide
Robot performs knee surgery at teaching hospital
Library scraps fines for overdue books
Airline fined for misleading baggage fees
Police seek witnesses to canal towpath assault
Police dog retires after nine years of service
Chess champion loses title in tiebreak
Landlords face new rules on damp and mould
Coffee prices climb after drought
Volcano observatory lowers alert level
Lifeboat crew rescues stranded kayakers
Start-up raises funds for seaweed packaging
Election date set for early autumn
Zoo welcomes twin red panda cubs
"""


def create_documents(is_dated):
    documents = [
        {
            "title": title,
            "label": str(index),
            "time": START_TIME + timedelta(hours=index + 7 * number),
        }
        for index, event in enumerate(re.split(r"\n(?! )", EVENTS.strip()))
        for number, title in enumerate(event.split("\n  "))
    ]
    documents.sort(key=lambda document: document["time"])
    return [document if is_dated else document | {"time": None} for document in documents]


@pytest.mark.parametrize("is_dated", [True, False])
def test_confusable_neighbors_stay_apart_and_events_stay_together(is_dated):
    documents, model = create_documents(is_dated), Clusterer()
    labels = [document["label"] for document in documents]
    result = model.add(documents)
    model.refine()
    assert compute_bcubed_f1(labels, result.cluster.tolist()) > 0.97
    assert compute_bcubed_f1(labels, [model.cluster_of(id_) for id_ in result.id]) > 0.97
    check_events(model.events())


def test_score_is_the_probability_that_strictness_thresholds():
    documents = create_documents(is_dated=True)
    cluster_counts = []
    for strictness in (0.2, 1, 2, 8):
        model = Clusterer(strictness=strictness, refine=False)
        scores = model.add(documents).score
        assert (scores >= strictness**3 / (1 + strictness**3) - 1e-6).all()
        assert (scores <= 1).all()
        cluster_counts.append(model.stats().clusters)
    assert cluster_counts == sorted(cluster_counts)
    assert cluster_counts[0] < cluster_counts[1] < cluster_counts[-1]


def test_live_blog_on_two_events_does_not_unite_them():
    titles = [
        "Live: Orlesk bridge closure and Tamber Foods strike, with all the latest updates",
        "Orlesk bridge closure diverts lorries",
        "Tamber Foods strike halts cannery",
        "Orlesk bridge closure to last a month",
        "Pickets gather as Tamber Foods strike begins",
    ]
    model = Clusterer()
    model.add(create_documents(is_dated=False))
    ids = model.add(titles).id
    model.refine()
    _, bridge, strike, *later = map(model.cluster_of, ids)
    assert bridge != strike
    assert later == [bridge, strike]
