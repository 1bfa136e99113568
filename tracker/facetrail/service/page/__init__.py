"""The web page: one HTML file, and in `static/` its style and a JavaScript module for each view."""

from pathlib import Path

from starlette.responses import HTMLResponse, Response

CONTENT_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src blob: data:; "
    "media-src blob:; connect-src 'self'; form-action 'none'; base-uri 'none'; "
    "frame-ancestors 'none'"
)

_FOLDER = Path(__file__).parent
_TYPES = {".css": "text/css", ".js": "text/javascript"}
_HTML = (_FOLDER / "index.html").read_bytes()
# Read at once, so that no request's path ever reaches the file system.
_ASSETS = {
    f"/static/{path.name}": (path.read_bytes(), _TYPES[path.suffix])
    for path in (_FOLDER / "static").iterdir()
    if path.suffix in _TYPES
}


def page() -> HTMLResponse:
    return HTMLResponse(_HTML)


def asset(path: str) -> Response | None:
    return Response(_ASSETS[path][0], media_type=_ASSETS[path][1]) if path in _ASSETS else None
