"""What the keys that open a dialog do."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

from core.methods.catalogue import OPTIONS
from core.model.errors import InputError
from core.model.experiment import DEFINITIONS, Experiment
from core.sources.builtin import BUILTINS
from gftui import views
from gftui.app import edits, looking
from gftui.app.content import views_for
from gftui.app.controller import Controller
from gftui.app.dialogs import Finish, Form, FormField, Page, Picker, PickerRow, Prompt, help_page, matching
from gftui.app.tunables import prepare
from gftui.messages.phrases import SYMBOLS, headline, printable
from gftui.plot.export import export as write_view
from gftui.session import saved, specification
from gftui.session.files import Exists
from gftui.session.loading import APART, load, names_code
from gftui.session.settings import (
    DATA_SETTINGS,
    PROBLEM_SETTINGS,
    RUN_SETTINGS,
    SETTINGS,
    TABLE_SETTINGS,
    Values,
    revised,
    typed,
    unmistakable,
    values_of,
    with_method,
)
from gftui.session.view_state import VIEWS


def _showing(app: Controller, experiment: Experiment) -> Finish:
    return lambda: app.show(app.state.showing(experiment))


def _among(rows: list[PickerRow]) -> Callable[[str], tuple[list[PickerRow], str]]:
    return lambda text: (matching(rows, text), "")


def option(app: Controller, name: str) -> None:
    """The method, or the step rule."""
    experiment = app.state.experiment
    if name == "rule" and not experiment.is_descent:
        raise InputError(f"{experiment.method} takes no step rule.")

    def choose(value: str) -> Finish:
        return _showing(
            app, with_method(experiment, value) if name == "method" else revised(experiment, {name: value})
        )

    rows = [PickerRow(value, value, option.summary) for value, option in OPTIONS[name].items()]
    app.push_screen(Picker(name.capitalize(), _among(rows), getattr(experiment, name).name, choose))


def view(app: Controller) -> None:
    def choose(name: str) -> Finish:
        return lambda: edits.change(app, view=name, zoomed=False)

    rows = [PickerRow(name, f"{view.key}  {name}", view.summary) for name, view in VIEWS.items()]
    app.push_screen(Picker("View", _among(rows), app.state.view, choose))


def _loaded(app: Controller, values: Values) -> Experiment:
    """Another function, with as much of the present method as suits it."""
    options = replace(app.options, journal=None, resume=None) if names_code(values) else APART
    experiment = load(values, options)
    if experiment.problem.costly:
        app.problems.append(experiment.problem)
    if experiment.problem.costly or experiment.problem.fit:
        return experiment
    for name, definition in DEFINITIONS.items():
        if definition.portable and name not in values:
            with suppress(InputError):
                experiment = replace(experiment, **{name: getattr(app.state.experiment, name)})
    return experiment


def function(app: Controller) -> None:
    builtins = [PickerRow(name, name, f"{b.reading}: {b.teaches}") for name, b in BUILTINS.items()]

    def needs_more(text: str) -> bool:
        return "~" in text or bool(names_code({"problem": text}))

    def search(text: str) -> tuple[list[PickerRow], str]:
        from core.sources.formula.problem import formula_problem

        is_words = len(text) != 1 and text.replace("-", "").replace(" ", "").isalpha()
        found = matching(builtins, text) if is_words else []
        if not text.strip() or found:
            return found or builtins, ""
        if needs_more(text):
            return [PickerRow(text, "open", text)], "Enter, then give its start or its data."
        try:
            problem = formula_problem(text, {}, BUILTINS)
        except InputError as error:
            near = get_close_matches(text.strip().lower(), BUILTINS, cutoff=0.75) if len(text) < 40 else []
            return [choice for choice in builtins if choice.value in near], str(error)
        return [PickerRow(text, "formula", problem.reading)], f"Variables: {', '.join(problem.names[:20])}"

    def choose(text: str) -> Finish:
        if needs_more(text):
            return lambda: edit_all(app, {"problem": text, "command": "", "start": ""})
        return _showing(app, _loaded(app, {"problem": text}))

    prompt = "Type to search, or type a formula such as 3(x-5)^4 + 2(y-1)^2"
    app.push_screen(Picker("Function", search, app.state.experiment.problem.name, choose, prompt))


def setting(app: Controller, name: str) -> None:
    experiment = app.state.experiment

    def accept(text: str) -> Finish:
        return _showing(app, revised(experiment, {name: text.strip() or None}))

    def while_typing(text: str) -> None:
        with suppress(InputError):
            prepare(app.scheduler, experiment, [revised(experiment, {name: text})])

    now = typed(unmistakable(experiment.problem, {name: getattr(experiment, name)})[name])
    prompt = Prompt(SYMBOLS.get(name, name.replace("_", " ")), now, RUN_SETTINGS[name].help, accept)
    if name in ("delta", "alpha"):
        prompt.while_typing = while_typing
    app.push_screen(prompt)


def coordinates(app: Controller) -> None:
    names = app.state.experiment.problem.names

    def accept(text: str) -> Finish:
        state = specification.arranged(app.state, {"coordinates": text})
        return lambda: app.show(state)

    now = ",".join(names[i] for i in app.state.coordinates[: len(names)])
    app.push_screen(Prompt("Coordinates", now, specification.SCREEN_SETTINGS["coordinates"].help, accept))


def edit_all(app: Controller, begun: Mapping[str, str] = {}) -> None:
    experiment = app.state.experiment
    source = dict(experiment.problem.source)
    values = source | unmistakable(
        experiment.problem, {name: getattr(experiment, name) for name in RUN_SETTINGS}
    )
    blanks = {"runs": str(experiment.plan.runs), "dim": str(experiment.problem.n), "batch": "all"}
    blanks["iters"] = str(experiment.plan.steps) if experiment.is_descent else ""
    order = ["problem", "command", "cost", "template", *(n for n in RUN_SETTINGS if n not in OPTIONS)]
    order += ["maximize", "dim", "set", "data", "sigma", "loss", *TABLE_SETTINGS]
    fields = {n: FormField(typed(values.get(n)), blanks.get(n, ""), SETTINGS[n].help) for n in order}

    def accept(changed: dict[str, str]) -> Finish:
        given: dict[str, object] = {name: text or None for name, text in changed.items()}
        if not given.keys() & PROBLEM_SETTINGS.keys():
            return _showing(app, revised(experiment, given))
        another = given.get("problem") or given.get("command")
        kept = {
            n: v for n, v in source.items() if not another or (n in DATA_SETTINGS and "~" in str(another))
        }
        if names_code(given):  # the form still shows them
            kept |= {n: source[n] for n in ("cost", "set") if "cost" in source and n in source}
            kept |= {n: source[n] for n in ("template", "folder") if given.get("command") and n in source}
        start = {"start": fields["start"].value} if names_code(kept | given) else {}
        if names_code(kept) and not another:  # the same code, with the same variables and bounds
            return _showing(app, _loaded(app, values_of(experiment) | given))
        if "template" in kept:  # whose variables need their names
            start = {"start": typed(values_of(experiment)["start"])}
        constraints = {"subject_to": experiment.subject_to}  # which the form still shows
        return _showing(app, _loaded(app, kept | start | constraints | given))

    app.push_screen(Form("Experiment", fields, accept, begun))


def ask_for_file(
    app: Controller, heading: str, name: str, note: str, write: Callable[[Path, bool], str | None]
) -> None:
    """A file that exists is replaced only if its name is entered twice in a row."""
    warned: list[Path] = []

    def accept(text: str) -> Finish:
        path = Path(text.strip()).expanduser()
        again, warned[:] = warned == [path], []
        try:
            said = write(path, again)
        except Exists:
            warned.append(path)
            raise InputError(f"{path} exists. Press Enter again to replace it, or change the name.") from None
        return lambda: app.tell(said or f"Wrote {path}.")

    app.push_screen(Prompt(heading, name, note, accept, slow=True))


def save(app: Controller) -> None:
    state = app.state
    specification.check_nameable(state)
    note = "A .toml file. gftui FILE opens it again, with its pins and view."
    ask_for_file(app, "Save the experiment", "experiment.toml", note, partial(saved.save, state))


def export(app: Controller) -> None:
    state, shown = app.state, views_for(app.state, *app.size)[-1]
    if app.scheduler.busy:
        raise InputError("The view is not finished. Wait, or stop it with Esc, and then export it.")
    sheet = looking.as_shown(app, views.draw(shown, state, app.scheduler))
    note = "End it in .csv or .json for numbers, or .png, .svg or .pdf for a figure."
    note += " For the cost curves, press 1 first." * (shown == "error")
    write = partial(write_view, sheet, headline(state.experiment))
    ask_for_file(app, f"Export the {shown} view", f"{shown}.csv", note, write)


def figure(app: Controller) -> None:
    blanks = {"title": "the function and the method", "size": "to suit the view"}
    helps = {name: specification.SCREEN_SETTINGS[name].help for name in blanks}
    fields = {name: FormField(typed(getattr(app.state, name)), blanks[name], helps[name]) for name in blanks}

    def accept(changed: dict[str, str]) -> Finish:
        unset: dict[str, Any] = dict.fromkeys(changed)
        state = specification.arranged(
            replace(app.state, **unset), {n: text or None for n, text in changed.items()}
        )
        return lambda: app.show(state)

    app.push_screen(Form("Exported figures", fields, accept, {}))


def copy(app: Controller) -> None:
    command = specification.command_line(app.state)
    app.copy_to_clipboard(command)
    heading = "This command reproduces the screen (copied, if the terminal allows)"
    app.push_screen(Page(heading, printable(command)))


def help(app: Controller, keys_by_group: Mapping[str, list[tuple[str, str]]]) -> None:
    app.push_screen(help_page(keys_by_group))
