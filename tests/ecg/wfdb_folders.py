"""Small folders of simulated records, laid out as PhysioNet's are."""

import numpy as np
import wfdb

from tests.ecg import hearts


def write_record(folder, name, ecg, rate_hz=hearts.RATE_HZ):
    folder.mkdir(exist_ok=True)
    wfdb.wrsamp(name, rate_hz, ["mV"], ["ECG"], ecg[:, None].astype(float), fmt=["16"], write_dir=str(folder))


def labelled(folder):
    """As CinC 2017: short records and a REFERENCE.csv."""
    write_record(folder, "a", hearts.trace(30, hearts.sinus_beats(30, 70)))
    write_record(folder, "b", hearts.trace(61, af_s=hearts.af_beats(61)))
    write_record(folder, "c", hearts.trace(20, np.cumsum(np.tile([0.85, 0.85, 0.5, 1.2], 6))))
    write_record(folder, "d", np.random.default_rng(0).normal(size=9 * hearts.RATE_HZ))
    (folder / "REFERENCE.csv").write_text("a,N\nb,A\nc,O\nd,~\n")
    return folder


def annotated(folder):
    """As MIT-BIH: one longer record, with its beats and rhythms in an .atr file."""
    write_record(folder, "100", hearts.paroxysm())
    beats_s = [*hearts.sinus_beats(100), *hearts.af_beats(120, 100), *hearts.sinus_beats(80, start_s=220)]
    marks = sorted([*((t, "N", "") for t in beats_s), (0, "+", "(N"), (100, "+", "(AFIB"), (220, "+", "(N")])
    times_s, symbols, notes = map(list, zip(*marks, strict=True))
    samples = np.round(np.array(times_s) * hearts.RATE_HZ).astype(int)
    wfdb.wrann("100", "atr", samples, symbols, aux_note=notes, write_dir=str(folder))
    return folder
