"""`oarlock check`: the Paddle names and members that scripts use and we lack."""

from __future__ import annotations

import collections
import functools
import importlib
import importlib.resources
import pkgutil
import types
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from paddle._command.samples import samples
from paddle._command.scripts import Script, files_in, is_paddle
from paddle._command.text import complain, counted, plain
from paddle._paths import Unavailable

EFFECTS = "stops the import", "stops a call", "optional", "not called"  # the worst first
IMPORT, CALL, OPTIONAL, UNUSED = EFFECTS


class Finding(NamedTuple):
    line: int
    name: str
    effect: str
    remark: str = ""


@functools.cache
def _lacking(name: str, modules: int) -> tuple[str, str | None] | None:
    """The shortest start of a dotted name that is missing, or is unavailable with its reason."""
    parts = name.split(".")
    found: Any = importlib.import_module(parts[0])
    for count, part in enumerate(parts[1:], 2):
        start = ".".join(parts[:count])
        if part == "__main__":  # importing one would run it
            return None
        try:
            if count > modules and hasattr(found, part):
                found = getattr(found, part)
            elif count <= modules:
                found = importlib.import_module(start)
            elif isinstance(found, types.ModuleType) and is_paddle(found.__name__):
                found = importlib.import_module(f"{found.__name__}.{part}")
            else:
                return start, None
        except ImportError as error:  # of another package, if the name needs an extra
            return (start, None) if is_paddle(error.name) else None
        if isinstance(found, Unavailable):
            return start, found._reason
        if not isinstance(found, types.ModuleType | type):
            return None
    return None


@functools.cache
def _only_in_paddle() -> dict[str, set[str]]:
    """For our modules and main classes, the names that they have in Paddle 3.3 and not here."""
    text = importlib.resources.files(__package__).joinpath("paddle_names.txt").read_text("utf-8")
    rows = [line.split() for line in text.splitlines() if not line.startswith("#")]
    return {owner.removesuffix(":"): set(names) for owner, *names in rows}


def _paddle_lacks(name: str) -> bool:
    owner, _, last = name.rpartition(".")
    module = getattr(pkgutil.resolve_name(owner), "__name__", owner)  # it may have a second path
    known = _only_in_paddle().get(owner, _only_in_paddle().get(module))
    return known is not None and last not in known and not last.startswith("__")


def _names(script: Script, defined: set[str]) -> Iterator[Finding]:
    """Each name once, at the first of its worst uses."""
    found: dict[str, Finding] = {}
    tried = {_lacking(u.name, u.modules) for u in script.uses if u.guarded and u.modules}
    for use in sorted(script.uses):
        if (lacking := _lacking(use.name, use.modules)) is None or lacking[0] in defined:
            continue
        name, reason = lacking
        if reason is not None and not use.is_called:
            effect = UNUSED
        elif use.guarded or name in script.tested or lacking in tried:
            effect = OPTIONAL
        else:
            effect = IMPORT if use.at_import else CALL
        remark = (
            f"unavailable: {reason}" if reason else "Paddle 3.3 lacks it too" * _paddle_lacks(name)
        )
        if name not in found or EFFECTS.index(effect) < EFFECTS.index(found[name].effect):
            found[name] = Finding(use.line, name, effect, remark)
    yield from found.values()


@functools.cache
def _lacking_members() -> dict[str, str]:
    """By member, the classes that have it only in Paddle. A single word could be anyone's."""
    things, kinds = samples(), collections.defaultdict(list)
    known = {name for thing in things.values() for name in dir(thing)}
    for kind in things:
        for name in _only_in_paddle().get(f"{kind}()", set()) - known:
            if "_" in name:
                kinds[name].append(kind)
    return {name: " or ".join(found) for name, found in kinds.items()}


def _members(script: Script, own: set[str]) -> Iterator[Finding]:
    for name, line in script.members.items() if script.uses else ():
        if name not in own and (kinds := _lacking_members().get(name)):
            yield Finding(line, f".{name}", f"stops a call if it is a member of {kinds}")


def _read(files: Sequence[str]) -> Iterator[Script]:
    for file in files:
        try:
            yield Script(file)
        except (OSError, SyntaxError, ValueError, RecursionError, MemoryError) as error:
            reason = getattr(error, "strerror", None) or str(error) or "it nests too deeply"
            complain("check", f"cannot read {file}: {reason}.")


def check(paths: Sequence[str]) -> int:
    if not (files := [*dict.fromkeys(file for path in paths for file in files_in(path))]):
        raise ValueError(f"there is no .py file or notebook in {', '.join(paths)}.")
    scripts, needed = list(_read(files)), list[Finding]()
    defined = {name for script in scripts for name in script.defined}
    own = {name for script in scripts for name in script.own_members}
    for script in scripts:
        for found in sorted([*_names(script, defined), *_members(script, own)]):
            notes = "; ".join(filter(None, [found.effect, found.remark]))
            print(plain(f"{script.place(found.line)}: {found.name} ({notes})"))
            needed += [found] * (found.effect in (IMPORT, CALL))
    if scripts:
        print(_summary(needed, len(scripts)))
    return 2 if sum(script.is_whole for script in scripts) < len(files) else int(bool(needed))


def _summary(needed: Sequence[Finding], files: int) -> str:
    names = {found.name for found in needed}
    total = f"{counted(len(names), 'missing name')} in {counted(files, 'file')}"
    at_import = {found.name for found in needed if found.effect == IMPORT}
    both = {found.name for found in needed if found.remark.startswith("Paddle")}
    details = f": {len(at_import)} needed at import, {len(both)} that Paddle 3.3 lacks too"
    return total + details * bool(names)
