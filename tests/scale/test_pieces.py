"""The small parts of the pipeline, each beside a plain version."""

import os
import pickle
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from budwood.core.alphabet import DNA
from budwood.core.checkpoints import Checkpoints, checkpoints_beside, fingerprint
from budwood.core.sequences import Batch
from budwood.core.weaving import weave
from budwood.jobs import keepsakes
from budwood.jobs.samples import gather_samples


@given(st.lists(st.tuples(st.binary(max_size=40), st.binary(max_size=40))), st.binary(max_size=20))
def test_weaving_joins_rows(rows, joint):
    first, second = (Batch.join([row[side] for row in rows]).spans for side in (0, 1))
    assert weave(joint, first, joint, second).texts() == [joint + joint.join(row) for row in rows]


@given(st.lists(st.lists(st.sampled_from([b"", b"a", b"b", b"ab", b"c" * 20]))), st.integers(1, 6))
def test_a_sequence_is_listed_unless_it_is_remembered(batches, most):
    log, seen = keepsakes.SequenceLog(), set()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(keepsakes, "_REMEMBERED", most)
        for keys in batches:
            expected = []
            for at, key in enumerate(keys):
                if key not in seen:
                    seen = {key} if len(seen) == most else seen | {key}
                    expected.append(at)
            assert log.note(Batch.join(keys).spans).tolist() == expected


def test_a_checkpoint_is_good_only_whole_and_under_its_fingerprint(tmp_path):
    own = Checkpoints(tmp_path, fingerprint(np.arange(3), DNA))
    own.save("step", (Batch.join([b"AC"]), DNA))
    batch, alphabet = own.once("step", pytest.fail)
    assert batch.texts() == [b"AC"] and alphabet is DNA
    assert Checkpoints(tmp_path, fingerprint(np.arange(4), DNA)).load("step") is None
    os.truncate(tmp_path / "step.checkpoint", 120)
    assert own.load("step") is None


def test_a_checkpoint_holds_only_data(tmp_path):
    body = pickle.dumps(os.getcwd)
    heading = f"key {len(body)} {zlib.crc32(body)}\n".encode()
    (tmp_path / "step.checkpoint").write_bytes(heading + body)
    with pytest.raises(pickle.UnpicklingError, match="cannot hold"):
        Checkpoints(tmp_path, "key").load("step")


def test_checkpoints_beside_a_file_last_until_it_is_written(tmp_path):
    with pytest.raises(KeyboardInterrupt), checkpoints_beside(tmp_path / "out", "key") as kept:
        kept.save("step", 1)
        raise KeyboardInterrupt
    with checkpoints_beside(tmp_path / "out", "key") as kept:
        assert kept.load("step") == 1
    assert not any(tmp_path.iterdir())


def test_samples_follow_the_sheet_and_then_their_numbers(tmp_path):
    files = [tmp_path / f"{name}.fa" for name in ("day10", "Day9", "day100", "mock")]
    for file in files:
        file.write_text(">r\nACGT\n")
    (tmp_path / "sheet.tsv").write_text("sample\tsite\nmock\tlab\n")
    names = [sample.name for sample, _ in gather_samples(files, tmp_path / "sheet.tsv")]
    assert names == ["mock", "Day9", "day10", "day100"]
