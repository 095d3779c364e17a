"""Serve pages of random sizes: does memory stay flat, and what does a size cost the first time?"""

import argparse
import time

import numpy as np
from engines import load


def resident_megabytes() -> float:
    with open("/proc/self/status") as status:
        return int(status.read().split("VmRSS:")[1].split()[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a text detector's path, without its suffix")
    parser.add_argument("--pages", type=int, default=2000)
    parser.add_argument("--sides", type=int, nargs=2, default=(320, 1280), metavar="PIXELS")
    args = parser.parse_args()
    model = load("ours", f"{args.model}.json", f"{args.model}.pdiparams", "")
    random, (least, most) = np.random.default_rng(0), args.sides
    pixels = random.standard_normal((1, 3, most, most), "float32")
    model(pixels)
    seen, ratios, resident = set(), [], []
    for page in range(1, args.pages + 1):
        height, width = size = tuple(32 * random.integers(least // 32, most // 32 + 1, 2))
        x, times = np.ascontiguousarray(pixels[..., :height, :width]), []
        for _ in range(2 if size not in seen and page % 4 == 0 else 1):
            start = time.perf_counter()
            model(x)
            times.append(time.perf_counter() - start)
        ratios += [times[0] / times[1]] if len(times) == 2 else []
        seen.add(size)
        resident.append(resident_megabytes())
        if page % (part := max(args.pages // 5, 1)) == 0:
            print(f"pages {page - part + 1} to {page}: at most {max(resident[-part:]):.0f} MB")
    print(f"{len(seen)} sizes. A new one takes {np.median(ratios):.2f} times a known one's time.")


if __name__ == "__main__":
    main()
