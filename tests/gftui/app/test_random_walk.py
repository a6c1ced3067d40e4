"""Random keys, clicks and resizes. GFTUI_WALK=5000 makes the walk long."""

import gc
import os
import random
from dataclasses import replace

import psutil
import pytest

from gftui.app import content, looking
from gftui.app.commands import COMMANDS
from gftui.jobs.job import Immediate
from gftui.plot.numbers import as_json
from gftui.plot.paint import paint
from tests.piloting import exploring

STEPS = int(os.environ.get("GFTUI_WALK", 150))
KEYS = [key for command in COMMANDS.values() for key in command.keys if key not in ("q", "colon", "s", "o")]
TEXTS = [
    "abs",
    "saddle",
    "chain",
    "regression",
    "1/x",
    "ln(x)+y^2",
    "7",
    "nest",
    "spsa",
    "auto",
    "adam",
    "poly",
]
TEXTS += ["1e-300", "1e300", "0", "-1", "1,2", "nan", "3", "[/]", "界"]
SIZES = [(10, 3), (1, 1), (40, 10), (80, 24), (120, 30), (140, 42), (200, 60)]


async def act(user, rng):
    app, roll = user.app, rng.random()
    if len(app.screen_stack) > 1:
        if roll < 0.6:
            await user.type(*rng.choice(TEXTS), "enter")
        await user.until(lambda: not (app.keys_pending or app.workers))
        if len(app.screen_stack) > 1:
            await user.type("escape")
    elif roll < 0.05:
        await user.pilot.resize_terminal(*rng.choice(SIZES))
    elif roll < 0.2:
        width, height = app.size  # the last row is the footer, which has quit in it
        if height > 8:
            await user.pilot.click(offset=(rng.randrange(width), rng.randrange(height - 1)))
    else:
        await user.type(rng.choice(KEYS + list("dDaAfm") * 2))


async def check_nothing_is_stale(user):
    """What is on the screen is what a fresh computation of the state gives."""
    app = user.app
    app.play(None)
    looking.stop_reading(app)
    app.scheduler.approve()
    app.repaint()
    await user.settle()
    for panel in user.panels:
        fresh = content.sheet_of(panel.view, app.state, Immediate())
        if not app.state.lesson:
            assert as_json(replace(panel.sheet, note=fresh.note)) == as_json(fresh)
            assert panel.sheet.note.startswith(fresh.note)
        shown = app.main_screen.panels.picture.part(*panel.region)
        assert shown.lines() == paint(panel.sheet, *panel.region.size, app.look, panel.axes)[0].lines()


@pytest.mark.parametrize("seed", [1, 2])
async def test_a_random_walk_leaves_no_crash_no_stale_plot_and_flat_memory(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, memory = random.Random(seed), []
    async with exploring("bowl", iters=40) as user:
        for step in range(1, STEPS + 1):
            await act(user, rng)
            user.check_for_faults()
            if step % 50 == 0:
                while len(user.app.screen_stack) > 1:
                    await act(user, rng)
                if user.experiment.plan.runs * user.experiment.plan.calls < 20_000:
                    await check_nothing_is_stale(user)
                gc.collect()
                memory.append(psutil.Process().memory_info().rss)
        assert user.app.is_running
    half = len(memory) // 2
    assert max(memory[half:]) - memory[half] < 80e6, memory
