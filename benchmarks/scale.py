"""Whether `analyze` holds its memory on a 2 GB file, and stays linear in a night's length. All input is simulated.

python benchmarks/scale.py
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import edfio
import numpy as np
from night import measure

from sleepward_ingest.simulator import Scenario, write_night

EEG_CHANNELS = 34
EEG_HZ = 1024
RUNS = 3


def repeat_records(hour: Path, path: Path, hours: int) -> None:
    content = hour.read_bytes()
    header_bytes, records = int(content[184:192]), int(content[236:244])
    with path.open("wb") as file:
        file.write(content[:236] + b"%-8d" % (records * hours) + content[244:header_bytes])
        for _ in range(hours):
            file.write(content[header_bytes:])


def write_hours(folder: Path) -> tuple[Path, Path]:
    """An hour with a routine montage, and the same with many fast EEG channels beside it."""
    write_night(folder / "hour.edf", Scenario(duration_s=3600))
    signals = edfio.read_edf(folder / "hour.edf").signals
    noise = np.random.default_rng(0).normal(size=3600 * EEG_HZ)
    eeg = [edfio.EdfSignal(noise, EEG_HZ, label=f"EEG {number}") for number in range(EEG_CHANNELS)]
    edfio.Edf(signals).write(folder / "routine.edf")
    edfio.Edf([*eeg, *signals]).write(folder / "full.edf")
    return folder / "routine.edf", folder / "full.edf"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # In a child, since a command's peak memory starts from that of the process that forked it.
        with ProcessPoolExecutor(1) as pool:
            routine, full = pool.submit(write_hours, folder).result()
            cpu_s = {}
            for label, hour, hours in [("8 h", routine, 8), ("80 h", routine, 80), ("8 h with EEG", full, 8)]:
                path = folder / "night.edf"
                pool.submit(repeat_records, hour, path, hours).result()
                runs = [measure(folder, "analyze", str(path), "--out", name) for _ in range(RUNS)]
                _, cpu_s[label], peak_mb = np.median(runs, axis=0)
                print(
                    f"{label}, {path.stat().st_size / 1e6:.0f} MB: {cpu_s[label]:.1f} CPU s, {peak_mb:.0f} MB at peak"
                )
        print(f"80 h cost {cpu_s['80 h'] / cpu_s['8 h']:.1f} times 8 h (medians of {RUNS})")


if __name__ == "__main__":
    main()
