"""What a simulated night should hold."""

import msgspec

from sleepward_shared.errors import SleepwardError
from sleepward_shared.signals import Role

ROUTINE_ROLES = (
    Role.NASAL_PRESSURE,
    Role.THERMAL_FLOW,
    Role.THORAX,
    Role.ABDOMEN,
    Role.CAPNOGRAM,
    Role.SPO2,
    Role.PULSE,
    Role.ECG,
)
OPTIONAL_ROLES = (Role.AIRFLOW, Role.END_TIDAL_CO2, Role.END_TIDAL_O2)

_MAX_LOOP_GAIN = 3
_LIMITS = {
    "duration_s": (1, 100 * 3600),
    "seed": (0, 2**63),
    "events_per_h": (0, 100),
    "loop_gain": (0, _MAX_LOOP_GAIN),
    "af_burden": (0, 1),
    "apnoea_share": (0, 1),
    "central_share": (0, 1),
    "arousal_share": (0, 1),
    "hypoxic_share": (0, 0.5),
    "breaths_per_min": (8, 40),
    "circulation_delay_s": (3, 40),
    "drive_noise": (0, 0.3),
    "drive_noise_memory": (0, 0.95),
    "co2_noise_mmhg": (0, 3),
    "capnograph_delay_s": (0, 10),
    "dropouts_per_h": (0, 6),
}


class Scenario(msgspec.Struct, frozen=True):
    duration_s: int = 28800
    seed: int = 0
    events_per_h: float = 22  # Imposed on the airway. An unstable loop adds central events of its own.
    loop_gain: float = 0.6  # The magnitude at one cycle a minute.
    af_burden: float = 0
    loop_gain_steps: tuple[tuple[float, float], ...] = ()  # Each a time in seconds and the loop gain from then on.
    apnoea_share: float = 0.5  # Of the imposed events; the rest are hypopnoeas.
    central_share: float = 0.15  # Of the imposed apnoeas: half of these are central, half mixed.
    arousal_share: float = 0.8  # Of the imposed events.
    hypoxic_share: float = 0.1  # The oxygen loop's part of the loop gain.
    breaths_per_min: float = 15
    circulation_delay_s: float = 7  # From the lung to the carotid body.
    drive_noise: float = 0.08  # Standard deviation from breath to breath, as a fraction of resting ventilation.
    drive_noise_memory: float = 0.2  # Its correlation between neighbouring breaths.
    co2_noise_mmhg: float = 0.2  # The error of each end-tidal reading.
    capnograph_delay_s: float = 2
    dropouts_per_h: float = 0  # Times that the cannula slips, which loses nasal pressure and the gases.
    scored_arousals: bool = True
    scored_stages: bool = False
    roles: tuple[Role, ...] = ROUTINE_ROLES

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            if not low <= getattr(self, name) <= high:
                raise SleepwardError(f"{name} must be from {low} to {high}, not {getattr(self, name)}.")
        if not all(0 <= at_s < self.duration_s and 0 <= gain <= _MAX_LOOP_GAIN for at_s, gain in self.loop_gain_steps):
            raise SleepwardError(f"A loop gain step must lie inside the night, with a gain from 0 to {_MAX_LOOP_GAIN}.")
        if not self.roles or not set(self.roles) <= {*ROUTINE_ROLES, *OPTIONAL_ROLES}:
            raise SleepwardError(f"The simulator's channels are {', '.join(ROUTINE_ROLES + OPTIONAL_ROLES)}.")

    @property
    def breath_s(self) -> float:
        return 60 / self.breaths_per_min

    def loop_gain_at(self, time_s: float) -> float:
        return max((step for step in self.loop_gain_steps if step[0] <= time_s), default=(0, self.loop_gain))[1]
