"""A link's constants, and the budget that they give at an SNR."""

import math
from bisect import bisect_left, bisect_right
from functools import cached_property, partial
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from pwcmoe.channel.path_loss import SCENARIOS, Scenario, Site
from pwcmoe.channel.regions import (
    LORAWAN_HEADER_BYTES,
    REGIONS,
    RX1_DELAY_S,
    UPLINK_HZ,
    DataRate,
    Region,
)
from pwcmoe.errors import PwcmoeError
from pwcmoe.progress import log
from pwcmoe.settings import Settings, read_toml

_CQI_1 = (
    *(0.1523, 0.2344, 0.3770, 0.6016, 0.8770, 1.1758, 1.4766, 1.9141),
    *(2.4063, 2.7305, 3.3223, 3.9023, 4.5234, 5.1152, 5.5547),
)
_TABLES = {"cqi1": _CQI_1, "cqi3": (0.0586, 0.0977, *_CQI_1[:13])}
# The standard maps no SNR to a CQI. This is ns-3's gap to capacity at a bit error rate of 5e-5.
_GAP = -math.log(5 * 5e-5) / 1.5
_MAX_SNR_DB = 200.0


def spectral_efficiency(snr_db: float, rate: str, max_repetitions: int = 1) -> float:
    snr = math.pow(10, min(snr_db, _MAX_SNR_DB) / 10)
    if rate == "shannon":
        return math.log1p(snr) / math.log(2)
    table, repetitions = _TABLES[rate], 1
    # Below the table, each doubling of repetitions doubles the combined SNR and halves the rate.
    while repetitions <= max_repetitions:
        if entry := bisect_right(table, math.log2(1 + repetitions * snr / _GAP)):
            return table[entry - 1] / repetitions
        repetitions *= 2
    return 0.0


_THERMAL_NOISE_DBM_HZ = -174.0
# The compact frame of an answer with six scores, for which a budget leaves time.
_ANSWER_BYTES = 15
_SCHEDULED_KEYS = (
    "rate",
    "max_repetitions",
    "max_rate_bps",
    "window_ms",
    "max_frame_bytes",
    "retry_ms",
)
_LORAWAN_KEYS = ("max_data_rate", "capture")
_BATTERY_KEYS = ("transmit_ma", "receive_ma", "sleep_ua", "supply_v", "battery_mah")


class LinkProfile(Settings):
    """The defaults are the `paper` profile. docs/channel.md describes each key."""

    version: Annotated[int, Field(ge=1, le=1)] = 1
    model: Literal["paper", "uma", "umi", "rma", "inh"] = "paper"
    carrier_ghz: Annotated[float, Field(ge=0.1, le=100)] = 2.4
    station_height_m: Annotated[float, Field(gt=1)] = 25
    device_height_m: Annotated[float, Field(gt=1, lt=13)] = 1.5
    line_of_sight: bool | None = None
    distance_m: PositiveFloat = 2000
    cell_radius_m: PositiveFloat = 4000
    shadowing: bool = True
    fading: Literal["none", "rayleigh", "rician"] = "rayleigh"
    rician_k_db: Annotated[float, Field(ge=-50, le=50)] = 9
    speed_m_s: NonNegativeFloat = 1.4

    bandwidth_hz: Annotated[float, Field(gt=0, le=1e11)] = 10e6
    channels: PositiveInt = 1
    power_dbm: Annotated[float, Field(ge=-100, le=100)] = 23
    antenna_gain_db: float = 0
    penetration_loss_db: NonNegativeFloat = 0
    noise_figure_db: NonNegativeFloat = 0
    interference_margin_db: NonNegativeFloat = 0
    downlink_gain_db: float = 20
    rate: Literal["shannon", "cqi1", "cqi3"] = "shannon"
    max_repetitions: Annotated[int, Field(ge=1, le=2048)] = 1
    max_rate_bps: PositiveFloat | None = None

    window_ms: PositiveFloat = 100
    margin_db: NonNegativeFloat = 3
    framing_bytes: NonNegativeInt = 41
    max_frame_bytes: PositiveInt | None = None
    setup_ms: NonNegativeFloat = 0
    report_interval_ms: Annotated[float, Field(ge=0.1)] = 10
    retry_ms: Annotated[float, Field(ge=1)] = 10
    deadline_ms: Annotated[float, Field(gt=0, le=3_600_000)] = 2000

    region: Literal["eu868", "us915"] | None = None
    max_data_rate: NonNegativeInt | None = None
    capture: bool = True

    transmit_ma: PositiveFloat | None = None
    receive_ma: NonNegativeFloat = 4.6
    sleep_ua: PositiveFloat = 16
    supply_v: PositiveFloat = 3.3
    battery_mah: PositiveFloat = 2400

    @classmethod
    def load(cls, name: str | Path) -> Self:
        """A named profile, or a TOML file whose `base` may name one."""
        named = named_profiles()
        if str(name) in named:
            return cls.parse(named[str(name)], str(name))
        if not Path(name).exists():
            raise PwcmoeError(f"'{name}' is neither a file nor a link profile ({', '.join(named)})")
        values = read_toml(name)
        if str(base := values.pop("base", "paper")) not in named:
            raise PwcmoeError(f"{name}: base must be one of {', '.join(named)}")
        if base == "lora":
            log.warning(
                "%s: in a file, base = 'lora' stays a scheduled link of 980 bit/s. For LoRaWAN, "
                "write 'lorawan-us915' or 'lorawan-eu868'",
                name,
            )
            return cls.parse(_read("lora-base.toml") | values, str(name))
        return cls.parse(named[base] | values, str(name))

    def replace(self, **changes: Any) -> Self:
        return self.parse(self.model_dump() | changes, "link")

    @cached_property
    def site(self) -> Site:
        return Site(self.carrier_ghz, self.station_height_m, self.device_height_m)

    @property
    def scenario(self) -> Scenario:
        return SCENARIOS[self.model]

    @property
    def max_distance_m(self) -> float:
        return self.scenario.max_m[not self.line_of_sight]

    @cached_property
    def snr_at_no_loss_db(self) -> float:
        noise_dbm = _THERMAL_NOISE_DBM_HZ + 10 * math.log10(self.bandwidth_hz)
        losses_db = self.penetration_loss_db + self.noise_figure_db + self.interference_margin_db
        return self.power_dbm + self.antenna_gain_db - losses_db - noise_dbm

    def median_snr_db(self) -> float:
        """At `distance_m`, in the likelier state of sight, with no shadowing or fading."""
        in_sight = self.line_of_sight
        if in_sight is None:
            in_sight = self.scenario.line_of_sight(self.distance_m) > 0.5
        return self.snr_at_no_loss_db - self.scenario.loss_db(self.site, self.distance_m, in_sight)

    def rate_bps(self, snr_db: float) -> float:
        rate = self.bandwidth_hz * spectral_efficiency(snr_db, self.rate, self.max_repetitions)
        return min(rate, self.max_rate_bps or math.inf)

    @property
    def lorawan(self) -> Region:
        if self.region is None:
            raise PwcmoeError("this needs a LoRaWAN link, such as lorawan-eu868 or lorawan-us915")
        return REGIONS[self.region]

    @property
    def data_rates(self) -> tuple[DataRate, ...]:
        """Those that a LoRaWAN device may use, slowest first."""
        rates = self.lorawan.rates if self.region else ()
        return rates if self.max_data_rate is None else rates[: self.max_data_rate + 1]

    def data_rate(self, snr_db: float) -> DataRate | None:
        """The fastest that leaves the margin, or else the slowest if the gateway can hear it."""
        heard = [rate for rate in self.data_rates if snr_db >= rate.least_snr_db]
        safe = [rate for rate in heard if snr_db - self.margin_db >= rate.least_snr_db]
        return safe[-1] if safe else heard[0] if heard else None

    def room_bytes(self, rate: DataRate) -> int:
        """What one frame leaves for words, after the request's own header."""
        return rate.max_payload_bytes + LORAWAN_HEADER_BYTES - self.framing_bytes

    def round_trip_s(self, rate: DataRate, payload_bytes: int) -> float:
        """From the start of an uplink to the end of its answer in the first receive window."""
        back = self.lorawan.rx1_rates[rate.spreading_factor]
        answer_s = back.airtime_s(_ANSWER_BYTES + LORAWAN_HEADER_BYTES, downlink=True)
        return rate.airtime_s(payload_bytes + self.framing_bytes) + RX1_DELAY_S + answer_s

    @property
    def unused_keys(self) -> tuple[str, ...]:
        access = _SCHEDULED_KEYS if self.region else ("region", *_LORAWAN_KEYS)
        return (*access, *(() if self.transmit_ma else _BATTERY_KEYS))

    def budget_bytes(self, snr_db: float, deadline_ms: float = math.inf) -> int:
        """The payload that fits in one window, after the margin and the framing. On LoRaWAN it is
        what fits in one frame, and leaves time for the answer."""
        if self.region:
            if (rate := self.data_rate(snr_db)) is None:
                return 0
            sizes, left_s = (
                range(1, self.room_bytes(rate) + 1),
                (deadline_ms - self.setup_ms) / 1000,
            )
            return bisect_right(sizes, left_s, key=partial(self.round_trip_s, rate))
        window_ms = min(self.window_ms, deadline_ms - self.setup_ms)
        frame = int(self.rate_bps(snr_db - self.margin_db) * window_ms / 8000)
        return max(min(frame, self.max_frame_bytes or frame) - self.framing_bytes, 0)

    def where_it_carries(self, payload_bytes: int) -> Self:
        """The profile at the farthest whole metre where the median budget is this large."""

        def too_far(distance_m: int) -> bool:
            there = self.replace(distance_m=distance_m)
            return there.budget_bytes(there.median_snr_db()) < payload_bytes

        distances_m = range(math.ceil(self.scenario.min_m), int(self.max_distance_m) + 1)
        beyond = bisect_left(distances_m, True, key=too_far)
        return self.replace(distance_m=distances_m[max(beyond - 1, 0)])

    @model_validator(mode="after")
    def _distances_are_in_range(self) -> Self:
        for key in ("distance_m", "cell_radius_m"):
            if not self.scenario.min_m <= (value := getattr(self, key)) <= self.max_distance_m:
                raise ValueError(
                    f"{key} = {value:g} is outside the {self.model} model's range, "
                    f"{self.scenario.min_m:g} to {self.max_distance_m:g} m"
                )
        return self

    @model_validator(mode="after")
    def _every_key_is_used(self) -> Self:
        for key in self.unused_keys:
            if getattr(self, key) == type(self).model_fields[key].default:
                continue
            if key in _BATTERY_KEYS:
                raise ValueError(f"{key} needs transmit_ma too")
            raise ValueError(f"{key} applies only {'without' if self.region else 'with'} a region")
        return self

    @model_validator(mode="after")
    def _the_region_allows_it(self) -> Self:
        if self.region is None:
            return self
        region = self.lorawan
        most_framing = LORAWAN_HEADER_BYTES + region.rates[0].max_payload_bytes - 1
        limits = {
            "bandwidth_hz": (UPLINK_HZ, UPLINK_HZ),
            "channels": (1, len(region.channels)),
            "power_dbm": (-100, region.max_power_dbm),
            "max_data_rate": (0, len(region.rates) - 1),
            "framing_bytes": (LORAWAN_HEADER_BYTES, most_framing),
        }
        for key, (least, most) in limits.items():
            if (value := getattr(self, key)) is not None and not least <= value <= most:
                allowed = f"only {most:g}" if least == most else f"{least:g} to {most:g}"
                raise ValueError(f"{key} = {value:g}, but LoRaWAN's {self.region} takes {allowed}")
        return self

    @model_validator(mode="before")
    @classmethod
    def _default_distances_follow_the_model(cls, values: dict[str, Any]) -> dict[str, Any]:
        if (model := str(values.get("model"))) in SCENARIOS and model != "paper":
            reach_m = SCENARIOS[model].max_m[1]
            return {"distance_m": reach_m / 10, "cell_radius_m": reach_m / 5} | values
        return values


def link_name(profile: LinkProfile) -> str:
    """The built-in profile that this is at some distance, if it is one."""

    def constants(link: LinkProfile) -> dict[str, Any]:
        return link.model_dump(exclude={"distance_m"})

    known = (n for n in named_profiles() if constants(LinkProfile.load(n)) == constants(profile))
    return next(known, "custom")


def named_profiles() -> dict[str, dict[str, Any]]:
    """One may build on an earlier one."""
    named: dict[str, dict[str, Any]] = {}
    for name, values in _read("profiles.toml").items():
        named[name] = named.get(values.pop("base", ""), {}) | values
    return named


def _read(name: str) -> dict[str, Any]:
    return read_toml(str(files(__package__) / name))
