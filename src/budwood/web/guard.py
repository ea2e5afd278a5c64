"""Answer only the page of the user who started the server.

The token is the first part of every path. A cookie would also go to any other server on this
machine, as cookies ignore the port.
"""

import re
import secrets

from flask import Flask, Response, abort, request

_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost)(?::\d{1,5})?")  # A tunnel may change the port.
_NOTHING = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
PAGE_POLICY = f"{_NOTHING}; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'"
# A report is made from users' text, so it runs apart from the page and can make no request.
REPORT_POLICY = (
    f"{_NOTHING}; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src data: blob:; font-src data:; sandbox allow-scripts allow-downloads"
)
_HEADERS = {
    "Content-Security-Policy": f"{_NOTHING}; sandbox allow-downloads",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guard(app: Flask, token: str) -> None:
    @app.before_request
    def check() -> None:
        host = request.headers.get("Host", "")
        if not _LOOPBACK.fullmatch(host):
            abort(403, "budwood answers only at 127.0.0.1 and localhost")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, "budwood answers only its own page")
        given = request.path.split("/")[1]
        if not secrets.compare_digest(given.encode(), token.encode()):
            abort(403, "open the link that budwood serve printed; it is new at every start")

    @app.after_request
    def add_headers(response: Response) -> Response:
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response
