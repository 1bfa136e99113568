"""The one web page, with its style and script inside it."""

import base64
import hashlib
from pathlib import Path

from starlette.responses import HTMLResponse

_HTML, _STYLE, _SCRIPT = (
    Path(__file__).with_name(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
)


def _allow(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


CONTENT_POLICY = (
    f"default-src 'none'; style-src {_allow(_STYLE)}; script-src {_allow(_SCRIPT)}; "
    "img-src blob: data:; connect-src 'self'; form-action 'none'; base-uri 'none'; "
    "frame-ancestors 'none'"
)


def page() -> HTMLResponse:
    html = _HTML.replace("<style>", f"<style>{_STYLE}").replace("<script>", f"<script>{_SCRIPT}")
    return HTMLResponse(html)
