"""Write the manual's list of unavailable names from their table."""

from pathlib import Path

from paddle._paths.unavailable import UNAVAILABLE

PAGE = Path(__file__).resolve().parents[1] / "docs" / "unavailable.md"
HEAD = """# Unavailable names

<!-- Written by tools/unavailable_names.py. Do not edit. -->

Libraries import these names for hardware and clusters that they then do not use. So each can be
imported, subclassed and given to `isinstance`. Calling one, or a subclass, raises
`NotImplementedError` with its reason. [`oarlock check`](command.md) reports them.
"""


def page():
    lines = [HEAD]
    for reason, paths in UNAVAILABLE.items():
        lines += [f"{reason}.\n", "| Module | Names |", "|---|---|"]
        for path, names in sorted(paths.items()):
            module = f"paddle.{path}".removesuffix(".")
            lines.append(f"| `{module}` | {', '.join(f'`{n}`' for n in sorted(names.split()))} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
