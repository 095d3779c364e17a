"""PaddleOCR's three pipelines read a page here and on real Paddle, with random weights.

PADDLEOCR_PACKAGES is a folder that holds `requirements.txt`, installed. `make test-slow` makes it.
"""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

pytestmark = pytest.mark.slow

UPRIGHT = ["PP-LCNet_x1_0_doc_ori", "UVDoc", "PP-LCNet_x1_0_textline_ori"]
MODELS = {
    "PaddleOCR": [*UPRIGHT, "PP-OCRv6_medium_det", "PP-OCRv6_medium_rec"],
    "PPStructureV3": [
        *UPRIGHT,
        "PP-DocLayout_plus-L",
        "PP-DocBlockLayout",
        "PP-OCRv5_server_det",
        "PP-OCRv5_server_rec",
        "PP-FormulaNet_plus-L",
        "PP-LCNet_x1_0_table_cls",
        "SLANeXt_wired",
        "SLANet_plus",
        "RT-DETR-L_wired_table_cell_det",
        "RT-DETR-L_wireless_table_cell_det",
    ],
    "PaddleOCRVL": ["PP-DocLayoutV3", "PaddleOCR-VL-1.6-0.9B"],
}


def run(python, script, *arguments):
    command = [python, Path(__file__).with_name(script), *arguments]
    env = os.environ | {"PYTHONPATH": os.environ["PADDLEOCR_PACKAGES"]}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, done.stderr[-3000:]


def assert_same(got, want, where):
    assert type(got) is type(want), where
    if isinstance(want, dict):
        assert list(got) == list(want), where
        for key in want:
            assert_same(got[key], want[key], f"{where}[{key!r}]")
    elif isinstance(want, list):
        assert len(got) == len(want), where
        for index, pair in enumerate(zip(got, want)):
            assert_same(*pair, f"{where}[{index}]")
    elif np.asarray(want).dtype.kind == "f":
        if np.ndim(want) == 2 and re.search("Layout|DETR", where):  # rounding swaps equal scores
            got = got[linear_sum_assignment(cdist(want, got))[1]]
        np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-3, err_msg=where, strict=True)
    else:
        np.testing.assert_array_equal(got, want, err_msg=where, strict=True)


def read_everywhere(name, home, paddles_engine):
    """Compare both of PaddleX's engines here with one on Paddle, and return that one's results."""
    paddle, reference = os.environ["PADDLE_PYTHON"], home / "paddle.pickle"
    run(paddle, "model_folders.py", home, *MODELS[name])
    run(paddle, "read_page.py", home, name, paddles_engine, reference)
    want = pickle.loads(reference.read_bytes())
    for engine in ("default", "paddle_dynamic"):
        run(sys.executable, "read_page.py", home, name, engine, home / engine, reference)
        assert_same(pickle.loads((home / engine).read_bytes()), want, engine)
    assert set().union(*want["networks"]) == set(MODELS[name]) - {"PaddleOCR-VL-1.6-0.9B"}
    return want["page"]


def test_paddleocr_reads_as_on_paddle(tmp_path):
    page = read_everywhere("PaddleOCR", tmp_path, "default")
    assert len(set(page["rec_texts"])) > 2


# Paddle 3.3.1 exports PaddleX's layout models, but its predictor fails on them. So below, the
# reference for those exports is the same weights in Paddle's dynamic engine.
def test_pp_structure_reads_as_on_paddle(tmp_path):
    page = read_everywhere("PPStructureV3", tmp_path, "paddle_dynamic")
    assert page["region_det_res"]["boxes"] and page["overall_ocr_res"]["rec_texts"]
    assert any(formula["rec_formula"] for formula in page["formula_res_list"])
    assert any("<td" in table["pred_html"] for table in page["table_res_list"])


def test_paddleocr_vl_reads_as_on_paddle(tmp_path):
    page = read_everywhere("PaddleOCRVL", tmp_path, "paddle_dynamic")
    assert sum(bool(block["content"]) for block in page["parsing_res_list"]) > 1
