"""Reading Python source: which of the package's modules it can reach, and what it says."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path


def _file(name: Path) -> Path | None:
    return next((p for p in (name.with_suffix(".py"), name / "__init__.py") if p.is_file()), None)


def imports(module: Path) -> dict[str, Path]:
    """Each name that a module imports from within its package, and the file that it comes from."""
    found = {}
    for node in ast.walk(ast.parse(module.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            home = module.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for alias in node.names:
                if file := _file(home / alias.name) or _file(home):
                    found[alias.name] = file
    return found


def modules_used_by(code: str, package: Path) -> set[Path]:
    """The modules behind any of the package's names in `code`, and all that they import."""
    homes = {path.stem: path for path in package.glob("*.py")} | imports(package / "__init__.pyi")
    lines = re.findall(r"\bff\.\w+|fftutorial\.\w+|from fftutorial import .*", code)
    waiting = [homes[name] for name in re.findall(r"\w+", " ".join(lines)) if name in homes]
    used = set()
    while waiting:
        if (module := waiting.pop()) not in used:
            used.add(module)
            waiting += imports(module).values()
    return used


def meaning(source: str) -> str:
    """Source without its comments, docstrings or layout, alike in every version of Python."""

    def words(node: object) -> Iterator[str]:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            return
        if isinstance(node, ast.Constant):
            yield from [repr(node.value)] * (node.value != "")  # some pad f-strings with these
        elif isinstance(node, ast.AST):
            yield type(node).__name__ + "("
            for _, value in ast.iter_fields(node):
                yield from words(value)
            yield ")"
        elif isinstance(node, list):
            for each in node:
                yield from words(each)
        elif node is not None:
            yield repr(node)

    return " ".join(words(ast.parse(source)))
