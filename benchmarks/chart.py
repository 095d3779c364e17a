"""Draw docs/speed.svg from the tables of models in docs/performance.md."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
LEFT, UNIT, BAR, GAP, TOP = 150, 170, 11, 12, 62
SERIES = {  # the columns of which the fastest counts, and a colour
    "PaddlePaddle": (["paddle", "paddle+oneDNN"], "#b9bec6"),
    "PyTorch": (["torch"], "#6f7782"),
    "Oarlock": (["ours, eager"], "#6aaee8"),
    "torch.compile": (["torch.compile"], "#e0a030"),
    "Oarlock, to_static": (["ours"], "#1766b3"),
}


def speeds() -> dict[str, dict[str, float]]:
    """For each model, each series' speed as a multiple of PyTorch's."""
    tables = re.findall(r"(?:^\|.*\n)+", (DOCS / "performance.md").read_text("utf-8"), re.MULTILINE)
    table = next(table for table in tables if "ours, eager" in table)
    head, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()
    )
    found = {}
    for name, *cells in rows:
        times = {label: float(c[:-3]) for label, c in zip(head[1:], cells) if c.endswith(" ms")}
        found[name.removeprefix("model/")] = {
            series: max(times["torch"] / times[label] for label in labels if label in times)
            for series, (labels, _) in SERIES.items()
        }
    return found


def main() -> None:
    models, y = speeds(), TOP
    parts = ['<text x="10" y="20" font-weight="bold">Speed, as a multiple of PyTorch\'s</text>']
    for at, (series, (_, colour)) in enumerate(SERIES.items()):
        x = 10 + 115 * at
        parts.append(f'<rect x="{x}" y="32" width="{BAR}" height="{BAR}" fill="{colour}"/>')
        parts.append(f'<text x="{x + 16}" y="42">{series}</text>')
    for model, row in models.items():
        parts.append(f'<text x="{LEFT - 8}" y="{y + 3 * BAR}" text-anchor="end">{model}</text>')
        for series, speed in row.items():
            width, colour = round(speed * UNIT), SERIES[series][1]
            parts.append(f'<rect x="{LEFT}" y="{y}" width="{width}" height="10" fill="{colour}"/>')
            y += BAR
            parts.append(
                f'<text x="{LEFT + width + 4}" y="{y - 2}" font-size="10">{speed:.2f}</text>'
            )
        y += GAP
    width = max(620, LEFT + 50 + round(UNIT * max(max(row.values()) for row in models.values())))
    svg = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{y}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        *parts,
        "</svg>\n",
    ]
    (DOCS / "speed.svg").write_text("\n".join(svg), "utf-8")


if __name__ == "__main__":
    main()
