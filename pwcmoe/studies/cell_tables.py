"""The tables of `simulate`, and what they find."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pwcmoe.channel.profile import LinkProfile
from pwcmoe.studies import columns
from pwcmoe.studies.phrases import compared, count, figure, value
from pwcmoe.studies.table import Cell, Column, Row, Table

_UNSERVED, _UNSENT = "none was answered", "none was sent"
_SCHEDULER = Column("Scheduler", "The one that this run used.", shown="if_varied")
_SERVICE = {
    "scheduler": _SCHEDULER,
    **columns.OF_A_CELL,
    **{
        f"latency_p{p}_ms": Column(
            "Wait", f"{p}% of the station's answers took no longer, in ms.", shown="never"
        )
        for p in (50, 95, 99)
    },
}
DRAWN = Column(
    "Radio energy",
    "What the radio draws from the battery to send and to listen, on average over all queries.",
    " mJ",
    digits=2,
)
BATTERY = Column(
    "Battery life",
    "For an average device that sleeps between queries. Its computing and the battery's own "
    "ageing are left out.",
    " years",
)
COSTS = {
    "scheduler": _SCHEDULER,
    "sent_percent": Column("On the air", "The share of queries that were sent.", "%"),
    "uplink_bytes": replace(columns.BYTES_SENT, shown="never"),
    "on_air_bytes": Column("On air", "Bytes with headers, over all queries.", shown="never"),
    "sent_uplink_bytes": Column(
        "Bytes of words", "The average size of the words of a query that was sent.", blank=_UNSENT
    ),
    "sent_on_air_bytes": Column(
        "Bytes on the air", "The same with the link's headers and any repeats.", blank=_UNSENT
    ),
    "downlink_bytes": replace(columns.BYTES_BACK, shown="never"),
    "energy_mj": Column("Radiated", "mJ from the antenna, over all queries.", shown="never"),
    "sent_energy_mj": Column(
        "Energy radiated",
        "What leaves the antenna for a query that is sent. The radio draws several times more.",
        " mJ",
        digits=2,
        blank=_UNSENT,
    ),
    "drawn_mj": DRAWN,
    "battery_years": BATTERY,
    "fairness": Column(
        "Fairness",
        "1 if the station answers the same share of each device's queries, and nearer 0 the more "
        "those shares differ (Jain's index).",
        digits=2,
        blank=_UNSERVED,
    ),
}
_LATENCY = {
    "scheduler": _SCHEDULER,
    "percentile": Column("Share of answers", "Of the station's answers, fastest first.", "%"),
    "latency_ms": Column("Longest wait", "From the query to the answer, in that share.", " ms"),
}
FATES: dict[Cell, str] = {
    "whole": "answered, with all its words",
    "cut": "answered, with the words that fitted",
    "cut_by_dwell_time": "answered, but cut short by the dwell time",
    "out_of_reach": "not sent: the signal was too weak",
    "dwell_time": "not sent: the dwell time forbids a rate slow enough to be heard",
    "too_large": "too large for the data rate",
    "device_duty_cycle": "held back by the device's duty cycle",
    "faded": "lost: the signal dipped",
    "collision": "lost in a collision",
    "gateway_sending": "lost: the gateway was sending, and could not hear",
    "gateway_busy": "lost: the gateway was busy with others",
    "gateway_duty_cycle": "heard, but the gateway's duty cycle allowed no answer",
    "late": "no time for an answer before the deadline",
}
_SHARE_OF_CALLS = Column("Share", "Of all the calls that the devices wanted to make.", "%")
_FATES = {
    "fate": Column("What happened", "The first thing that went wrong, if any did.", names=FATES),
    "calls": Column("Calls", "How many. A call is a query for which a device wants the station."),
    "calls_percent": _SHARE_OF_CALLS,
    "accuracy_lost": Column(
        "Accuracy lost",
        "In points over all queries, beside a perfect link. Below 0, the station's help with these "
        "calls would have done harm.",
        digits=2,
    ),
}
_RATES = {
    "data_rate": Column("Data rate", "SF7 is the fastest. Each step is about half as fast."),
    "max_payload_bytes": Column("Largest message", "What the rate allows.", " bytes"),
    "calls_percent": _SHARE_OF_CALLS,
    "answered_percent": Column("Answered", "The share of this rate's calls.", "%"),
    "airtime_ms": Column("Airtime", "The average, for a call that was sent.", " ms", blank=_UNSENT),
    "drawn_mj": Column("Radio energy", "What such a call draws.", " mJ", blank=_UNSENT),
}
_AIR = {
    "frames": Column("Messages", "How many the devices put on the air."),
    "collided_percent": Column("Collided", "The share of those lost in a collision.", "%"),
    "load_percent": Column("Channel load", "Their airtime, as a share of all channels' time.", "%"),
    "throughput_percent": Column("Heard", "The same for those that the gateway heard.", "%"),
    "gateway_sending_percent": Column(
        "Gateway sending", "The share of the time that it answers, and so hears nothing.", "%"
    ),
    "longest_frame_ms": Column("Longest airtime", "Of any device's message.", " ms"),
}


def service_table(rows: list[Row]) -> Table:
    def finding(row: Row) -> str:
        words = f"accuracy is {figure(row['accuracy'])}%, which is "
        words += compared(row["gain_over_edge"], "the device alone")
        tfidf = row["gain_over_tfidf"]
        return words + ("" if tfidf is None else f" and {compared(tfidf, 'TF-IDF')}")

    title = "How accurate are the answers, and who gives them?"
    note = "The last four shares add up to 100%."
    table = Table(title, rows, _SERVICE, _for_each(rows, list(map(finding, rows))), note)
    return table.without("gain_over_edge", "gain_over_tfidf", "tokens")


def costs_table(rows: list[Row], profile: LinkProfile, query_interval_s: float) -> Table:
    def finding(row: Row) -> str:
        if row["sent_on_air_bytes"] is None:
            return "nothing was sent"
        words = f"{figure(row['sent_percent'])}% of the queries went on the air, with "
        words += f"{figure(row['sent_on_air_bytes'])} bytes each on average"
        if "battery_years" in row:
            words += f", and a battery lasts {figure(row['battery_years'])} years"
        return words

    note = battery_note(profile, query_interval_s)
    found = _for_each(rows, list(map(finding, rows)))
    table = Table("What does a query cost?", rows, COSTS, found, note)
    return table.without("sent_energy_mj") if profile.transmit_ma else table


def battery_note(profile: LinkProfile, query_interval_s: float) -> str:
    if profile.transmit_ma is None:
        return ""
    return (
        f"The battery holds {profile.battery_mah:,g} mAh at {profile.supply_v:g} V, and a device "
        f"asks every {query_interval_s:,g} s. It draws {profile.transmit_ma:g} mA to send, "
        f"{profile.receive_ma:g} mA to listen and {profile.sleep_ua:g} µA asleep. The manual's "
        "page on links gives the sources of the built-in values."
    )


def latency_table(rows: list[Row], service: Sequence[Row]) -> Table:
    served = [row for row in service if row["latency_p50_ms"] is not None]
    findings = [
        f"half of the station's answers came within {value(row['latency_p50_ms']):,.0f} ms, and "
        f"95% within {value(row['latency_p95_ms']):,.0f} ms"
        for row in served
    ]
    found = _for_each(served, findings, named=len(service) > 1)
    return Table("How long does an answer take?", rows, _LATENCY, found, printed=False)


def lorawan_tables(result: Mapping[str, Any], profile: LinkProfile) -> dict[str, Table]:
    fates, rates, air = result["fates"], result["rates"], result["air"]
    lost = [row for row in fates if not is_answered(row) and row["calls"]]
    worst = max(lost, key=lambda row: row["calls"], default=None)
    common = max(rates, key=lambda row: row["calls_percent"], default=None)
    return {
        "fates": Table(
            "What became of the calls?",
            fates,
            _FATES,
            f"The commonest failure, at {figure(worst['calls_percent'])}% of the calls, was "
            f"“{FATES[worst['fate']]}”."
            if worst
            else "Every call was answered.",
            "A lost message is not sent again. The device then answers alone.",
        ),
        "rates": Table(
            "Which data rates did the devices use?",
            rates,
            _RATES,
            f"{common['data_rate']} had the most calls, {figure(common['calls_percent'])}%."
            if common
            else "",
            "A device with a weaker signal sends more slowly, so the same words take longer."
            * (len(profile.data_rates) > 1),
        ),
        "air": Table(
            "How crowded was the air?",
            [air] if air else [],
            _AIR,
            f"Collisions lost {figure(air['collided_percent'])}% of the messages, on "
            f"{count(profile.channels, 'channel')}."
            if air
            else "",
        ),
    }


def is_answered(fate: Mapping[str, Any]) -> bool:
    return fate["fate"] in ("whole", "cut", "cut_by_dwell_time")


def cell_summary(service: Sequence[Row], devices: int) -> str:
    best = max(service, key=lambda row: value(row["accuracy"]))
    failed = value(best["deadline_missed_percent"]) + value(best["no_budget_percent"])
    which = f" and the best scheduler, {best['scheduler']}" * (len(service) > 1)
    return (
        f"With {count(devices, 'device')}{which}, {_accuracy(best)}. The station answered "
        f"{figure(best['served_percent'])}% of the queries, and {figure(failed)}% wanted its help "
        "but did not get it."
    )


def lorawan_summary(row: Row, fates: Sequence[Row], devices: int, profile: LinkProfile) -> str:
    def share(*names: str) -> str:
        return figure(sum(value(fate["calls_percent"]) for fate in fates if fate["fate"] in names))

    if not fates:
        return f"No query needed the station, and {_accuracy(row)}."
    limit = (
        f"the dwell time cut {share('cut_by_dwell_time')}% short and stopped {share('dwell_time')}%"
        if profile.lorawan.dwell_s
        else f"the duty cycle stopped {share('device_duty_cycle', 'gateway_duty_cycle')}%"
    )
    answered = share(*(str(fate["fate"]) for fate in fates if is_answered(fate)))
    return (
        f"With {count(devices, 'device')} on one gateway, {answered}% of the calls to the station "
        f"were answered: collisions lost {share('collision')}%, the gateway missed "
        f"{share('gateway_sending')}% while it was sending, and {limit}. The devices answered all "
        f"other queries themselves, and {_accuracy(row)}."
    )


def _accuracy(row: Row) -> str:
    gain = compared(row["gain_over_edge"], "the device alone")
    return f"accuracy is {figure(row['accuracy'])}%, {gain}"


def _for_each(rows: Sequence[Row], findings: Sequence[str], named: bool = False) -> str:
    """A sentence for each scheduler, which names it if there are several."""
    if named or len(rows) > 1:
        findings = [f"under {r['scheduler']}, {f}" for r, f in zip(rows, findings, strict=True)]
    return " ".join(f"{finding[0].upper()}{finding[1:]}." for finding in findings)
