"""Layout of the map. Adjacent cells of one cluster form a region, with a color and a label."""

import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from textshoal.views import Cell, Map

WIDTH = 1000
MAX_CELL_WIDTH = 100
COLOR_COUNT = 8
FONT_SIZE = 13
MAX_WORD_LENGTH = 14
LABEL_MARGIN = 6
MAX_LABELS = 60
MIN_CELLS_FOR_EXTRA_LABELS = 6


class Hexagon(NamedTuple):
    x: float
    y: float
    scale: float
    color: int | None
    cell: Cell


class Label(NamedTuple):
    x: float
    y: float
    font_size: int
    words: list[str]

    @property
    def width(self) -> float:
        return self.font_size * max(map(_estimate_width_em, self.words))

    @property
    def height(self) -> float:
        return self.font_size * len(self.words) * 1.15

    def overlaps(self, other: Label) -> bool:
        return (
            abs(self.x - other.x) < (self.width + other.width) / 2 + LABEL_MARGIN
            and abs(self.y - other.y) < (self.height + other.height) / 2 + LABEL_MARGIN
        )


class MapLayout(NamedTuple):
    width: int
    height: float
    outline: str
    """The SVG polygon points of one cell, centered on the origin."""
    hexagons: list[Hexagon]
    labels: list[Label]


def compute_layout(som: Map) -> MapLayout:
    cells = som.cells
    left, top = min(cell.x for cell in cells), min(cell.y for cell in cells)
    columns = max(cell.x for cell in cells) - left + 1
    cell_width = min(WIDTH / columns, MAX_CELL_WIDTH)
    left -= (WIDTH / cell_width - columns) / 2
    radius = cell_width / math.sqrt(3)
    centers = [
        ((cell.x - left + 0.5) * cell_width, (cell.y - top) * cell_width + radius) for cell in cells
    ]
    neighbors = _find_neighbors(cells)
    regions = _find_regions(cells, neighbors)
    colors = _assign_colors(cells, regions, neighbors)
    max_cell_size = max(cell.size for cell in cells) or 1
    hexagons = [
        Hexagon(
            round(x, 1),
            round(y, 1),
            round(0.4 + 0.58 * (cell.size / max_cell_size) ** 0.3, 2) if cell.size else 0.12,
            colors.get(cell.cluster) if cell.size else None,
            cell,
        )
        for cell, (x, y) in zip(cells, centers, strict=True)
    ]
    angles = [math.pi * (corner / 3 + 1 / 6) for corner in range(6)]
    outline = " ".join(f"{radius * math.cos(a):.1f},{radius * math.sin(a):.1f}" for a in angles)
    height = round(max(y for _, y in centers) + radius, 1)
    return MapLayout(WIDTH, height, outline, hexagons, _layout_labels(hexagons, regions))


def _find_neighbors(cells: Sequence[Cell]) -> list[list[int]]:
    # On a hexagonal grid, twice x and the row index are integers.
    coordinates = [(round(2 * cell.x), round(cell.y * 2 / math.sqrt(3))) for cell in cells]
    index_by_coordinate = {coordinate: index for index, coordinate in enumerate(coordinates)}
    offsets = [(-2, 0), (2, 0), (-1, -1), (1, -1), (-1, 1), (1, 1)]
    return [
        [
            index_by_coordinate[x + dx, y + dy]
            for dx, dy in offsets
            if (x + dx, y + dy) in index_by_coordinate
        ]
        for x, y in coordinates
    ]


def _find_regions(cells: Sequence[Cell], neighbors: list[list[int]]) -> list[list[int]]:
    """Return each cluster's connected components of cells, by descending document count."""
    regions = []
    visited: set[int] = set()
    for start_index, cell in enumerate(cells):
        if start_index in visited or cell.cluster is None or not cell.size:
            continue
        region = [start_index]
        visited.add(start_index)
        for index in region:
            for neighbor in neighbors[index]:
                if neighbor not in visited and cells[neighbor].cluster == cell.cluster:
                    visited.add(neighbor)
                    region.append(neighbor)
        regions.append(region)
    return sorted(regions, key=lambda region: -sum(cells[index].size for index in region))


def _assign_colors(
    cells: Sequence[Cell], regions: list[list[int]], neighbors: list[list[int]]
) -> dict[int | None, int]:
    """Give each cluster the color least used by its neighbors, then the least used overall."""
    colors: dict[int | None, int] = {}
    for region in regions:
        neighbor_color_counts = Counter(
            colors.get(cells[n].cluster) for cell in region for n in neighbors[cell]
        )
        color_counts = Counter(colors.values())
        _, _, best_color = min(
            (neighbor_color_counts[color], color_counts[color], color)
            for color in range(COLOR_COUNT)
        )
        colors.setdefault(cells[region[0]].cluster, best_color)
    return colors


def _layout_labels(hexagons: Sequence[Hexagon], regions: list[list[int]]) -> list[Label]:
    """Label regions by descending size, then add single terms for the cells of large ones."""
    groups = [[hexagons[member] for member in region] for region in regions]
    labels: list[Label] = []
    for members in groups[:MAX_LABELS]:
        weights: Counter[str] = Counter()
        for member in members:
            for rank, term in enumerate(member.cell.terms):
                weights[term] += member.cell.size * 12 // (rank + 1)
        words = [term for term, _ in weights.most_common(2)]
        font_size = round(min(FONT_SIZE * len(members) ** 0.15, 22))
        _add_label(words, font_size, _sort_by_centrality(members), labels)
    large_region_members = [
        member
        for members in groups
        if len(members) >= MIN_CELLS_FOR_EXTRA_LABELS
        for member in members
    ]
    for member in sorted(large_region_members, key=lambda member: -member.cell.size):
        used_words = {word for label in labels for word in label.words}
        words = [term for term in member.cell.terms[:2] if _truncate_word(term) not in used_words]
        if len(labels) < MAX_LABELS:
            _add_label(words[:1], FONT_SIZE - 1, [member], labels)
    return labels


def _sort_by_centrality(members: Sequence[Hexagon]) -> list[Hexagon]:
    return sorted(
        members, key=lambda a: sum(b.cell.size * math.hypot(a.x - b.x, a.y - b.y) for b in members)
    )


def _add_label(
    words: list[str], font_size: int, candidates: Sequence[Hexagon], labels: list[Label]
) -> None:
    """Append a label at the first of `candidates` where it overlaps none of `labels`, if any."""
    for candidate in candidates if words else ():
        label = Label(candidate.x, candidate.y, font_size, [_truncate_word(word) for word in words])
        label = label._replace(
            x=round(min(max(candidate.x, label.width / 2), WIDTH - label.width / 2))
        )
        if not any(label.overlaps(other) for other in labels):
            labels.append(label)
            return


def _truncate_word(word: str) -> str:
    return word if len(word) <= MAX_WORD_LENGTH else word[: MAX_WORD_LENGTH - 1] + "…"


def _estimate_width_em(word: str) -> float:
    full_width_count = sum(unicodedata.east_asian_width(character) in "WF" for character in word)
    return full_width_count + 0.6 * (len(word) - full_width_count)
