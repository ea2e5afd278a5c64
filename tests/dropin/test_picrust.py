"""PICRUSt2's own placement step, where it and HMMER are installed."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from skbio import TreeNode
from world import fasta

place_seqs = pytest.importorskip("picrust2.place_seqs")


def test_picrust2_runs_our_command(monkeypatch):
    """Without gappa, whose grafting is the last step, budwood does that too."""
    if not shutil.which("hmmalign"):
        pytest.skip("HMMER is not on PATH")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    if not shutil.which("gappa"):
        from budwood.placements import graft

        def grafting(jplace_file, outfile, print_cmds):
            graft(jplace_file, outfile)

        monkeypatch.setattr(place_seqs, "gappa_jplace_to_newick", grafting)
    reference = Path(place_seqs.__file__).parent / "default_files/archaea/arc_ref"
    rows = list(place_seqs.read_fasta(str(reference / "arc_ref.fna")).items())[::200]
    queries = {f"of-{name}": row.replace("-", "")[400:800] for name, row in rows}
    study = str(fasta(Path("study.fasta"), queries))
    place_seqs.place_seqs_pipeline(
        study, str(reference), "sepp", "out.tre", 1, ".", 0.8, 5000, False
    )
    written = json.loads(Path("sepp_out/output_placement.json").read_text())
    assert "budwood" in written["metadata"]["invocation"]
    tree = TreeNode.read("out.tre", convert_underscores=False)
    near = [tree.find(name).distance(tree.find(name[3:])) < 0.01 for name in queries]
    assert sum(near) >= len(near) - 1  # One piece fits two tips equally.
