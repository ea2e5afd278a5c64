"""Listen on loopback until interrupted."""

import logging
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from waitress import create_server

from budwood.core.errors import InputError
from budwood.core.memory import memory_budget
from budwood.web.app import PIECE, make_app
from budwood.web.desk import GIGABYTE, Desk
from budwood.web.order import Allowance

_HOST = "127.0.0.1"


def serve(
    folder: Path,
    allowance: Allowance,
    *,
    port: int,
    max_upload: float,
    ready: Callable[[str], None],
) -> None:
    """Call `ready` with the link once it works. Port 0 is any free one."""
    if not 0 <= port <= 65535:
        raise InputError(f"--port must lie between 0 and 65535, not {port}")
    if not 0 < max_upload < float("inf"):
        raise InputError(f"--max-upload must be a number of gigabytes above 0, not {max_upload:g}")
    if allowance.threads is not None and allowance.threads < 1:
        raise InputError(f"--threads must be 1 or more, not {allowance.threads}")
    memory_budget(allowance.memory)
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        raise InputError(f"port {port} is in use or not allowed; leave --port out") from error
    token = secrets.token_urlsafe(24)
    desk = Desk(folder.resolve(), round(max_upload * GIGABYTE), allowance)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A short queue is no fault.
    with listener, desk.opened(), suppress(KeyboardInterrupt):
        server = create_server(
            make_app(desk, token),
            sockets=[listener],
            threads=8,
            max_request_body_size=PIECE + 1,
            inbuf_overflow=PIECE + 1,
            recv_bytes=1 << 20,
            ident="budwood",
        )
        ready(f"http://{_HOST}:{listener.getsockname()[1]}/{token}/")
        server.run()
