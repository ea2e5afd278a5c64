import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from skbio import DNA as Nucleotides

from budwood.core.alphabet import DNA, PROTEIN
from budwood.core.sequences import Batch
from budwood.core.translation import STOP, six_frames


def frames(*sequences):
    batch = six_frames(Batch.join([text.encode() for text in sequences]).encode(DNA), stop=STOP)
    letters = np.where(batch.data == STOP, np.uint8(ord("*")), PROTEIN.decode(batch.data))
    return [Batch(letters, batch.offsets)[row].tobytes().decode() for row in range(len(batch))]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.text("ACGT", max_size=40), max_size=3))
def test_agrees_with_scikit_bio(sequences):
    expected = [str(f) for text in sequences for f in Nucleotides(text).translate_six_frames(11)]
    assert frames(*sequences) == expected


def test_an_ambiguous_codon_has_the_meaning_that_all_its_readings_share():
    assert frames("GCNaayTRAANG!!!UGG")[0] == "AN*XXW"
