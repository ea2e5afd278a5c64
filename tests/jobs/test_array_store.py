import numpy as np
import pytest
from support import random_tree

from budwood.core.strings import Strings
from budwood.core.taxonomy import Lineage
from budwood.formats.array_store import DamagedStoreError, load_arrays, save_arrays


def test_round_trip(tmp_path):
    tree = random_tree(9, np.random.default_rng(0))
    arrays = (np.arange(12, dtype=np.uint8).reshape(3, 4).T, np.empty((0, 5), np.float32))
    plain = (None, 7, float("inf"), "é", b"\0", np.float32(0.1), Lineage(["a"], (1, 2)))
    save_arrays(tmp_path, (tree, arrays, plain))
    new_tree, new_arrays, new_plain = load_arrays(tmp_path)
    assert new_tree.tip_names == tree.tip_names
    np.testing.assert_array_equal(new_tree.length, tree.length)
    assert new_plain == plain
    assert list(map(type, new_plain)) == list(map(type, plain))
    for new, old in zip(new_arrays, arrays, strict=True):
        np.testing.assert_array_equal(new, old, strict=True)
        assert type(new) is np.ndarray
        assert new.flags.writeable and new.flags.c_contiguous and new.ctypes.data % 64 == 0


def test_mapped_strings_act_as_their_list(tmp_path):
    texts = ["a", "", "é\n\0", "last"]
    save_arrays(tmp_path, Strings.of(texts))
    mapped = load_arrays(tmp_path)
    assert list(mapped) == texts == [mapped[at] for at in np.arange(-4, 0)]
    assert mapped[1::2] == texts[1::2] and mapped.index("last") == 3
    with pytest.raises(IndexError):
        mapped[4]


@pytest.mark.parametrize("name", ["arrays.bin", "layout.json", "checksum"])
@pytest.mark.parametrize("damage", ["flip", "cut", "remove"])
def test_any_damage_is_noticed(tmp_path, name, damage):
    save_arrays(tmp_path, (np.arange(100_000),))
    data = bytearray((tmp_path / name).read_bytes())
    data[len(data) // 2] ^= damage == "flip"
    (tmp_path / name).write_bytes(data[:-1] if damage == "cut" else data)
    if damage == "remove":
        (tmp_path / name).unlink()
    with pytest.raises(DamagedStoreError):
        load_arrays(tmp_path)
