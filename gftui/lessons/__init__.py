"""The built-in lessons: the data files beside this one. `lesson` reads them, and anyone else's."""

import tomllib
from pathlib import Path

BUILT_IN = {path.stem.partition("-")[2]: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def titles() -> dict[str, str]:
    return {name: tomllib.loads(path.read_text("utf-8"))["title"] for name, path in BUILT_IN.items()}
