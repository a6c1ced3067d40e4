"""Key press to finished repaint in a real pseudo-terminal, beside a plainly written explorer.

python -m benchmarks.keys --baseline "OTHER/bin/python benchmarks/naive_explorer.py"
"""

import argparse
import shlex
import subprocess
import time
from statistics import median

import psutil

from tests.terminal import GFTUI, Terminal, has_braille

WORK = ["rosenbrock", "--method", "nesterov", "--iters", "2000", "--runs", "25"]
KEYS = "DDDAdddddaaaD"  # each leads to a setting that has not been seen
TYPED = ["0.0123", "0.00321", "0.0456", "0.000789", "0.0777"]
REPEAT_SECONDS, HELD = 1 / 30, "d" * 15


def opened(command):
    terminal = Terminal(command)
    while not has_braille(terminal.output.decode(errors="ignore")):
        assert terminal.read(30), terminal.text
    seconds = time.perf_counter() - terminal.began
    terminal.read_until_quiet(0.8, first=0.8)
    return terminal, seconds


def answer(terminal, keys, quiet=0.5):
    sent = time.perf_counter()
    terminal.type(keys)
    last, count = terminal.read_until_quiet(quiet)
    return last - sent, count


def held(terminal):
    """From the last repeat of a held key to the last byte."""
    for key in HELD:
        sent = time.perf_counter()
        terminal.type(key)
        last = sent
        while (left := sent + REPEAT_SECONDS - time.perf_counter()) > 0:
            last = time.perf_counter() if terminal.read(left) else last
    return (at_rest(terminal) or last) - sent


def at_rest(terminal):
    """When the last byte came, if any did. A program with work to do can be silent, but not idle."""
    last = None
    while True:
        before = processor_seconds(terminal)
        last = terminal.read_until_quiet(0.4, first=0.4)[0] or last
        if processor_seconds(terminal) - before < 0.015:
            return last


def processor_seconds(terminal):
    return sum(psutil.Process(terminal.process.pid).cpu_times()[:2])


def idle(terminal):
    before = processor_seconds(terminal)
    count = terminal.read_until_quiet(3, first=3)[1]
    return count, (processor_seconds(terminal) - before) / 3


def measure(command, can_type):
    terminal, start = opened(command)
    with terminal:
        seconds, sizes = zip(*(answer(terminal, key) for key in KEYS), strict=True)
        figures = {"key, median (ms)": 1e3 * median(seconds), "key, worst (ms)": 1e3 * max(seconds)}
        figures |= {"bytes a key": median(sizes), "first plot (ms)": 1e3 * start}
        figures["held key, after the last repeat (ms)"] = 1e3 * held(terminal)
        typed = []
        for value in TYPED if can_type else ():
            answer(terminal, f"={value}")
            typed.append(answer(terminal, "\r")[0])
        figures["typed δ (ms)"] = 1e3 * median(typed or seconds)  # to the baseline, every value is a new one
        count, share = idle(terminal)
    return figures | {"idle bytes": count, "idle processor (%)": 100 * share}


def command_ms(*words):
    began = time.perf_counter()
    subprocess.run([*GFTUI, *words], check=True, capture_output=True)
    return 1e3 * (time.perf_counter() - began)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--baseline", required=True, help="the command that starts the other explorer")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rounds = [
        (measure(GFTUI + WORK, True), measure(shlex.split(options.baseline), False))
        for _ in range(options.rounds)
    ]
    print("| | gftui | Baseline | Ratio |\n|---|---|---|---|")
    for name in rounds[0][0]:
        ours, theirs = (median(pair[side][name] for pair in rounds) for side in (0, 1))
        print(
            f"| {name} | {ours:,.1f} | {theirs:,.1f} | {f'{theirs / ours:.1f}×' if ours and theirs else ''} |"
        )
    for word in ("--help", "list"):
        print(f"| `gftui {word}` (ms) | {median(command_ms(word) for _ in range(7)):.0f} | | |")


if __name__ == "__main__":
    main()
