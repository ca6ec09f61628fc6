"""Accuracy against a budget of tokens and against distance, over one bundle or several seeds."""

import random
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from pwcmoe.channel.links import ModelledLink
from pwcmoe.channel.profile import LinkProfile
from pwcmoe.studies import columns
from pwcmoe.studies.answers import Ladder
from pwcmoe.studies.phrases import changed, listed
from pwcmoe.studies.statistics import Score, over_seeds, share
from pwcmoe.studies.table import Cell, Column, Row, Table

Series = Mapping[tuple[str, str], Sequence[Sequence[Ladder]]]
"""For a model and a selector, each seed's answers to every query."""
TOKENS = (*range(11), 12, 14, 16, 20)
_DISTANCES_M = (100, 200, 400, 700, 1000, 1500, 2000, 3000, 5000, 10_000, 20_000, 40_000)
_CLOSE_ENOUGH = 0.01
SEEDS_NOTE = "For the paper's model, a figure is the average of the seeds, with their interval."
_NAMED = {"model": columns.MODEL, "selector": columns.SELECTOR}
_SUBJECTS = {"accuracy": "accuracy", "tokens_needed": "number of tokens needed"}
_NEEDED = Column(
    "Tokens needed",
    "The average that a query sends, under the lowest limit that costs at most 1 point of the "
    "accuracy at that distance.",
)


def accuracy(hits: Sequence[Sequence[bool]]) -> Score:
    """From each seed's hits. With one, the interval is over the queries."""
    return share(hits[0]) if len(hits) == 1 else over_seeds([100 * fmean(own) for own in hits])


def at_most(seeds: Sequence[Sequence[Ladder]], tokens: int | None) -> Score:
    return accuracy([[each.correct[each.rung(tokens=tokens)] for each in own] for own in seeds])


def by_tokens(series: Series) -> Table:
    rows: list[Row] = [
        {"model": model, "selector": selector, "max_tokens": n, "accuracy": at_most(seeds, n)}
        for (model, selector), seeds in series.items()
        for n in TOKENS
    ]
    defined = _NAMED | {"max_tokens": columns.MAX_TOKENS, "accuracy": columns.ACCURACY}
    finding = _course(rows, "accuracy", "max_tokens", defined)
    return Table("How many words must be sent?", rows, defined, finding, SEEDS_NOTE, printed=False)


def by_distance(series: Series, link: LinkProfile) -> tuple[Table, Table]:
    """The accuracy, and the tokens needed for it."""
    queries = len(next(iter(series.values()))[0])
    budgets = {m: [_budget(link, m, query) for query in range(queries)] for m in _DISTANCES_M}
    reached, needed = list[Row](), list[Row]()
    for (model, selector), seeds in series.items():
        for distance_m, sizes in budgets.items():
            named: Row = {"model": model, "selector": selector, "distance_m": distance_m}
            carried = [
                [(each, each.rung(payload_bytes=n)) for each, n in zip(own, sizes, strict=True)]
                for own in seeds
            ]
            hits = [[each.correct[rung] for each, rung in own] for own in carried]
            tokens = fmean(rung for own in carried for _, rung in own)
            reached.append(named | {"accuracy": accuracy(hits), "tokens_sent": tokens})
            needed.append(named | {"tokens_needed": _over(_tokens_needed, carried)})
    how = (
        "Each query meets its own random signal strength, and sends what the link then carries. "
        f"Nothing is lost or sent again. {SEEDS_NOTE}"
    )
    why = "It falls with distance where the link can carry no more."
    defined = _NAMED | {"distance_m": columns.DISTANCE, "accuracy": columns.ACCURACY}
    defined |= {"tokens_sent": columns.TOKENS_SENT, "tokens_needed": _NEEDED}

    def table(title: str, rows: list[Row], y: str, note: str) -> Table:
        return Table(title, rows, defined, _course(rows, y, "distance_m", defined), note, False)

    return (
        table("How far from the station can a device be?", reached, "accuracy", how),
        table("How many words are needed at each distance?", needed, "tokens_needed", why),
    )


def _course(rows: Sequence[Row], y: str, x: str, defined: Mapping[str, Column]) -> str:
    """The ends of each model's first line."""
    said = []
    for model in dict.fromkeys(row["model"] for row in rows):
        own = [r for r in rows if (r["model"], r["selector"]) == (model, rows[0]["selector"])]
        ends = [[defined[key].show(row[key]).text for row in (own[0], own[-1])] for key in (y, x)]
        said.append(f"{changed(*ends[0])} for the {columns.MODEL.show(model).text}")
    return (
        f"As the {defined[x].heading.lower()} goes from {' to '.join(ends[1])}, the "
        f"{_SUBJECTS[y]} {listed(said)}, with words chosen "
        f"{columns.SELECTOR.show(rows[0]['selector']).text}."
    )


def _budget(link: LinkProfile, distance_m: float, query: int) -> int:
    """A query has the same luck at every distance, so that the curves are smooth."""
    return link.budget_bytes(
        ModelledLink(link, lambda _: distance_m, random.Random(query)).snr_db(0)
    )


_Carried = Sequence[tuple[Ladder, int]]


def _tokens_needed(carried: _Carried) -> float:
    def under(limit: int) -> float:
        return fmean(each.correct[min(rung, limit)] for each, rung in carried)

    enough = under(most := max(rung for _, rung in carried)) - _CLOSE_ENOUGH
    limit = next(limit for limit in range(most + 1) if under(limit) >= enough)
    return fmean(min(rung, limit) for _, rung in carried)


def _over(figure: Callable[[_Carried], float], seeds: Sequence[_Carried]) -> Cell:
    values = list(map(figure, seeds))
    return values[0] if len(values) == 1 else over_seeds(values, most=float("inf"))
