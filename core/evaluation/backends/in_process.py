"""A Python function as a target: in this process, or as the copy that a worker keeps."""

import io
import marshal
import pickle
import uuid
from functools import cached_property, lru_cache
from types import CodeType
from typing import Any

from core.evaluation.backends.function import Function
from core.evaluation.backends.function_warnings import watching_warnings
from core.evaluation.backends.generators import first_call
from core.evaluation.backends.target import Reply, Request, Target
from core.model.errors import InputError
from core.model.problem import FunctionWarning

KEPT_COPIES = 8  # functions that an executor's worker holds on to, for runs that share the executor


class InProcess(Target):
    """A function called in whichever process holds this object."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.vectorized, self.seeded = function.vectorized, function.seeded
        self.direct = None if function.seeded else function.evaluate

    def __call__(self, request: Request) -> Reply:
        return self.function.evaluate(request.points, request.batch, request.shape, request.seeds)

    def __reduce__(self) -> tuple[Any, ...]:
        return _kept_copy, self._sent

    @cached_property
    def _sent(self) -> tuple[str, bytes]:
        return uuid.uuid4().hex, pickled(self.function)


class WorkersCopy(Target):
    """A function in a worker, which lasts from call to call. Its warnings go back with the replies."""

    def __init__(self, function: Function) -> None:
        self._function, self._called = function, False

    def __call__(self, request: Request) -> Reply:
        caught: dict[tuple[str, int], FunctionWarning] = {}

        def keep(warning: FunctionWarning) -> bool:
            caught.setdefault((warning.file, warning.line), warning)
            return False

        called, self._called = self._called, True
        with watching_warnings(self._function, keep):
            reply = self._evaluate(request) if called else first_call(self._evaluate, request)
        reply.warnings = tuple(caught.values())
        if isinstance(reply.cause, Exception):  # many cannot be unpickled, and the failure says the same
            reply.cause = None
        return reply

    def _evaluate(self, request: Request) -> Reply:
        return self._function.evaluate(request.points, request.batch, request.shape, request.seeds)


@lru_cache(KEPT_COPIES)
def _kept_copy(run: str, data: bytes) -> WorkersCopy:
    return WorkersCopy(pickle.loads(data))


def pickled(function: Function) -> bytes:
    """The function in a form that another process can load, even if it is a lambda."""
    import cloudpickle  # type: ignore[import-untyped, unused-ignore]

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, obj: Any) -> Any:
            if isinstance(obj, CodeType):  # cloudpickle would drop the file name that errors show
                return marshal.loads, (marshal.dumps(obj),)
            return super().reducer_override(obj)

    stream = io.BytesIO()
    try:
        Pickler(stream).dump(function)
    except Exception as error:
        raise InputError(
            f"The function cannot be sent to another process ({error}). "
            "Define it in a module of its own, or use a ThreadPoolExecutor."
        ) from error
    return stream.getvalue()
