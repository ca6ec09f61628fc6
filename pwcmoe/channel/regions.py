"""LoRaWAN's regional parameters (RP002-1.0.4, with no repeater), and LoRa's time on the air."""

import math
from dataclasses import dataclass

LORAWAN_HEADER_BYTES = 13
"""Around an application's payload: MHDR 1, FHDR 7 with no options, FPort 1 and MIC 4."""
UPLINK_HZ = 125_000
RX1_DELAY_S, RX2_DELAY_S = 1.0, 2.0
PREAMBLE_SYMBOLS = 8
_SLOW_SYMBOL_S = 0.016


@dataclass(frozen=True, slots=True)
class DataRate:
    spreading_factor: int
    max_payload_bytes: int
    """All that the application may send in one frame, its own header included."""
    bandwidth_hz: int = UPLINK_HZ

    @property
    def symbol_s(self) -> float:
        return (1 << self.spreading_factor) / self.bandwidth_hz

    @property
    def least_snr_db(self) -> float:
        """In the rate's own bandwidth: -7.5 at SF7, and 2.5 less for each step."""
        return 10 - 2.5 * self.spreading_factor

    def airtime_s(self, frame_bytes: int, *, downlink: bool = False) -> float:
        """Semtech's formula, with an explicit header and a coding rate of 4/5.

        A downlink has no CRC, and a slow symbol carries two bits fewer.
        """
        bits = 8 * frame_bytes - 4 * self.spreading_factor + 28 + (0 if downlink else 16)
        bits_a_symbol = self.spreading_factor - 2 * (self.symbol_s > _SLOW_SYMBOL_S)
        payload_symbols = 8 + 5 * max(math.ceil(bits / (4 * bits_a_symbol)), 0)
        return (PREAMBLE_SYMBOLS + 4.25 + payload_symbols) * self.symbol_s


@dataclass(frozen=True, slots=True)
class Channel:
    frequency_khz: int
    band: str = ""
    duty_cycle: float = 1.0
    """The share of the time for which one transmitter may use all of the band's channels."""


@dataclass(frozen=True, slots=True)
class Window:
    """When and how a device listens after an uplink."""

    delay_s: float
    channel: Channel
    rate: DataRate
    gain_db: float = 0.0
    """How much more power the gateway may use than in the first window."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Region:
    rates: tuple[DataRate, ...]
    """The uplink's 125 kHz rates, from DR0, the slowest."""
    channels: tuple[Channel, ...]
    rx1_rates: dict[int, DataRate]
    """By the uplink's spreading factor."""
    rx1_channels: dict[Channel, Channel]
    rx2: Window
    max_power_dbm: float
    dwell_s: float | None = None
    """The longest uplink, which is what sets the slowest rate and the payload limits."""

    def windows(self, channel: Channel, rate: DataRate) -> tuple[Window, Window]:
        rx1_rate = self.rx1_rates[rate.spreading_factor]
        return Window(RX1_DELAY_S, self.rx1_channels[channel], rx1_rate), self.rx2


_EU_RATES = tuple(map(DataRate, range(12, 6, -1), (51, 51, 51, 115, 242, 242)))
# The three channels that every network has, and the five that most add. Bands are EN 300 220-2's.
_EU_CHANNELS = (
    *(Channel(868_100 + 200 * n, "M", 0.01) for n in range(3)),
    *(Channel(867_100 + 200 * n, "L", 0.01) for n in range(5)),
)
_US_CHANNELS = tuple(Channel(902_300 + 200 * n) for n in range(64))

REGIONS = {
    "eu868": Region(
        rates=_EU_RATES,
        channels=_EU_CHANNELS,
        rx1_rates={rate.spreading_factor: rate for rate in _EU_RATES},
        rx1_channels={channel: channel for channel in _EU_CHANNELS},
        rx2=Window(RX2_DELAY_S, Channel(869_525, "P", 0.1), _EU_RATES[0], gain_db=13),
        max_power_dbm=16,
    ),
    "us915": Region(
        rates=tuple(map(DataRate, range(10, 6, -1), (11, 53, 125, 242))),
        channels=_US_CHANNELS,
        rx1_rates={factor: DataRate(factor, 242, 500_000) for factor in range(7, 11)},
        rx1_channels={up: Channel(923_300 + 600 * (n % 8)) for n, up in enumerate(_US_CHANNELS)},
        rx2=Window(RX2_DELAY_S, Channel(923_300), DataRate(12, 53, 500_000)),
        max_power_dbm=30,
        dwell_s=0.4,
    ),
}
LEAST_SNR_DB = _EU_RATES[0].least_snr_db
"""What LoRa's slowest rate needs, where no dwell time forbids it."""
