"""Read a report without a browser."""

import base64
import gzip
import html
import json
import re

import pytest


def source(report) -> str:
    return report._page


def text(report, *sections: str) -> str:
    """Return the text of the sections with these ids."""
    page = source(report)
    bodies = (page.split(f'<section id="{name}">')[1].split("</section>")[0] for name in sections)
    return " ".join(html.unescape(re.sub("<[^>]*>", "", " ".join(bodies))).split())


def data(report) -> dict:
    packed = re.search('<script id="data"[^>]*>([^<]*)', source(report))[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def charts(report) -> list[dict | None]:
    return [fault["chart"] for fault in data(report)["faults"]]


def close_to(value):
    """Match the same data with floats that were added up in another order, then rounded."""
    if isinstance(value, dict):
        return {name: close_to(part) for name, part in value.items()}
    if isinstance(value, list):
        return list(map(close_to, value))
    return pytest.approx(value, rel=1e-4) if isinstance(value, float) else value
