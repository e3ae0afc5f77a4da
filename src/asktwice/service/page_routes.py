"""The page's files, and the view's style and script. They hold no data."""

from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from asktwice.view.page import asset

PAGE = Path(__file__).parent / "page"


def add_page(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html")

    @app.get("/page/view.css", include_in_schema=False)
    def style() -> Response:
        return Response(asset("asktwice.view", "view.css"), media_type="text/css")

    @app.get("/page/view.js", include_in_schema=False)
    def script() -> Response:
        return Response(asset("asktwice.view", "view.js"), media_type="text/javascript")

    app.mount("/page", StaticFiles(directory=PAGE))
