"""The page's routes."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from flask import Blueprint, Flask, Response, abort, request, send_file
from werkzeug.exceptions import HTTPException

from budwood import __version__
from budwood.core.errors import InputError
from budwood.web import downloads
from budwood.web.catalog import KINDS, REPORT
from budwood.web.desk import Desk, TooLargeError
from budwood.web.guard import PAGE_POLICY, REPORT_POLICY, guard
from budwood.web.job import Job

PIECE = 16 << 20  # Files arrive in pieces, so no request needs to be larger.


def make_app(desk: Desk, token: str) -> Flask:
    app = Flask(__name__, static_url_path=f"/{token}/static")
    app.json.sort_keys = False  # type: ignore[attr-defined]
    guard(app, token)
    app.register_blueprint(_job_routes(desk), url_prefix=f"/{token}/jobs")
    app.register_blueprint(_result_routes(desk), url_prefix=f"/{token}/jobs/<name>")
    for kind in (HTTPException, InputError, OSError):
        app.register_error_handler(kind, _refusal)

    @app.get(f"/{token}/")
    def page() -> Response:
        response = app.send_static_file("index.html")
        response.headers["Content-Security-Policy"] = PAGE_POLICY
        return response

    @app.get(f"/{token}/setup")
    def setup() -> dict[str, Any]:
        return {
            "version": __version__,
            "kinds": {name: asdict(kind) for name, kind in KINDS.items()},
            "limit": desk.upload_limit,
            "piece": PIECE,
        }

    return app


def _refusal(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return Response(error.description, error.code, mimetype="text/plain")
    status = (
        413 if isinstance(error, TooLargeError) else 400 if isinstance(error, InputError) else 500
    )
    return Response(str(error).encode(errors="replace"), status, mimetype="text/plain")


def _find(desk: Desk, name: str) -> Job:
    return desk.jobs.get(name) or abort(404, "there is no such job")


def _job_routes(desk: Desk) -> Blueprint:
    routes = Blueprint("jobs", __name__)

    @routes.get("")
    def every() -> list[dict[str, Any]]:
        return [job.summary() for job in desk.newest_first()]

    @routes.post("")
    def create() -> dict[str, Any]:
        return desk.create(request.get_json()).details()

    @routes.get("/<name>")
    def one(name: str) -> dict[str, Any]:
        return _find(desk, name).details()

    @routes.put("/<name>/uploads/<int:number>/<int:offset>")
    def upload(name: str, number: int, offset: int) -> dict[str, Any]:
        desk.receive(_find(desk, name), number, offset, request.get_data())
        return {}

    @routes.post("/<name>/start")
    def start(name: str) -> dict[str, Any]:
        desk.start(_find(desk, name))
        return {}

    @routes.post("/<name>/cancel")
    def cancel(name: str) -> dict[str, Any]:
        desk.cancel(_find(desk, name))
        return {}

    @routes.delete("/<name>")
    def delete(name: str) -> dict[str, Any]:
        desk.delete(_find(desk, name))
        return {}

    return routes


def _result_routes(desk: Desk) -> Blueprint:
    routes = Blueprint("results", __name__)

    def result(name: str, file: str) -> Path:
        return _find(desk, name).result(file) or abort(404, "this job has no such result")

    @routes.get("/results")
    def listing(name: str) -> list[dict[str, Any]]:
        job = _find(desk, name)
        paths = {file: job.results / file for file in job.result_names()}
        return [
            {"name": file, "size": path.stat().st_size, "sheet": downloads.suits_spreadsheet(path)}
            for file, path in paths.items()
        ]

    @routes.get("/results/<path:file>")
    def download(name: str, file: str) -> Response:
        return send_file(result(name, file), "application/octet-stream", as_attachment=True)

    @routes.get("/sheets/<path:file>")
    def sheet(name: str, file: str) -> Response:
        if not downloads.suits_spreadsheet(path := result(name, file)):
            abort(404, "only tables of up to 20 MB are offered as spreadsheets")
        content = downloads.spreadsheet(path)
        return send_file(content, as_attachment=True, download_name=f"{path.stem}.xlsx")

    @routes.get("/report")
    def report(name: str) -> Response:
        response = send_file(result(name, REPORT), "text/html")
        response.headers["Content-Security-Policy"] = REPORT_POLICY
        return response

    @routes.get("/zip")
    def archive(name: str) -> Response:
        if (job := _find(desk, name)).state != "done":
            abort(404, "this job has no results")
        response = Response(downloads.zipped(job), mimetype="application/zip")
        response.headers.set("Content-Disposition", "attachment", filename=f"{job.id}.zip")
        return response

    return routes
