"""A file as an answer."""

from fastapi import Response


def download(content: bytes, media_type: str, name: str) -> Response:
    """`name` is made of study ids and fixed words, so it needs no quoting."""
    return Response(content, media_type=media_type, headers={"Content-Disposition": f'attachment; filename="{name}"'})
