"""The report of `capacity`."""

from dataclasses import replace
from typing import Any

from pwcmoe.channel.cell import MAX_DEVICES
from pwcmoe.channel.profile import LinkProfile
from pwcmoe.studies import columns
from pwcmoe.studies.cell_tables import BATTERY, DRAWN, FATES, battery_note
from pwcmoe.studies.phrases import compared, count, figure, listed, value
from pwcmoe.studies.plots import Plot
from pwcmoe.studies.report import Report
from pwcmoe.studies.table import Cell, Column, Row, Table

FEWEST_DEVICES = 10
_WAYS: dict[Cell, str] = {"text": "plain text", **columns.SENDING}
_WAY = Column(
    "Sends",
    f"“Plain text” is each query as typed, personal data too. {columns.SEND.meaning}",
    names=_WAYS,
)
_DEVICES = Column(
    "Devices",
    "The most that one gateway serves, to two digits.",
    names={0: f"under {FEWEST_DEVICES}", MAX_DEVICES: f"{MAX_DEVICES:,} or more"},
)
_ANSWERED = Column(
    "Calls answered", "Of the queries for which a device wants the station, those it answers.", "%"
)
_SERVED = {
    "way": _WAY,
    "devices": _DEVICES,
    "times_text": Column("Beside plain text", "How many times as many devices.", " times"),
    "answered_percent": replace(_ANSWERED, shown="never"),
    "accuracy": columns.ACCURACY,
    "gain_over_text": Column("Gain", "Accuracy less that of plain text, in points.", shown="never"),
    "edge_accuracy": replace(columns.OF_A_CELL["edge_accuracy"], shown="never"),
    "calls_percent": columns.CALLS,
    "limit": Column(
        "Commonest failure", "Of a call, in a cell of that size.", names=FATES, blank="none failed"
    ),
    "drawn_mj": DRAWN,
    "battery_years": BATTERY,
}
_LOAD = {
    "way": _WAY,
    "devices": Column("Devices", "How many share the gateway."),
    "answered_percent": _ANSWERED,
    "accuracy": columns.ACCURACY,
}
_PLAIN_TEXT = (
    "Plain text is sent uncompressed and with no header, in several messages if it does not fit "
    "one. The station runs the whole model on it, and sends back only the label. In every row a "
    "lost message is not sent again, and the device then answers alone."
)


def capacity_report(
    served: list[Row], load: list[Row], settings: dict[str, Any], profile: LinkProfile
) -> Report:
    wanted, interval_s = settings["answered_percent"], settings["query_interval_s"]
    text, best = served[0], served[-1]
    each = listed(f"{_devices(row)} that send {_WAYS[row['way']]}" for row in served)
    summary = f"With {wanted:g}% of the calls to the station answered, one gateway serves {each}."
    if text["devices"] and best["devices"]:
        summary += (
            f" The last is {figure(best['times_text'])} times the first, and its accuracy of "
            f"{figure(best['accuracy'])}% is {compared(best['gain_over_text'], 'plain text')}."
        )
    about = (
        f"Devices roam a LoRaWAN cell of radius {profile.cell_radius_m:,.0f} m on the "
        f"{settings['link_name']} link. Each asks one of {count(settings['queries'], 'query')} "
        f"from {settings['data']} every {interval_s:,g} s on average, with a deadline of "
        f"{settings['deadline_ms'] / 1000:,g} s."
    )
    too_few = (
        f" Where it serves under {FEWEST_DEVICES}, the other figures are for {FEWEST_DEVICES}."
    )
    tables = {
        "capacity": Table(
            "How many devices does one gateway serve?",
            served,
            _SERVED,
            f"Plain text calls the station for {value(text['calls_percent']):.0f}% of the queries, "
            f"and sending {_WAYS[best['way']]} for {value(best['calls_percent']):.0f}%. With no "
            f"station, a device's accuracy is {figure(best['edge_accuracy'])}%.",
            f"{_PLAIN_TEXT}{too_few * any(not row['devices'] for row in served)} "
            + battery_note(profile, interval_s),
        ),
        "load": Table(
            "How many calls are answered as the cell fills?",
            load,
            _LOAD,
            f"A gateway is full where a line falls below {wanted:g}%.",
            printed=False,
        ),
    }
    levels = {f"the goal, {wanted:g}%": wanted}
    plot = Plot(
        table="load", x="devices", y="answered_percent", lines=["way"], log_x=True, levels=levels
    )
    return Report("Capacity of a gateway", settings, tables, [plot], summary, about)


def _devices(row: Row) -> str:
    return f"{_DEVICES.show(row['devices']).text} devices"
