"""The explorer in a real pseudo-terminal, in tmux, and through OpenSSH on loopback."""

import getpass
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import termios
import time
from pathlib import Path

import psutil
import pytest

from tests.terminal import GFTUI, Terminal, has_braille

LEAVES_FULL_SCREEN, SHOWS_CURSOR, MOUSE_OFF = b"\x1b[?1049l", b"\x1b[?25h", b"\x1b[?1000l"
SIMULATOR = """
import os, sys, time
with open("started", "a") as log:
    print(os.getpid(), os.getppid(), file=log)
time.sleep(600 if len(open("started").readlines()) > 5 else 0)
print((float(sys.argv[1]) - 2) ** 4)
"""


def needed(program):
    path = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("GFTUI_TEST_EVERYTHING") else pytest.skip)(
            f"{program} is not installed"
        )
    return path


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_it_draws_tunes_resizes_and_falls_silent():
    with Terminal([*GFTUI, "3(x-5)^4 + 2(y-1)^2", "--start", "4,3"], (80, 24)) as terminal:
        terminal.expect("3(x − 5)⁴ + 2(y − 1)²", "derivative error", "Unfinished")
        assert has_braille(terminal.text)
        terminal.type("DD")
        terminal.expect("0.005")
        terminal.resize(140, 42)
        terminal.until(lambda: "q quit" in terminal.text.splitlines()[41])
        terminal.read_until_quiet(1, first=1)
        assert terminal.read(1.2) == b""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the process's libraries as Linux lists them")
def test_what_the_race_needs_is_imported_while_idle():
    with Terminal(GFTUI) as terminal:
        terminal.expect("Stalled")
        process = psutil.Process(terminal.process.pid)
        wait_for(lambda: any("scipy/optimize" in part.path for part in process.memory_maps()))


def test_a_screen_that_was_sent_only_its_changes_is_as_if_drawn_afresh():
    """They go through Textual's private `App._display`, which a new version may alter."""
    words = [*GFTUI, "bowl", "--method", "central", "--view", "surface"]
    with (
        Terminal([*words, "--turn", "20"], (80, 24)) as fresh,
        Terminal([*words, "--turn", "0"], (80, 24)) as turned,
    ):
        for terminal in (fresh, turned):
            terminal.expect("surface over", "end  f =", "q quit")
            terminal.read_until_quiet(0.5, first=0.5)
        assert turned.text != fresh.text
        turned.type("\x1b[C" * 2)
        turned.until(lambda: fresh.read(0.01) is not None and turned.text == fresh.text)


def test_keys_that_arrive_together_act_in_order():
    with Terminal(GFTUI, (100, 30)) as terminal:
        terminal.expect("Stalled")
        terminal.type("fq\x7f(u-2)^2\rmcentral\r=0.25\rD")
        terminal.expect("(u − 2)²", "central · constant step", " 0.5 ")


@pytest.mark.parametrize("ending", ["q", "\x03", signal.SIGTERM, signal.SIGHUP])
def test_every_way_out_restores_the_terminal(ending):
    with Terminal([*GFTUI, "rosenbrock", "--iters", "5000000"]) as terminal:
        terminal.expect("Running: iteration")
        terminal.type(ending) if isinstance(ending, str) else terminal.process.send_signal(ending)
        assert terminal.exit_code() == 0
        tail = terminal.output[-600:]
        assert all(code in tail for code in (LEAVES_FULL_SCREEN, SHOWS_CURSOR, MOUSE_OFF))
        assert termios.tcgetattr(terminal.master) == terminal.modes_before
        assert b"Traceback" not in terminal.output


@pytest.mark.parametrize("controlling", [True, False])
def test_it_ends_when_its_terminal_goes_with_or_without_a_signal(controlling):
    with Terminal(GFTUI, controlling=controlling) as terminal:
        terminal.expect("Stalled")
        terminal.hang_up()
        wait_for(lambda: terminal.process.poll() is not None)


@pytest.mark.parametrize(
    "variables, forbidden, braille",
    [
        ({"COLORTERM": "", "PYTHONIOENCODING": "latin-1"}, rb"[34]8;2;", True),
        ({"TERM": "xterm", "COLORTERM": ""}, rb"[34]8;[25];", True),
        ({"TERM": "linux", "COLORTERM": ""}, rb"[34]8;[25];", False),
        ({"NO_COLOR": "1"}, rb"[\[;](3[0-8]|4[0-8]|9[0-7])[;m]", True),
    ],
)
def test_it_uses_only_what_the_terminal_has(variables, forbidden, braille):
    with Terminal([*GFTUI, "--method", "nesterov"], (80, 24), **variables) as terminal:
        terminal.expect("nesterov ± sd", "exact", "central")
        assert has_braille(terminal.text) == braille
        terminal.type("8")
        terminal.expect("diverged", "Best: f")
        assert not re.search(forbidden, terminal.output)
        terminal.type("m")
        terminal.expect("Type to search", "scipy's simplex")
        rows = {
            line[2:10].strip(): terminal.screen.buffer[y][3] for y, line in enumerate(terminal.screen.display)
        }
        assert rows["nesterov"]._replace(data="") != rows["spsa"]._replace(data="")
        assert rows["spsa"].fg != rows["spsa"].bg or rows["spsa"].fg == "default"


def test_explore_opens_on_a_function_that_prints():
    code = "import gftui; gftui.explore(lambda x: print('chatter') or (x[0] - 3) ** 2, [0]); print('back')"
    with Terminal([sys.executable, "-c", code]) as terminal:
        # On a busy machine even this function can look slow enough to be asked about.
        while not ("Converged" in terminal.text and "Measured noise" in terminal.text):
            terminal.until(lambda: "Enter starts" in terminal.text or "Measured noise" in terminal.text)
            terminal.type("\r")
            terminal.read_until_quiet(0.2, first=0.2)
        terminal.type("q")
        assert terminal.exit_code() == 0
        assert b"chatter" not in terminal.output
        assert b"back" in terminal.output


@pytest.mark.parametrize("answer, runs", [("y", True), ("", False)])
def test_a_file_that_names_a_program_shows_it_and_asks(answer, runs, tmp_path):
    (tmp_path / "a.toml").write_text("""version = 1
[experiment]
command = "sh -c 'touch ran; echo 1' {a}"
start = 1
budget = 1
""")
    with Terminal([*GFTUI, "run", "a.toml"], cwd=tmp_path) as terminal:
        terminal.expect("touch ran", "Run it?")
        assert not (tmp_path / "ran").exists()
        terminal.type(f"{answer}\r")
        assert terminal.exit_code() == (0 if runs else 2)
    assert (tmp_path / "ran").exists() == runs


def test_inside_tmux(tmp_path):
    tmux = [needed("tmux"), "-u", "-f", os.devnull, "-S", str(tmp_path / "s")]
    try:
        with Terminal([*tmux, "new-session", shlex.join(GFTUI)], (100, 30)) as terminal:
            terminal.expect("Stalled", "q quit")
            assert has_braille(terminal.text)
            terminal.type("D3")
            terminal.expect("0.02", "landscape", "minimum")
            terminal.type("q")
            assert terminal.exit_code() == 0
    finally:
        subprocess.run([*tmux, "kill-server"], capture_output=True)


@pytest.fixture
def ssh(tmp_path):
    """Builds the command that runs gftui through a server of our own, with throwaway keys."""
    server, client, keygen = map(needed, ("sshd", "ssh", "ssh-keygen"))
    for name in ("host", "user"):
        subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/user.pub\n"
        "PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
    )
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")

    def command(*words, slow=False):
        link = shlex.join([sys.executable, str(Path(__file__).parents[2] / "slow_link.py"), str(port)])
        remote = f"cd {shlex.quote(str(tmp_path))} && LANG=C.UTF-8 exec {shlex.join([*GFTUI, *words])}"
        options = [f"UserKnownHostsFile={tmp_path}/known", "BatchMode=yes", *[f"ProxyCommand={link}"] * slow]
        login = ["-i", str(tmp_path / "user"), "-p", str(port), f"{getpass.getuser()}@127.0.0.1"]
        return [client, "-t", "-F", os.devnull, *(f"-o{option}" for option in options), *login, remote]

    with subprocess.Popen([server, "-D", "-e", "-f", tmp_path / "config"], stderr=subprocess.PIPE) as daemon:
        try:
            said = daemon.stderr.readline().decode()
            if "listening" not in said:
                (pytest.fail if os.environ.get("GFTUI_TEST_EVERYTHING") else pytest.skip)(f"sshd: {said}")
            yield command
        finally:
            daemon.terminate()


def test_on_a_slow_link_a_turning_surface_builds_no_backlog(ssh):
    with Terminal(ssh("bowl", "--view", "surface", "--zoomed", slow=True)) as terminal:
        terminal.expect("minimum")
        terminal.read_until_quiet(0.5, first=0.5)
        before = len(terminal.output)
        terminal.type("\x1b[C")
        frame = terminal.read_until_quiet(1)[1]
        for _ in range(45):
            terminal.type("\x1b[C")
            terminal.read_until_quiet(0, first=0)
            time.sleep(1 / 30)
        released = len(terminal.output)
        terminal.type("D")
        terminal.expect(" 0.002 ")
        assert released > before + frame
        assert len(terminal.output) - released < 4 * frame


def test_on_a_slow_link_a_held_key_skips_frames_and_builds_no_backlog(ssh):
    with Terminal(ssh("rosenbrock", "--method", "nesterov", "--view", "landscape", slow=True)) as terminal:
        terminal.expect("Unfinished", "minimum", "derivative error")
        terminal.read_until_quiet(0.5, first=0.5)
        before = len(terminal.output)
        for key in "aA" * 30 + "D":
            terminal.type(key)
            terminal.read_until_quiet(0, first=0)
            time.sleep(1 / 30)
        while terminal.read(0):
            pass
        released = len(terminal.output)
        terminal.expect(" 0.002 ")
        assert released > before
        assert len(terminal.output) - released < 80_000  # a few frames, and not sixty
        terminal.type("q")
        assert terminal.exit_code() == 0
        assert LEAVES_FULL_SCREEN in terminal.output


def test_a_dropped_connection_leaves_no_process_and_loses_no_evaluation(ssh, tmp_path):
    (tmp_path / "sim.py").write_text(SIMULATOR)
    started = tmp_path / "started"
    words = ["--command", f"{sys.executable} sim.py {{a}}", "--start", "0", "--journal", "calls.jsonl"]
    with Terminal(ssh(*words)) as terminal:
        terminal.expect("Enter starts this run")
        terminal.type("\r")
        terminal.until(lambda: len(started.read_text().splitlines()) == 6)
        simulator, explorer = map(int, started.read_text().splitlines()[-1].split())
        family = [simulator, explorer, *(child.pid for child in psutil.Process(explorer).children(True))]
    wait_for(lambda: all(map(gone, family)))
    assert len((tmp_path / "calls.jsonl").read_text().splitlines()) == 1 + 5


def test_a_local_terminal_is_not_paced_and_is_left_owing_no_answer():
    with Terminal([*GFTUI, "bowl", "--view", "surface", "--zoomed"], NO_COLOR="") as terminal:
        terminal.expect("minimum", "▀")
        for _ in range(3):  # a terminal is asked again only once its answer has been heard
            asked = terminal.output.count(b"\x1b[6n")
            terminal.type("\x1b[C")
            terminal.until(lambda asked=asked: terminal.output.count(b"\x1b[6n") > asked)
        terminal.type("\x1b[Cq")
        assert terminal.exit_code() == 0
        assert b"[1;1R" not in terminal.output  # which the terminal would echo, once gftui had left


def test_a_journal_is_shown_while_another_process_writes_it(tmp_path):
    (tmp_path / "sim.py").write_text(SIMULATOR)
    run = [
        *GFTUI,
        "run",
        "--command",
        f"{sys.executable} sim.py {{x}}",
        "--start",
        "0",
        "--journal",
        "j.jsonl",
    ]
    with Terminal(run, cwd=tmp_path) as writer:
        writer.expect("Journal:")
        with Terminal([*GFTUI, "j.jsonl"], (80, 24), cwd=tmp_path) as viewer:
            viewer.expect("5 calls", "f by call", "Best, call")
            viewer.type("3")
            viewer.expect("x by call")
            viewer.type("q")
            assert viewer.exit_code() == 0
        writer.process.terminate()
        assert writer.exit_code() == 130
