"""Another program's flags and configuration files: used, noticed or refused.

The originals parse with argparse or optparse, whose abbreviations and flags like `-seed` must work.
"""

import logging
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from configparser import ConfigParser, Error
from typing import Any, NoReturn

from budwood import __version__
from budwood.core.errors import InputError
from budwood.formats.files import FilePath, read_text

Config = dict[str, dict[str, str]]  # By section and key.
log = logging.getLogger(__name__)


class _Idle(Action):
    def __call__(self, _: Any, options: Namespace, value: Any, flag: str | None = None) -> None:
        if self.const and str(value).lower() not in self.const:
            raise InputError(f"{flag} {value} is not supported: {self.help}")
        setattr(options, self.dest, value)
        options.notices[self.dest] = flag, self.help


class _Refused(Action):
    def __call__(self, _: Any, options: Namespace, value: Any, flag: str | None = None) -> None:
        raise InputError(f"{flag} is not supported: {self.help}")


class Flags(ArgumentParser):
    def __init__(self, program: str, about: str, **options: Any) -> None:
        about = f"{about} This is budwood, standing in for the original."
        self._known: list[Action] = []  # argparse keeps its own list private.
        super().__init__(program, description=about, **options)
        self.add_argument("-v", "--version", action="version", version=f"budwood {__version__}")
        self.add_argument("--memory", help="not the original's: the most to use, such as 8G")
        self._idle = self.add_argument_group("accepted, with no effect")
        self._refused = self.add_argument_group("not supported")

    def add_argument(self, *flags: str, **options: Any) -> Action:
        self._known.append(action := super().add_argument(*flags, **options))
        return action

    def idle(self, why: str, *flags: str, only: Collection[str] = (), **options: Any) -> None:
        """Accept a flag with a notice; with `only`, refuse its other values."""
        action = self._idle.add_argument(*flags, action=_Idle, const=only, help=why, **options)
        self._known.append(action)

    def refuse(self, why: str, *flags: str, **options: Any) -> None:
        self._known.append(self._refused.add_argument(*flags, action=_Refused, help=why, **options))

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See --help.")

    def read(self, words: Sequence[str], before: Sequence[str] = ()) -> Namespace:
        """Parse `words`, which override the flags `before`."""
        return self.parse_intermixed_args([*before, *words], Namespace(notices={}))

    def from_config(self, settings: Mapping[str, str], source: FilePath) -> list[str]:
        """Spell settings, perhaps abbreviated, as flags. A switch is set by a true value."""
        words = []
        known = {_folded(flag): action for action in self._known for flag in action.option_strings}
        for key, value in settings.items():
            given = _folded(f"--{key}")
            meant = {action for flag, action in known.items() if flag.startswith(given)}
            action = known.get(given) or (meant.pop() if len(meant) == 1 else None)
            if action is None:
                raise InputError(f"{source}: {key!r} is not an option of {self.prog}")
            flag = max(action.option_strings, key=len)
            if action.nargs != 0:
                words.append(f"{flag}={value}")
            elif (state := ConfigParser.BOOLEAN_STATES.get(value.lower())) is None:
                raise InputError(f"{source}: {key!r} is true or false, not {value!r}")
            elif state:
                words.append(flag)
        return words


def _folded(flag: str) -> str:
    """PASTA writes `--build-MST` as `build_mst`."""
    return flag.lower().replace("_", "-")


def read_config(path: FilePath) -> Config:
    """Read an INI file; a blank value is kept."""
    parser = ConfigParser(interpolation=None)
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    try:
        parser.read_string(read_text(path), str(path))
    except Error as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{path}: not a configuration file: {reason}") from error
    return {section: dict(parser[section]) for section in parser.sections()}


def filled(settings: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in settings.items() if value}


def announce(options: Namespace, unused: Config) -> None:
    """Give the notices for idle flags, and for the settings of programs that are not run."""
    by_reason = defaultdict(list)
    for flag, why in options.notices.values():
        by_reason[why].append(flag)
    for section, settings in unused.items():
        if keys := " ".join(filled(settings)):
            by_reason["budwood runs no outside program"].append(f"[{section}] {keys}")
    for why, flags in by_reason.items():
        log.info("notice: ignoring %s: %s", ", ".join(flags), why)


def count(text: str) -> int:
    if not (text.strip().isdecimal() and int(text)):
        raise ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)
