"""The `serve` command."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from budwood.cli.options import Count, Switch


def serve(
    *,
    folder: Path = Path("~/budwood-jobs"),
    port: Count = None,
    max_upload: float = 20,
    threads: Count = None,
    memory: str | None = None,
    no_browser: Switch = False,
) -> None:
    """Open a page on this computer that runs budwood's jobs: drop in files, get a report.

    Parameters
    ----------
    folder
        Where jobs and their results are kept.
    port
        By default, any that is free.
    max_upload
        The most that one job may upload, in gigabytes.
    threads
        For each job. By default, the cores that this process may use.
    memory
        For each job, such as 8G, unless its form says otherwise. By default 80% of the machine's.
    no_browser
        Only print the link.
    """
    from budwood.web import server
    from budwood.web.order import Allowance

    home = folder.expanduser().absolute()

    def ready(link: str) -> None:
        print(link, flush=True)
        print(
            f"Open this link in a browser, and keep it to yourself. Jobs are kept in {home}.\n"
            "Leave this window open; Ctrl-C stops the server.",
            file=sys.stderr,
        )
        has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
        if has_screen and not no_browser:
            _open_in_browser(link, home / "open-budwood.html")

    if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # The terminal is closed.
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    allowance = Allowance(threads, memory)
    server.serve(home, allowance, port=port or 0, max_upload=max_upload, ready=ready)


def _open_in_browser(link: str, page: Path) -> None:
    """Go through a private file, as other users can read a browser's command line."""
    import webbrowser

    page.unlink(missing_ok=True)
    page.touch(0o600, exist_ok=False)
    page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={link}">\n')
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()


COMMANDS: tuple[Callable[..., None], ...] = (serve,)
