"""The explorer under Textual's Pilot."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual.events import Key
from textual.geometry import Offset
from textual.keys import key_to_character

from gftui.app.content import Unexpected
from gftui.app.explorer import Explorer
from gftui.app.widgets import PictureWidget
from gftui.session.loading import APART
from gftui.session.specification import Specification


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def experiment(self):
        return self.app.state.experiment

    @property
    def text(self):
        shown = [widget for widget in self.app.main_screen.query(PictureWidget) if widget.display]
        return "\n".join(line for widget in shown for line in widget.picture.lines())

    @property
    def status(self):
        return "".join(
            text for text, _ in (*self.app.main_screen.footer.notice, *self.app.main_screen.status.words)
        )

    @property
    def panels(self):
        return self.app.main_screen.panels.shown

    @property
    def note(self):
        return str(self.app.screen.note.content)

    def curves(self, view):
        [panel] = [panel for panel in self.panels if panel.view == view]
        return {curve.label: curve for curve in panel.sheet.plots[0].curves}

    async def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, f"gave up waiting, with this on the screen:\n{self.text}"
            await asyncio.sleep(0.002)

    async def settle(self):
        app = self.app
        await self.until(lambda: not (app.keys_pending or app.workers))
        await self.pilot.pause(0)
        await self.until(lambda: app.painted is app.state and not app.scheduler.busy)
        await self.pilot.pause(0)
        await self.until(lambda: len(app.screen_stack) > 1 or app.main_screen.panels.is_drawn)
        self.check_for_faults()

    def check_for_faults(self):
        said = [panel.sheet.note for panel in self.panels] + [text for text, _ in self.app.message]
        assert not [words for words in said if isinstance(words, Unexpected)]
        assert "gftui could not" not in self.text

    async def type(self, *keys):
        """Pilot's own `press` waits, after each key, for the whole process to fall idle."""
        for key in keys:
            self.app.post_message(Key(key, key if len(key) == 1 else key_to_character(key)))
        await self.pilot.pause(0)
        await self.until(lambda: not self.app.keys_pending)

    async def press(self, *keys):
        await self.type(*keys)
        await self.settle()

    async def click(self, panel, column, row):
        await self.pilot.click("#panels", offset=panel.region.offset + Offset(column, row))
        await self.settle()

    async def enter(self, key, text):
        await self.press(key, *text, "enter")


@asynccontextmanager
async def exploring(problem=None, size=(140, 42), screen=None, **settings):
    state = Specification({"problem": problem} | settings, screen or {}).loaded(APART)
    try:
        async with Explorer(state).run_test(size=size) as pilot:
            yield User(pilot)
    finally:
        state.experiment.problem.close()
