"""The page's files, and the requests that it makes. Each is one call of the labelling loop."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from fieldwise.errors import InputError
from fieldwise.jobs.label.loop import LISTS, Loop

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_FILES = {"": "web/static/page.html", "report.css": "report/templates/style.css"} | {
    name: f"web/static/{name}" for name in ("page.css", "page.js", "dom.js", "item.js", "lists.js", "progress.js")
}
_TEXT, _NUMBER = (str, type(None)), (float, type(None))


def labelling_app(loop: Loop, stop: Callable[[], None]) -> Starlette:
    def state(request: Request) -> Response:
        return JSONResponse(loop.state())

    def item(request: Request) -> Response:
        return JSONResponse(loop.item(request.path_params["row"]))

    def listing(request: Request) -> Response:
        if request.path_params["name"] not in LISTS:
            raise HTTPException(404)
        return JSONResponse(loop.listing(**request.path_params))

    def finish(request: Request) -> Response:
        return JSONResponse({"summary": str(loop.finish())}, background=BackgroundTask(stop))

    def changing(change: Callable[..., None], **types: Any) -> Callable[[Request], Any]:
        """The reply comes once the change is on disk, and brings the next item."""

        def apply(arguments: dict[str, Any]) -> Response:
            change(**arguments)
            state = loop.state()
            state["item"] = None if state["row"] is None else loop.item(state["row"])
            return JSONResponse(state, background=BackgroundTask(loop.prepare))

        async def endpoint(request: Request) -> Response:
            return await run_in_threadpool(apply, await _arguments(request, types))

        return endpoint

    routes = [
        *(Route(f"/{name}", _file(path)) for name, path in _FILES.items()),
        Route("/state", state),
        Route("/item/{row:int}", item),
        Route("/list/{name}/{start:int}", listing),
        Route("/answer", changing(loop.answer, row=int, label=_TEXT, was=_TEXT), methods=["POST"]),
        Route("/undo", changing(loop.undo, row=int), methods=["POST"]),
        Route("/target", changing(loop.aim_at, target=(int, *_NUMBER)), methods=["POST"]),
        Route("/finish", finish, methods=["POST"]),
    ]
    return Starlette(routes=routes, exception_handlers={InputError: _refusal, OSError: _refusal})


def _file(path: str) -> Callable[[Request], Response]:
    content = files("fieldwise").joinpath(path).read_bytes()
    return lambda request: Response(content, media_type=_TYPES[path.rpartition(".")[2]])


async def _arguments(request: Request, types: dict[str, Any]) -> dict[str, Any]:
    try:
        given = await request.json()
    except ValueError:
        given = None
    if not isinstance(given, dict) or not all(isinstance(given.get(name), kind) for name, kind in types.items()):
        raise HTTPException(400, f"Send a JSON object with {', '.join(types)}.")
    return {name: given.get(name) for name in types}


def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, OSError):
        return JSONResponse({"error": f"That was not saved. {error.filename or 'The disk'}: {error.strerror}."}, 409)
    return JSONResponse({"error": str(error)}, 409)
