"""Stop a job at a chosen checkpoint, as a kill would, and watch what the next run computes."""

from contextlib import contextmanager

import pytest

from budwood.core.checkpoints import Checkpoints
from budwood.jobs import resuming


@contextmanager
def saving(stop_after=None):
    """Keep every step, however quick the run; yield the names of those saved."""
    names, save = [], Checkpoints.save

    def counted(checkpoints, name, value):
        save(checkpoints, name, value)
        names.append(name)
        if len(names) == stop_after:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resuming, "QUICK_SECONDS", 0)
        patch.setattr(Checkpoints, "save", counted)
        yield names


def interrupt(run, after):
    with saving(after), pytest.raises(KeyboardInterrupt):
        run()


def in_pieces(run, steps):
    """Interrupt a job after every so many steps, until it ends; return all that it saved."""
    saved = []
    while True:
        with saving(steps) as names:
            try:
                run()
                return saved + names
            except KeyboardInterrupt:
                saved += names
        assert len(saved) < 1000
