"""What a radio draws from its battery."""

from pwcmoe.channel.profile import LinkProfile

_HOURS_A_YEAR = 8766


def drawn_mj(profile: LinkProfile, sending_s: float, listening_s: float) -> float | None:
    """None where the profile gives no currents."""
    if profile.transmit_ma is None:
        return None
    return profile.supply_v * (profile.transmit_ma * sending_s + profile.receive_ma * listening_s)


def battery_years(profile: LinkProfile, query_mj: float, query_interval_s: float) -> float:
    """Of a device that sleeps whenever its radio is off."""
    mean_ma = profile.sleep_ua / 1000 + query_mj / profile.supply_v / query_interval_s
    return profile.battery_mah / mean_ma / _HOURS_A_YEAR
