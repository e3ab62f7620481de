"""Fails if the modules of a crate import each other in a circle: import_circles.py CRATE...

Cargo keeps crates from doing so, and nothing in the compiler does that for modules. An import
counts for the module that defines the item, and not for one that only passes it on. An import
from one folder into another counts for the two folders as wholes.
"""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path

# A path from the crate's root, of a module or of an item in one.
RustPath = tuple[str, ...]

USE = re.compile(r"^\s*(pub(?:\(\w+\))? )?use ([^;]+);", re.MULTILINE)
INLINE_PATH = re.compile(r"\b(?:crate|super)(?:::\w+)+")
INNERMOST_BRACES = re.compile(r"\{([^{}]*)\}")


def read_modules(crate: Path) -> dict[RustPath, str]:
    """Each module's source, without its comments and its unit tests."""
    modules = {}
    for file in sorted((crate / "src").rglob("*.rs")):
        module = file.relative_to(crate / "src").with_suffix("").parts
        if module[-1] in ("lib", "main", "mod"):
            module = module[:-1]
        source = file.read_text().split("#[cfg(test)]\nmod tests")[0]
        modules[module] = re.sub(r"//.*|#\[doc = .*", "", source)
    return modules


def expand(use_tree: str) -> set[str]:
    """`a::{b, c}` gives `a::b` and `a::c`."""
    braces = INNERMOST_BRACES.search(use_tree)
    if not braces:
        return {use_tree.strip()}
    before = use_tree[: braces.start()]
    after = use_tree[braces.end() :]
    names = [name.strip() for name in braces[1].split(",") if name.strip()]
    return {path for name in names for path in expand(before + name + after)}


class Crate:
    def __init__(self, folder: Path) -> None:
        self.modules = read_modules(folder)
        # Where each name that a module imports comes from.
        self.origins: dict[RustPath, RustPath] = {}
        for module, source in self.modules.items():
            for _, use_tree in USE.findall(source):
                for path in expand(use_tree):
                    if origin := self.resolve(module, path):
                        name = re.split(r"::| as ", path)[-1]
                        self.origins.setdefault((*module, name), origin)

    def resolve(self, module: RustPath, path: str) -> RustPath | None:
        """The path from the crate's root, or None if it leads into another crate."""
        parts = tuple(path.split(" as ")[0].split("::"))
        if parts[0] == "crate":
            return parts[1:]
        if parts[0] == "self":
            return module + parts[1:]
        if parts[0] != "super":
            return module + parts if module + parts[:1] in self.modules else None
        while parts[:1] == ("super",):
            module = module[:-1]
            parts = parts[1:]
        return module + parts

    def defining_module(self, item: RustPath) -> RustPath:
        depth = max(depth for depth in range(len(item) + 1) if item[:depth] in self.modules)
        origin = self.origins.get(item[: depth + 1])
        if depth < len(item) and origin and origin != item:
            return self.defining_module(origin)
        return item[:depth]

    def imported_modules(self, module: RustPath) -> set[RustPath]:
        source = self.modules[module]
        paths = set(INLINE_PATH.findall(USE.sub("", source)))
        for visibility, use_tree in USE.findall(source):
            if not visibility:
                paths |= expand(use_tree)
        items = (self.resolve(module, path) for path in paths)
        return {self.defining_module(item) for item in items if item}

    def find_circle(self) -> list[RustPath]:
        imports: dict[RustPath, set[RustPath]] = defaultdict(set)
        for module in self.modules:
            for imported in self.imported_modules(module) - {module}:
                shared = 0
                while module[: shared + 1] == imported[: shared + 1]:
                    shared += 1
                imports[module[: shared + 1]].add(imported[: shared + 1])
        try:
            graphlib.TopologicalSorter(imports).prepare()
        except graphlib.CycleError as error:
            return list(reversed(error.args[1]))
        return []


def main() -> int:
    status = 0
    for folder in sys.argv[1:]:
        if circle := Crate(Path(folder)).find_circle():
            names = " uses ".join("::".join(("crate", *module)) for module in circle)
            print(f"{folder}: {names}; move what they share below them", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
