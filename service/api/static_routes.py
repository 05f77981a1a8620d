"""The page's files and the JavaScript client. They contain no server state, so they need no token."""

import json
import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse, HTMLResponse, Response

STATIC_PREFIX = "/static/"
PAGE_DIRECTORY = Path(__file__).parents[1] / "page"
JAVASCRIPT_CLIENT_PATH = Path(__file__).parents[2] / "client/js/handcue.js"
STATIC_FILES = {path.name: path for path in (*PAGE_DIRECTORY.iterdir(), JAVASCRIPT_CLIENT_PATH)}
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}
# Pages of other origins may import the client.
STATIC_HEADERS = {"Access-Control-Allow-Origin": "*", "Cache-Control": "no-cache"}
CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

router = APIRouter(include_in_schema=False)


@router.get("/")
def get_page() -> HTMLResponse:
    html = (PAGE_DIRECTORY / "index.html").read_text("utf-8")
    inline_scripts = re.findall("<script>(.*?)</script>", html, re.DOTALL)
    hashes = [b64encode(sha256(script.encode()).digest()).decode() for script in inline_scripts]
    policy = f"{CONTENT_SECURITY_POLICY}; script-src 'self'" + "".join(f" 'sha256-{digest}'" for digest in hashes)
    return HTMLResponse(html, headers={"Content-Security-Policy": policy, "Cache-Control": "no-cache"})


@router.get(STATIC_PREFIX + "gallery.json")
def get_gallery() -> Response:
    return Response(_build_gallery_json(), media_type="application/json")


@router.get(STATIC_PREFIX + "{name}")
async def get_static_file(name: str) -> FileResponse:
    if not (path := STATIC_FILES.get(name)) or path.suffix not in MEDIA_TYPES:
        raise HTTPException(404)
    return FileResponse(path, headers=STATIC_HEADERS, media_type=MEDIA_TYPES[path.suffix])


@cache
def _build_gallery_json() -> str:
    """Return the simulated hand's frames for each label. A frame is a list of capsules: two (x, y, z, radius) in mm."""
    from handcue.streaming.simulation.gesture_keyframes import build_demonstration  # Imports SciPy, which is slow.
    from handcue.streaming.sources.simulated import GESTURES

    frames = {label: (1000 * build_demonstration(label, fps=15)).round().astype(int).tolist() for label in GESTURES}
    return json.dumps(frames, separators=(",", ":"))
