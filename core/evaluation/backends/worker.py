"""The process in which a user's Python function runs.

Only built-in types pass between it and gftui, because the name `core` may come to mean the user's own
module here. The first message says what to load, and each later one is a request. Outputs also go down
a pipe of their own as they finish, from which gftui learns how far a request got before a crash.
"""

import faulthandler
import inspect
import linecache
import os
import pickle
import sys
from array import array
from functools import partial
from importlib.machinery import PathFinder
from importlib.util import decode_source, module_from_spec, spec_from_file_location
from types import ModuleType
from typing import Any

import numpy as np

from core.evaluation.backends.function import Function, NotACost, describe, sample_count, takes_seed
from core.evaluation.backends.in_process import WorkersCopy
from core.evaluation.backends.shape import Shape
from core.evaluation.backends.system import inherited_descriptor, show_stack_when_terminated
from core.evaluation.backends.target import MAX_REQUEST_OUTPUTS, Request
from core.evaluation.seeds import SEED_NAME
from core.model.errors import InputError, did_you_mean

_SENT_FIELDS = "outputs", "failures", "seconds", "fatal", "drawn_from", "discarded"  # of a Reply
MAX_LISTED = 20  # functions named in an error: a few lines


def main(preloaded: set[str]) -> None:
    """`preloaded` names the modules that Python has before it runs any script."""
    inward, outward, progress = (inherited_descriptor(int(word)) for word in sys.argv[1:])
    for descriptor in (inward, outward, progress):
        os.set_inheritable(descriptor, False)
    requests, replies = os.fdopen(inward, "rb"), os.fdopen(outward, "wb")
    for stream in (sys.stdout, sys.stderr):  # under a narrower encoding, printing δ would fail the call
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    faulthandler.enable(all_threads=False)
    show_stack_when_terminated()

    def send(*reply: object) -> None:
        replies.write(pickle.dumps(reply))
        replies.flush()

    kind, *details = pickle.load(requests)
    try:
        function = _load_file(preloaded, *details) if kind == "file" else _load_pickle(*details)
        count = None if function.samples is None else sample_count(function.samples)
    except BaseException as error:
        send(str(error) if isinstance(error, InputError) else describe(error), None)
        return
    send(None, (count, function.seeded))
    function.failures = (BaseException,)
    copy = WorkersCopy(function)
    while requests.peek():
        data, dtype, n, batch, epoch, number, drawn_from, known, seeds = pickle.load(requests)
        points = np.frombuffer(data, dtype).reshape(-1, n)
        rows = None if batch is None else np.frombuffer(batch, np.intp)
        shape = known and Shape(*known)
        # Otherwise a request is one point, whose outputs might fill the pipe.
        fits = shape and shape.m <= MAX_REQUEST_OUTPUTS
        function.finished = partial(_send_latest, progress, shape.m) if fits else None
        reply = copy(Request(points, rows, epoch, number, drawn_from, shape, seeds=seeds))
        # As plain values, since a module of the user's may have taken the place of gftui's classes.
        fields = {name: getattr(reply, name) for name in _SENT_FIELDS}
        send(fields, list(map(tuple, reply.warnings)), reply.shape and tuple(reply.shape))


def _send_latest(pipe: int, m: int, outputs: list[float]) -> None:
    os.write(pipe, array("d", outputs[-m:]))


def _load_pickle(data: bytes, search_path: list[str]) -> Function:
    sys.path[:] = search_path
    function: Function = pickle.loads(data)
    return function


def _load_file(preloaded: set[str], path: str, source: bytes, name: str) -> Function:
    folder = os.path.dirname(os.path.realpath(path))
    _forget_shadowed_modules(folder, preloaded)
    sys.path.insert(0, folder)
    sys.argv = [path]
    # The source comes with the request, so that editing the file does not change a run under way.
    code = compile(source, path, "exec", dont_inherit=True)
    linecache.cache[path] = (len(source), None, decode_source(source).splitlines(keepends=True), path)
    stem = os.path.splitext(os.path.basename(path))[0]
    spec = spec_from_file_location(stem, path)
    module = module_from_spec(spec) if spec else ModuleType(stem)
    sys.modules.setdefault(stem, module)
    exec(code, vars(module))
    f = _find(module, name)
    samples = _declared_samples(module, f, name)
    function = Function(f, samples=samples, seeded=takes_seed(f, 1 if samples is None else 2))
    function.bugs = (NotACost,)
    return function


def _forget_shadowed_modules(folder: str, preloaded: set[str]) -> None:
    """Forget the modules that this worker imported under names that the user's folder has too."""
    for top in {name.partition(".")[0] for name in sys.modules} - preloaded - set(sys.builtin_module_names):
        spec = PathFinder.find_spec(top, [folder])
        # A folder without __init__.py gives way to any installed package, but should not to gftui's.
        if spec and (spec.origin or top == "core"):
            for name in [name for name in sys.modules if name.partition(".")[0] == top]:
                del sys.modules[name]
            if not spec.origin:
                sys.modules[top] = ModuleType(top)
                sys.modules[top].__path__ = [os.path.join(folder, top)]


def _find(module: ModuleType, name: str) -> Any:
    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            own = [
                k for k, v in vars(module).items() if inspect.isfunction(v) and v.__globals__ is vars(module)
            ]
            listing = f" It defines {', '.join(own[:MAX_LISTED])}." if own else ""
            raise InputError(f"It has no function '{name}'.{did_you_mean(name, own) or listing}")
        found = getattr(found, part)
    if not callable(found):
        raise InputError(f"'{name}' is of type {type(found).__name__}, not a function.")
    return found


def _declared_samples(module: ModuleType, f: Any, name: str) -> Any:
    """The file's `samples`, if the function takes a batch."""
    try:
        parameters = list(inspect.signature(f).parameters.values())
    except (TypeError, ValueError):  # compiled functions may have no signature
        return None
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    required = [p.name for p in positional if p.default is p.empty and p.name != SEED_NAME]
    samples = getattr(module, "samples", None)
    if len(required) > 2 or (len(required) == 2 and samples is None):
        raise InputError(
            f"{name}({', '.join(required)}) must take the whole point as one array, as in {name}(x). "
            f"For a mean of losses, write {name}(x, batch) and set `samples` in the file."
        )
    return samples if len(required) == 2 or [p.name for p in positional[1:2]] == ["batch"] else None
