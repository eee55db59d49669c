import datetime as dt

import numpy as np
import pytest

from sleepward.embedded import analyze
from sleepward_ingest.readers import read_source
from sleepward_shared.errors import SleepwardError
from tests.oximetry.traces import night
from tests.support.edf import signal, write_edf

START = dt.datetime(2020, 1, 10, 23, 59, 50)
SPO2 = [96, 95, 94, 93, 92, 93, 94, 95, 96, 97]


def read(tmp_path, text, step_s=None):
    (tmp_path / "export.csv").write_text(text, encoding="utf-8")
    return read_source(tmp_path / "export.csv", step_s)


def samples(source):
    return source.tracks[0].read(0, source.tracks[0].sample_count)


def export(header, row, start=START):
    times = [start + dt.timedelta(seconds=2 * index) for index in range(len(SPO2))]
    rows = [
        row.format(t=t, spo2=s, s=2 * i, unix=1578700790 + 2 * i)
        for i, (t, s) in enumerate(zip(times, SPO2, strict=True))
    ]
    return "\n".join([header, *rows])


@pytest.mark.parametrize(
    ("header", "row", "started_at"),
    [
        ("Time,Oxygen Level,Pulse Rate,Motion,O2 Reminder", "{t:%H:%M:%S %b %d %Y},{spo2},66,0,0", START),
        ("Time,SpO2(%),Pulse Rate(bpm),SpO2 Reminder,", '"{t:%I:%M:%S%p %b %d, %Y}",{spo2},66,0,', START),
        ("DATE,TIME,SPO2,PULSE", "{t:%Y-%m-%d, %H:%M:%S}, {spo2}, 66", START),
        ("\ufeffDate,Time,SpO2(%),PR(bpm)", "{t:%m/%d/%Y,%I:%M:%S %p},{spo2},66", START),
        ("Night of A. N.\n\nDate;Time;SpO₂ (%);PR (bpm)", "{t:%d.%m.%Y;%H:%M:%S};{spo2},0;66", START),
        ("Index,Timestamp,Date,Time,O2 Saturation,Beats / min", "1,{unix},{t:%m/%d/%y,%I:%M:%S %p},{spo2},66", START),
        ("timestamp,spo2,hr", "{t:%Y-%m-%dT%H:%M:%S}.000+01:00,{spo2},66", START),
        ("time\tspo2\tpulse", "{t:%H:%M:%S}\t{spo2}%\t66 /min", None),
        ("seconds,spo2,pulse", "{s},{spo2},66", None),
        ("time_ms,spo2,pulse", "{s}000,{spo2},66", None),
    ],
)
def test_every_layout_reads_the_same_across_midnight(tmp_path, header, row, started_at):
    source = read(tmp_path, export(header, row))
    assert [(track.label, track.rate_hz) for track in source.tracks] == [("SpO2", 0.5), ("Pulse", 0.5)]
    assert (samples(source).tolist(), source.started_at) == (SPO2, started_at)
    assert set(source.tracks[1].read(0, 10)) == {66}


def test_a_date_that_reads_both_ways_gives_no_start(tmp_path):
    source = read(tmp_path, export("Date,Time,SpO2", "{t:%m/%d/%Y,%H:%M:%S},{spo2}", START.replace(hour=22)))
    assert (samples(source).tolist(), source.started_at) == (SPO2, None)


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ("0 1 1 3 4 5", [90, 92, 92, 93, 94, 95]),
        ("0 1 2 9 10 11", [90, 91, 92, *[np.nan] * 6, 93, 94, 95]),
        ("5 4 3 2 1 0", [95, 94, 93, 92, 91, 90]),
        ("01:59:57 01:59:58 01:59:59 01:00:00 01:00:01 01:00:02", [90, 91, 92, 93, 94, 95]),
        ("01:59:57 01:59:58 01:59:59 03:00:00 03:00:01 03:00:02", [90, 91, 92, 93, 94, 95]),
        ("3597 3598 3599 7200 7201 7202", [90, 91, 92, *[np.nan] * 3600, 93, 94, 95]),
    ],
    ids=["repeated stamp", "pause", "newest first", "clocks go back", "clocks go forward", "an hour's pause"],
)
def test_rows_are_placed_by_their_time(tmp_path, times, expected):
    rows = [f"{time},{90 + index}" for index, time in enumerate(times.split())]
    np.testing.assert_array_equal(samples(read(tmp_path, "\n".join(["time,spo2", *rows, "Mean,93"]))), expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Sats,Rate\n96,60\n95,60", "--step"),
        ("Time,SpO2\n23:40,96\n23:40,95", "--step"),
        ("time,pulse\n0,60\n1,60", "table with an SpO2"),
        ("a,b\n1,2", "table with an SpO2"),
        ("time,spo2\n0,96", "only one moment"),
        ("time,spo2\n0,96\n1,96\n2,96\n1,96\n2,96", "backwards at row 5"),
        ("time,spo2\n0,96\nlate,96\n2,96", "time in row 3"),
        ("date,time,spo2\nsoon,23:00:00,96\nsoon,23:00:01,96", "date in row 2"),
        ("time,spo2\n0,96\n1,96\n2,96\n9999999999,96", "the limit is"),
        ("time,spo2\n43840.98611,96\n43840.98612,96", "apart"),
    ],
)
def test_an_export_that_cannot_be_placed_in_time_is_refused(tmp_path, text, cause):
    with pytest.raises(SleepwardError, match=cause):
        read(tmp_path, text)


def test_a_night_gets_the_same_section_as_csv_and_as_edf(tmp_path):
    spo2 = night(2.2, 20, depth=3)
    spo2[1000:1060] = 0
    edf = write_edf(tmp_path / "night.edf", [signal("SpO2", 1, spo2, "%", physical_range=(0, 100))])
    cells = [f"{value:.0f}" if value else "--" for value in spo2]
    (tmp_path / "timed.csv").write_text("second,spo2\n" + "\n".join(f"{i},{c}" for i, c in enumerate(cells)))
    (tmp_path / "bare.txt").write_text("Sats\n" + "\n".join(cells))

    expected = analyze([edf]).oximetry
    assert expected.desaturation_count == 44
    assert analyze([tmp_path / "timed.csv"]).oximetry == analyze([tmp_path / "bare.txt"], step_s=1).oximetry == expected


def test_six_devices_exports_of_one_real_hour_agree(real_data):
    sections = {
        path.stem: analyze([path], step_s=2).oximetry for path in (real_data / "oximetry" / "exports").iterdir()
    }
    assert sections["contec"] == sections["emay"] == sections["masimo-phone"]
    assert sections["paedox"] == sections["wellue-phone"]
    assert {each.analysed_s for each in sections.values()} == {3540}
    for each in sections.values():
        assert each.odi3_per_h == pytest.approx(sections["contec"].odi3_per_h, rel=0.03)
