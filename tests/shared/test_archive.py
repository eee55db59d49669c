import numpy as np

from sleepward_shared.archive import StudyArchive
from sleepward_shared.context import Context
from sleepward_shared.messages import Chunk, Ended, Gap, Opened, Run, VersionedContext
from sleepward_shared.signals import Role, Stream
from tests.shared.test_session import ONE_HZ, numbered

RUN = Run("study", "0" * 32, 1)
NIGHT = [
    Opened(run=RUN, channels=tuple(ONE_HZ), context=VersionedContext(1, Context())),
    Chunk(run=RUN, blocks=numbered(ONE_HZ, 0, 4), end_s=4),
    Gap(run=RUN, start_s=4, end_s=6),
    Chunk(run=RUN, blocks=numbered(ONE_HZ, 6, 8), end_s=8),
    Ended(run=RUN, duration_s=8),
]


def test_a_hole_is_never_filled_with_zeros_and_a_second_pass_mends_it(tmp_path):
    archive = StudyArchive(tmp_path, RUN)
    for message in NIGHT[:2] + NIGHT[3:]:
        archive.store(Stream.OXIMETRY, message)
    assert not archive.reaches(Stream.OXIMETRY, 8)
    assert archive.excerpt(Role.SPO2, 0, 8).samples.tolist() == [0, 1, 2, 3]

    for message in NIGHT:
        archive.store(Stream.OXIMETRY, message)
    assert archive.reaches(Stream.OXIMETRY, 8)
    excerpt = archive.excerpt(Role.PULSE, 2.5, 99)
    assert excerpt.start_s == 3
    np.testing.assert_array_equal(excerpt.samples, [3, np.nan, np.nan, 6, 7])
    assert archive.excerpt(Role.ECG, 0, 8) is None
