"""Print what an extra needs, so that pip installs it without building the package."""

import sys
import tomllib
from pathlib import Path


def main(pyproject: str, extra: str) -> None:
    project = tomllib.loads(Path(pyproject).read_text(encoding="utf-8"))["project"]
    pending = [*project.get("dependencies", []), f"{project['name']}[{extra}]"]
    while pending:
        requirement = pending.pop()
        name, _, own_extra = requirement.removesuffix("]").partition("[")
        if name == project["name"]:
            pending += project["optional-dependencies"][own_extra]
        else:
            print(requirement)


if __name__ == "__main__":
    main(*sys.argv[1:])
