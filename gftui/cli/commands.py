"""The commands and their options."""

from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Any

import click

from core.model.errors import InputError, did_you_mean
from core.sources.builtin import BUILTINS
from gftui.cli import import_quickly
from gftui.session.settings import PROBLEM_SETTINGS, RUN_SETTINGS, Setting, option_name
from gftui.session.specification import SCREEN_SETTINGS

Completer = Callable[[click.Context, click.Parameter, str], list[Any]]
Sections = dict[str, list[click.Option]]

_REPEATABLE = ("set", "template", "subject_to")
_EXAMPLES = """\b
Examples:
  gftui                                        a live example
  gftui "3(x-5)^4 + 2(y-1)^2" --start 4,3      your own formula
  gftui run rosenbrock --method auto           minimise, without the app
  gftui grad "exp(x) sin y" --at 1,2           a gradient, and the δ to use
  gftui model.py:cost --start 1,2              a Python function
  gftui --command './sim {a} {b}' --start 1,2  a program
  gftui "y ~ a*exp(-b*x)" --data file.csv      a fit to data
"""


def _completing(names: Callable[[], Iterable[str]], or_file: bool = False) -> Completer:
    def complete(context: click.Context, parameter: click.Parameter, begun: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        found = [name for name in names() if name.startswith(begun)]
        return found if found or not or_file else [CompletionItem(begun, type="file")]

    return complete


def _option(name: str, metavar: str, help: str, choices: tuple[str, ...] = (), **more: Any) -> click.Option:
    """Without a metavar it is a flag. Values stay text here: settings are parsed in one place."""
    if choices or metavar in ("FILE", "DIR"):
        more["shell_complete"] = _completing(lambda: choices, or_file=not choices)
    more |= {"metavar": metavar} if metavar else {"is_flag": True, "default": None}
    return click.Option([option_name(name)], help=help, **more)


def _options(settings: Mapping[str, Setting], *names: str) -> list[click.Option]:
    chosen = [(name, setting) for name, setting in settings.items() if name in (names or settings)]
    return [_option(name, s.metavar, s.help, s.choices, multiple=name in _REPEATABLE) for name, s in chosen]


def _appearance(name: str, metavar: str, *choices: str) -> click.Option:
    """An option whose default can be set in the environment."""
    help = f"{', '.join(choices[:-1])} or {choices[-1]}."
    return _option(name, metavar, help, type=click.Choice(choices), envvar=f"GFTUI_{name.upper()}")


_PROBLEM = _options(PROBLEM_SETTINGS, *list(PROBLEM_SETTINGS)[1:])
_TRUST = _option("trust", "", "Run the program or Python code that a file names, without asking.")
_CALLS = [
    _option("timeout", "SECONDS", "End a call that takes longer, and count it as failed."),
    _option("jobs", "N", "Make up to N calls at once."),
    _option("scheduler", "ADDRESS", "Make the calls on a Dask cluster."),
    _option("journal", "FILE", "A new file for every call. Default: one whose path is shown."),
    _option("resume", "FILE", "Replay a journal's calls, and go on. It needs no other option."),
    _TRUST,
]
_PIN = _option("pin", "SETTINGS", "A curve to compare with, as in 'delta=0.1' or 'dim=100'.", multiple=True)
_MARKERS = _appearance("markers", "KIND", "braille", "block", "ascii")
_THEME = _appearance("theme", "NAME", "dark", "light")
_JSON = _option("json", "", "Print one JSON object.")
_FORCE = _option("force", "", "Replace files that exist.")
_SAVE = _option("save", "FILE", "Save the experiment as TOML.")
_EXPORT = _option("export", "FILE", "Write the view as .csv, .json, .png, .svg or .pdf.", multiple=True)
_COMMON = {"Problem": _PROBLEM, "Method": _options(RUN_SETTINGS), "Programs and Python functions": _CALLS}


class _Command(click.Command):
    """`module` does the work, in its function of the command's name. It is imported only to be run."""

    allow_extra_args = True

    def __init__(self, name: str, module: str, help: str, sections: Sections, *arguments: click.Argument):
        super().__init__(name, params=[*arguments, *chain(*sections.values())], help=help)
        self.module, self.sections = module, sections

    def invoke(self, context: click.Context) -> Any:
        if context.args:
            extra = " ".join(word.strip() for word in context.args)
            problem, root = context.params.get("problem"), context.find_root().command
            hint = (
                " Put a formula or a command in double quotes, and commas between values." if problem else ""
            )
            if problem and self.name == "explore" and isinstance(root, click.Group):
                hint = did_you_mean(problem, root.commands) or hint
            raise InputError(f"'{extra}' is left over.{hint}")
        work = getattr(import_quickly(f"gftui.cli.{self.module}"), f"{self.name}_command")
        return work({name: value for name, value in context.params.items() if value not in (None, ())})

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        for title, options in self.sections.items():
            with formatter.section(title):
                formatter.write_dl([row for option in options if (row := option.get_help_record(context))])


class _Group(click.Group):
    def parse_args(self, context: click.Context, words: list[str]) -> list[str]:
        """Anything that does not begin with a command is for the explorer."""
        own = words and (words[0] in self.commands or words[0] in ("--help", "--version"))
        completing = context.resilient_parsing and not words
        return super().parse_args(context, words if own or completing else ["explore", *words])

    def shell_complete(self, context: click.Context, begun: str) -> list[Any]:
        explore = self.commands["explore"]
        problems = explore.params[0].shell_complete(context, begun) if begun[:1] != "-" else []
        commands = super().shell_complete(context, begun)
        commands += explore.shell_complete(explore.make_context("", []), begun)
        return commands + [item for item in problems if item.type != "file" or not commands]

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(context, formatter)
        self.commands["explore"].format_options(context, formatter)


@click.group(
    cls=_Group,
    epilog=_EXAMPLES,
    options_metavar="[COMMAND] [PROBLEM]",
    subcommand_metavar="[OPTIONS]",
    context_settings={"max_content_width": 110},
)
@click.version_option(package_name="gftui", message="gftui %(version)s")
def gftui() -> None:
    """Explore optimisation without exact derivatives: see what δ does, and choose it.

    PROBLEM is a built-in name, a formula, file.py:function, a saved .toml experiment, a .jsonl journal, or a
    model with --data. Each command has its own --help, and --version gives the version.
    """


def _lesson_names() -> Iterable[str]:
    from gftui.lessons import BUILT_IN

    return BUILT_IN


def _add(name: str, help: str, **sections: list[click.Option]) -> None:
    """A command that takes a problem. Its sections follow the common ones, or replace those of their name."""
    problem = click.Argument(["problem"], required=False, shell_complete=_completing(lambda: BUILTINS, True))
    gftui.add_command(_Command(name, name, help, _COMMON | sections, problem))


_SCREEN = [*_options(SCREEN_SETTINGS), _PIN]
_DRAWN, _EXPORTED = [_MARKERS, _SAVE, _FORCE], [_MARKERS, _EXPORT, _SAVE, _FORCE]
_GRADIENT = [
    click.Option(["--at", "--start", "start"], metavar="X", help="The point, as in -1.25,0.5 or a=1,b=2."),
    _option("method", "NAME", "auto, or estimators. Default: auto, or forward with --delta."),
    _option("delta", "δ", "The step of a difference, or several, as in 0.1,0.01. Default: auto."),
    _option("convergence", "", "Tabulate a ladder of δ, with the order and Richardson's columns."),
    _option("hessian", "", "Add the second derivatives, with their errors."),
    *_options(RUN_SETTINGS, "bounds", "directions", "budget", "seed", "noise"),
]
_MAP = [
    _option("grid", "N", "Cells along each side. Default: 32, or 6 for code."),
    _option("deltas", "LOW:HIGH", "The range of δ. Default: 1e-15:1."),
    _option("alphas", "LOW:HIGH", "The range of α. Default: round the usual one."),
]
_PRINT = _option("print", "", "Print the lesson in place of opening it.")
_STEP = _option("step", "N", "Which step of a lesson.")
_LESSON = {
    "Options": [_STEP, _THEME, _MARKERS, _TRUST],
    "Output": [_PRINT, _option("answers", "", "Print the answers too."), _EXPORT, _FORCE],
    "Homework": [
        _option("hand_in", "FILE", "Save the settings that met each goal, as one .toml file."),
        _option("student", "NAME", "Your name, for that file."),
    ],
}
_MARKING = [
    _option("lessons", "DIR", "Your own lesson, or folder of them. Default: the built-in course."),
    _option("csv", "", "Print CSV."),
    _option("timeout", "SECONDS", "Give up on a goal that takes longer. Default: 60."),
    _TRUST,
]
_LIST = {"Options": [_JSON]}
_HAND_INS = click.Argument(["hand_ins"], shell_complete=_completing(tuple, True))
_NAME = click.Argument(["name"], required=False, shell_complete=_completing(_lesson_names, True))

_add("explore", "Open the explorer. This is the default command.", Screen=[*_SCREEN, _THEME, *_DRAWN])
_add("run", "Minimise, and print a summary and a plot.", Output=[_JSON, _STEP, *_SCREEN, *_EXPORTED])
_add(
    "grad",
    "Print the gradient at a point, its error, and the δ to use.\n\n"
    "δ is chosen from the measured noise and curvature, unless --delta gives it. "
    "Code with several outputs gets their Jacobian too.",
    Method=_GRADIENT,
    Output=[_JSON, _EXPORT, _FORCE],
)
_add("sweep", "Map the final cost over a grid of δ and α.", Map=_MAP, Output=[_JSON, *_EXPORTED])
for command in (
    _Command(
        "lesson", "lesson", "Open a lesson by name, number or path, or a folder of them.", _LESSON, _NAME
    ),
    _Command(
        "mark",
        "lesson",
        "Mark a folder of hand-ins, by running each goal again.",
        {"Options": _MARKING},
        _HAND_INS,
    ),
    _Command("list", "listing", "List the functions, methods, rules, views and lessons.", _LIST),
):
    gftui.add_command(command)
