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

from fieldwise.answers.history import OWNER
from fieldwise.errors import InputError
from fieldwise.jobs.label.lists import FOR_ALL, FOR_OWNER
from fieldwise.jobs.label.loop import Loop

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_FILES = {"": "web/static/page.html", "report.css": "report/templates/style.css"} | {
    file.name: f"web/static/{file.name}"
    for file in files("fieldwise").joinpath("web/static").iterdir()
    if file.name.endswith((".css", ".js"))
}
_TEXT, _NUMBER, _FLAG = (str, type(None)), (int, float, type(None)), (bool, type(None))


def labelling_app(loop: Loop, stop: Callable[[], None]) -> Starlette:
    def state(request: Request) -> Response:
        return JSONResponse(loop.state(*_sender(request)), background=BackgroundTask(loop.prepare, request.user))

    def item(request: Request) -> Response:
        row = request.path_params["row"] * (-1 if "labelled" in request.query_params else 1)
        return JSONResponse(loop.item(row, request.user, enlarged="enlarged" in request.query_params))

    def listing(request: Request) -> Response:
        if request.path_params["name"] in FOR_OWNER:
            _require_owner(request)
        elif request.path_params["name"] not in FOR_ALL:
            raise HTTPException(404)
        return JSONResponse(loop.listing(**request.path_params, person=request.user))

    def finish(request: Request) -> Response:
        _require_owner(request)
        summary = str(loop.finish())
        results = {"summary": summary, "report": loop.report, "folder": loop.folder}
        return JSONResponse(results, background=BackgroundTask(stop))

    def answer(request: Request, row: int, label: str | None, was: str | None, new: Any, settles: Any) -> bool:
        return loop.answer(row, label, was, *_sender(request), may_create=bool(new), settles=bool(settles))

    def undo(request: Request, row: int) -> None:
        loop.undo(row, *_sender(request))

    def changing(change: Callable[..., Any], **types: Any) -> Callable[[Request], Any]:
        """The reply comes once the change is on disk, and brings the next item."""

        def apply(request: Request, arguments: dict[str, Any]) -> Response:
            is_news, state = change(request, **arguments), loop.state(*_sender(request))
            item = None if state["row"] is None else loop.item(state["row"], request.user)
            reply = state | {"item": item, "is_news": is_news}
            return JSONResponse(reply, background=BackgroundTask(loop.prepare, request.user))

        async def endpoint(request: Request) -> Response:
            return await run_in_threadpool(apply, request, await _arguments(request, types))

        return endpoint

    changes = {
        "answer": changing(answer, row=int, label=_TEXT, was=_TEXT, new=_FLAG, settles=_FLAG),
        "undo": changing(undo, row=int),
        "target": changing(_owners(loop.aim_at), target=_NUMBER),
        "class": changing(_owners(loop.edit_class), old=_TEXT, name=str, description=str, merges=_FLAG),
        "revoke": changing(_owners(loop.revoke), name=str),
        "finish": finish,
    }
    routes = [
        *(Route(f"/{name}", _file(path)) for name, path in _FILES.items()),
        Route("/state", state),
        Route("/item/{row:int}", item),
        Route("/list/{name}/{start:int}", listing),
        *(Route(f"/{name}", change, methods=["POST"]) for name, change in changes.items()),
    ]
    return Starlette(routes=routes, exception_handlers={InputError: _refusal, OSError: _refusal})


def _sender(request: Request) -> tuple[str, str]:
    return request.user, request.headers.get("x-tab", "")[:40]


def _require_owner(request: Request) -> None:
    if request.user != OWNER:
        raise InputError("Only the owner's link can do that.")


def _owners(change: Callable[..., None]) -> Callable[..., None]:
    def checked(request: Request, **arguments: Any) -> None:
        _require_owner(request)
        change(**arguments)

    return checked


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
