"""What differs between Windows and Unix: command lines, pipes, process trees and file locks."""

import faulthandler
import os
import re
import select
import shlex
import shutil
import signal
import stat
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar
from weakref import WeakSet

T = TypeVar("T")
Process = subprocess.Popen[bytes]

WINDOWS = sys.platform == "win32"
# Popen.wait first sleeps for a millisecond, which is as long as a quick program takes.
FIRST_SLEEP_SECONDS, SLEEP_GROWTH, LONGEST_SLEEP_SECONDS = 2e-5, 1.5, 0.01

# A forked copy of these would hold a lock, or hide from the reaper that gftui has ended.
_closed_in_forks: WeakSet[IO[bytes]] = WeakSet()


def wait_for(condition: Callable[[], T], seconds: float) -> T:
    """The condition's value, as soon as it is true or the time is up."""
    deadline, sleep = time.monotonic() + seconds, FIRST_SLEEP_SECONDS
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(sleep)
        sleep = min(SLEEP_GROWTH * sleep, LONGEST_SLEEP_SECONDS)
    return value


def split_command(command: str) -> list[str]:
    """As a Unix shell would, except that on Windows a backslash belongs to a path."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", "" if WINDOWS else "\\"
    return list(words)


if sys.platform == "win32":
    import _winapi
    import ctypes
    import msvcrt
    import struct

    SHELL = 'cmd /c "…"'
    join_command, inherited_number = subprocess.list2cmdline, msvcrt.get_osfhandle
    _PROGRAMS = (".com", ".exe", ".bat", ".cmd")
    # Nobody else can read a locked byte, and filelock and portalocker lock the first. This is past the end.
    _LOCKED_BYTE = 1 << 40
    _CREATE_SUSPENDED, _EXTENDED_LIMIT_INFORMATION = 0x4, 9
    _KILL_ON_JOB_CLOSE, _DIE_ON_UNHANDLED_EXCEPTION = 0x2000, 0x400  # the second prevents a dialog
    # A JOBOBJECT_EXTENDED_LIMIT_INFORMATION that sets only its LimitFlags.
    _LIMITS = struct.pack("2qI2NIN2I6q4N", 0, 0, _KILL_ON_JOB_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION, *[0] * 16)
    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)

    class ProcessTrees:
        """Each process gets a job object, whose processes Windows ends when its handle closes."""

        def __init__(self) -> None:
            self._jobs: dict[Process, int] = {}

        def start(self, words: Sequence[str], folder: str, passed: Sequence[int], **streams: Any) -> Process:
            import psutil  # type: ignore[import-untyped]

            handles = list(map(inherited_number, passed))
            for handle in handles:
                os.set_handle_inheritable(handle, True)
            process = subprocess.Popen(
                _command_line(find_program(words[0], folder) or words[0], words[1:]),
                cwd=folder,
                startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles}),
                # Suspended, so that it starts nothing before it is in the job.
                creationflags=subprocess.CREATE_NO_WINDOW | _CREATE_SUSPENDED,
                **streams,
            )
            job = self._jobs[process] = _kernel32.CreateJobObjectW(None, None)
            if not (
                _kernel32.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, _LIMITS, len(_LIMITS))
                and _kernel32.AssignProcessToJobObject(job, process._handle)  # type: ignore[attr-defined]
            ):
                process.kill()
                raise ctypes.WinError(ctypes.get_last_error())
            psutil.Process(process.pid).resume()
            return process

        def kill(self, process: Process) -> None:
            if job := self._jobs.pop(process, None):
                _kernel32.TerminateJobObject(job, 1)
                _winapi.CloseHandle(job)

        terminate = kill  # Windows cannot ask a program without a window to end

        def close(self) -> None:
            """Nothing was started but the trees."""

    def find_program(word: str, folder: str) -> str | None:
        paths = [*(os.path.join(folder, word + suffix) for suffix in ("", *_PROGRAMS)), shutil.which(word)]
        return next((p for p in paths if p and p.lower().endswith(_PROGRAMS) and os.path.isfile(p)), None)

    def _command_line(program: str, arguments: Sequence[str]) -> str:
        if not program.lower().endswith((".bat", ".cmd")):
            return join_command([program, *arguments])
        # cmd.exe reads a batch file's arguments as commands (CVE-2024-24576), except between quotes.
        words = [os.path.normpath(program), *arguments]
        if re.search(r"[%\r\n]", "".join(words)):
            raise OSError(0, "a batch file would read a % or a line break in its command as code")
        line = " ".join(word if re.fullmatch(r"[\w.:/\\+-]+", word) else _quoted(word) for word in words)
        return f'"{os.environ["COMSPEC"]}" /d /v:off /s /c "{line}"'

    def _quoted(word: str) -> str:
        """Quotes are doubled, and so are backslashes before a quote, which would escape it."""
        return '"' + re.sub(r'(\\*)("|$)', r"\1\1\2\2", word) + '"'

    def link_folder(source: Path, place: Path) -> None:
        """A symbolic link needs a privilege, which a junction does not."""
        _winapi.CreateJunction(str(source), str(place))

    def inherited_descriptor(number: int) -> int:
        return msvcrt.open_osfhandle(number, 0)

    def show_stack_when_terminated() -> None:
        """Windows ends a process without warning."""

    def readable(pipes: Sequence[int], seconds: float) -> list[int]:
        return wait_for(lambda: list(filter(_is_readable, pipes)), seconds)

    def _is_readable(pipe: int) -> bool:
        with suppress(BrokenPipeError):
            return _winapi.PeekNamedPipe(msvcrt.get_osfhandle(pipe))[0] != 0
        return True

    def _set_lock(file: IO[bytes], locked: bool) -> None:
        file.seek(_LOCKED_BYTE)
        try:
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)
        finally:
            file.seek(0)

else:
    import fcntl

    from core.evaluation.backends import reaper

    SHELL = "sh -c '…'"
    join_command, inherited_number, inherited_descriptor = shlex.join, int, int
    link_folder = os.symlink
    os.register_at_fork(after_in_child=lambda: [file.close() for file in _closed_in_forks])

    class ProcessTrees:
        """Each process leads a session and its process group. The reaper ends those that outlive gftui."""

        _reaper: Process | None = None

        def start(self, words: Sequence[str], folder: str, passed: Sequence[int], **streams: Any) -> Process:
            if self._reaper is None:
                self._reaper = subprocess.Popen(
                    [sys.executable, "-I", "-S", reaper.__file__],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
                _closed_in_forks.update(filter(None, [self._reaper.stdin]))
            process = subprocess.Popen(words, cwd=folder, pass_fds=passed, start_new_session=True, **streams)
            self._tell_reaper(process.pid)
            return process

        def terminate(self, process: Process) -> None:
            reaper.signal_group(process.pid, signal.SIGTERM)

        def kill(self, process: Process) -> None:
            reaper.signal_group(process.pid, signal.SIGKILL)
            self._tell_reaper(-process.pid)

        def close(self) -> None:
            if self._reaper:
                self._reaper.kill()
                self._reaper.communicate()
                self._reaper = None

        def _tell_reaper(self, group: int) -> None:
            if self._reaper and self._reaper.stdin:
                with suppress(BrokenPipeError):
                    self._reaper.stdin.write(b"%d\n" % group)

    def find_program(word: str, folder: str) -> str | None:
        return shutil.which(os.path.join(folder, word) if os.sep in word else word)

    def show_stack_when_terminated() -> None:
        faulthandler.register(signal.SIGTERM, all_threads=False, chain=True)

    def readable(pipes: Sequence[int], seconds: float) -> list[int]:
        """Those that have data or have ended. Only for pipes: macOS cannot poll a device."""
        poll = select.poll()
        for pipe in pipes:
            poll.register(pipe, select.POLLIN)
        return [pipe for pipe, _ in poll.poll(max(seconds, 0) * 1000)]

    def _set_lock(file: IO[bytes], locked: bool) -> None:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN)


def remove_tree(root: str | Path) -> bool:
    """Whether it is gone. Links are removed, and not followed."""
    shutil.rmtree(root, ignore_errors=True)
    for folder, inner, files in os.walk(root):  # what is left may be read-only
        inner[:] = [name for name in inner if not is_link(os.path.join(folder, name))]
        for path in (os.path.join(folder, name) for name in (*inner, *files * WINDOWS)):
            with suppress(OSError):
                if os.path.isdir(path) or os.stat(path).st_nlink == 1:
                    os.chmod(path, stat.S_IRWXU)
    shutil.rmtree(root, ignore_errors=True)
    return not os.path.exists(root)


def is_link(path: str) -> bool:
    return os.path.islink(path) or bool(getattr(os.lstat(path), "st_reparse_tag", 0))


def lock(file: IO[bytes]) -> bool:
    """False if the file is locked already. Anyone can still read it."""
    _closed_in_forks.add(file)
    try:
        _set_lock(file, True)
    except OSError as error:  # some cluster file systems have no locks
        return not isinstance(error, PermissionError if WINDOWS else BlockingIOError)
    return True


def release(file: IO[bytes], remove: str | None) -> None:
    """Unlock and close a file. `remove` is its path, to remove it before another run can take it."""
    if WINDOWS and remove:  # which cannot remove an open file
        file.close()
    if remove:
        with suppress(OSError):
            os.unlink(remove)
    with suppress(OSError, ValueError), file:
        _set_lock(file, False)  # closing is not enough while a new fork still has its copy
