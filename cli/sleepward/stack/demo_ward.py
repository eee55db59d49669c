"""Plays simulated beds into a running stack, in real time. `sleepward up --demo` runs this."""

import asyncio
import itertools

import msgspec

from sleepward_ingest.night.recording import open_recording
from sleepward_ingest.simulator import Scenario, write_night
from sleepward_ingest.streaming.publish import Playback, publish
from sleepward_shared.errors import ConflictError
from sleepward_shared.messages import Lane
from sleepward_shared.settings import Settings, load_settings

_BEDS = (
    Scenario(events_per_h=2, loop_gain=0.3),
    Scenario(events_per_h=20, loop_gain=0.5, af_burden=0.3),
    Scenario(events_per_h=45, loop_gain=0.8),
)
_HEAD_START_S = 3 * 3600  # So that there is something to look at.


async def _play_bed(number: int, scenario: Scenario, settings: Settings) -> None:
    path = settings.home / "demo" / f"simulated-bed-{number}.edf"
    path.parent.mkdir(exist_ok=True)
    await asyncio.to_thread(write_night, path, msgspec.structs.replace(scenario, seed=number))
    recording = open_recording([path])
    # A night that is final is skipped, and one that was interrupted goes on.
    for night in itertools.count(1):
        playback = Playback(
            f"{path.stem}-night-{night}", Lane.LIVE, speed=1, head_start_s=_HEAD_START_S, bed=f"demo-{number}"
        )
        try:
            await publish(recording, playback, settings, lambda _: None)
        except ConflictError:
            continue  # Another release of the simulator wrote that night.


async def _play_ward(settings: Settings) -> None:
    await asyncio.gather(*(_play_bed(number, bed, settings) for number, bed in enumerate(_BEDS, start=1)))


if __name__ == "__main__":
    asyncio.run(_play_ward(load_settings()))
