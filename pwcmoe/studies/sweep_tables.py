"""What the figures of `sweep` mean, and what they say."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from pwcmoe.channel.cell import CellSettings
from pwcmoe.studies import columns
from pwcmoe.studies.axes import COLUMNS, SIMULATED
from pwcmoe.studies.phrases import changed, count, figure, is_above, listed, value
from pwcmoe.studies.table import Cell, Column, Row, Table


class _Axis(NamedTuple):
    title: str
    column: Column
    noun: str = ""
    """What it counts, if its column has no unit."""
    harder_when_larger: bool = False


_AXES = {
    "tokens": _Axis("How many words must be sent?", columns.MAX_TOKENS, "token"),
    "bytes": _Axis(
        "How many bytes must be sent?",
        Column("Byte limit", "The most that a query may send, with no headers.", digits=None),
        "byte",
    ),
    "snr": _Axis(
        "How strong must the signal be?",
        Column("SNR", "It sets how many bytes a query may send.", " dB", digits=None),
    ),
    "bandwidth": _Axis(
        "How much bandwidth is needed?",
        Column("Bandwidth", "That of one device's channel.", " Hz", digits=None),
    ),
    "distance": _Axis("How far from the station can a device be?", columns.DISTANCE, "", True),
    "devices": _Axis(
        "How many devices can share one station?",
        Column("Number of devices", "How many are in the cell.", digits=None),
        "device",
        True,
    ),
}
_RIVALS = {"edge": "the device alone", "tfidf": "TF-IDF"}


def against(axis: str, rows: list[Row], cell: CellSettings) -> Table:
    defined = {"model": columns.MODEL, "selector": columns.SELECTOR}
    defined |= {COLUMNS[axis]: _AXES[axis].column, **columns.OF_A_CELL}
    # The plot has the first two as lines.
    spare = ["edge_accuracy", "tfidf_accuracy", *["uplink_bytes"] * (axis in SIMULATED)]
    spare += [
        key for key in defined if key.endswith("_percent") and not any(r.get(key) for r in rows)
    ]
    firsts = [next(own) for _, own in groupby(_series(rows), lambda own: own[0]["model"])]
    finding = " ".join(_finding([(axis, own)], len(firsts) > 1) for own in firsts)
    notes = []
    if len(_series(rows)) > len(firsts):
        notes.append(f"That is with the words chosen {_selector(rows[0])}.")
    if axis in SIMULATED:
        notes.append(f"Each answer has a deadline of {cell.deadline_ms:,.0f} ms.")
    if axis == "devices":
        notes.append(f"A device asks once in {cell.query_interval_s:,g} s on average.")
    return Table(_AXES[axis].title, rows, defined, finding, " ".join(notes)).without(*spare)


def summary(tables: Mapping[str, Table]) -> str:
    """Of the first model and selector, and at most two axes."""
    firsts = [(axis, _series(table.rows)[0]) for axis, table in tables.items()][:2]
    return _finding(firsts, "model" in tables[firsts[0][0]].shown)


def limits(tables: Mapping[str, Table]) -> Table:
    rows = list[Row]()
    for axis, table in tables.items():
        for own in _series(table.rows):
            row: Row = {"model": own[0]["model"], "selector": own[0]["selector"]}
            row["axis"] = COLUMNS[axis]
            for rival in _RIVALS:
                if own[0][key := f"gain_over_{rival}"] is not None:
                    level = (each[COLUMNS[axis]] for each in own if not is_above(each[key]))
                    row[f"stops_beating_{rival}"] = next(level, None)
                    row[f"against_{rival}"] = _where(axis, own, rival)
            rows.append(row)
    names: dict[Cell, str] = {COLUMNS[axis]: _name(axis) for axis in tables}
    defined = {
        "model": columns.MODEL,
        "selector": columns.SELECTOR,
        "axis": Column(
            "What changes", "The setting that was swept.", names=names, shown="if_varied"
        ),
    }
    for rival, name in _RIVALS.items():
        defined[f"against_{rival}"] = Column(
            f"Against {name}", f"How the accuracy with the station compares with that of {name}."
        )
        defined[f"stops_beating_{rival}"] = Column(
            "Limit",
            f"The first value at which it is not clearly better than {name}, if there is one.",
            shown="never",
        )
    title, first = "Where does the station stop helping?", rows[0]
    finding = f"Against the device alone, calling the station is {first['against_edge']}."
    note = "That is the first row of the table." * (len(rows) > 1)
    return Table(title, rows, defined, finding, note)


def _series(rows: Sequence[Row]) -> list[list[Row]]:
    return [list(own) for _, own in groupby(rows, lambda row: (row["model"], row["selector"]))]


def _selector(row: Row) -> str:
    return columns.SELECTOR.names.get(row["selector"], f"by {row['selector']}")


def _finding(swept: Sequence[tuple[str, Sequence[Row]]], name_the_model: bool) -> str:
    """From one model's rows along each axis. The last axis gives the verdict."""
    axis, own = swept[-1]
    model = columns.MODEL.names.get(own[0]["model"], f"model {own[0]['model']}")
    return (
        f"{f'With the {model}, the' if name_the_model else 'The'} device alone gets "
        f"{figure(own[0]['edge_accuracy'])}% of the queries right, and calling the station is "
        f"{_where(axis, own, 'edge')}. With the station, accuracy "
        f"{', and '.join(_course(*each) for each in swept)}."
    )


def _at(axis: str, row: Row) -> str:
    about, setting = _AXES[axis], row[COLUMNS[axis]]
    return count(setting, about.noun) if about.noun else about.column.show(setting).text


def _name(axis: str) -> str:
    heading = _AXES[axis].column.heading
    return heading if heading.isupper() else heading.lower()


def _course(axis: str, own: Sequence[Row]) -> str:
    """Follows "accuracy". It gives both ends, and any dip of over a point between them."""
    ends, column = (own[0], own[-1]), _AXES[axis].column
    first, last = (f"{figure(row['accuracy'])}%" for row in ends)
    least, most = (column.show(row[COLUMNS[axis]]).text for row in ends)
    if least == most:
        return f"is {first} when the {_name(axis)} is {least}"
    said = f"{changed(first, last)} as the {_name(axis)} grows from {least} to {most}"
    lowest = min(own, key=lambda row: value(row["accuracy"]))
    if all(value(lowest["accuracy"]) < value(end["accuracy"]) - 1 for end in ends):
        said += f" (with a low of {figure(lowest['accuracy'])}% at {_at(axis, lowest)})"
    return said


def _where(axis: str, own: Sequence[Row], rival: str) -> str:
    """Follows "it is". Too few queries show no gain anywhere, which is no limit of the link."""
    falls = _AXES[axis].harder_when_larger
    rows = own if falls else own[::-1]
    clear = [row for row in rows if is_above(row[f"gain_over_{rival}"])]
    if not clear:
        return f"not clearly better at any {_name(axis)} tried"
    if len(clear) == len(rows):
        return f"clearly better at every {_name(axis)} tried"
    if clear != [*rows[: len(clear)]]:
        return f"clearly better only at {listed(_at(axis, row) for row in clear)}"
    last, first_not = (_at(axis, row) for row in rows[len(clear) - 1 : len(clear) + 1])
    stop = "and stops helping" if rival == "edge" else "but no longer"
    return f"clearly better {'up' if falls else 'down'} to {last}, {stop} at {first_not}"
