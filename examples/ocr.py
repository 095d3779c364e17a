"""Read the text in an image with RapidOCR and its PP-OCRv4 models.

pip install rapidocr-paddle
python examples/ocr.py page.png
"""

import argparse
import sys
from pathlib import Path

from rapidocr_paddle import RapidOCR


def main() -> None:
    parser = argparse.ArgumentParser(description="Print each line of text and its confidence.")
    parser.add_argument("image", type=Path)
    lines, _ = RapidOCR()(parser.parse_args().image.read_bytes())
    sys.stdout.reconfigure(encoding="utf-8")  # a file or a pipe on Windows has a small code page
    for _, text, confidence in lines or []:
        print(f"{confidence:.2f}  {text}")


if __name__ == "__main__":
    main()
