"""read_page.py HOME PIPELINE ENGINE OUT [REFERENCE]: read a page, and pickle the results.

Real Paddle runs this first. Oarlock is then given its OUT as REFERENCE.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
from offline import draw_page, go_offline

# No small picture is enlarged, and few tokens are generated. The server detector averages two
# maps, and with random weights it finds lines only where both agree.
SETTINGS = {"PPStructureV3": {"formula_recognition_batch_size": 1}}
OPTIONS = {
    "PaddleOCR": {},
    "PPStructureV3": {"text_det_limit_side_len": 64, "text_det_thresh": 0.6},
    "PaddleOCRVL": {"max_new_tokens": 6, "min_pixels": 112 * 112, "max_pixels": 168 * 168},
}


def plain(value):
    """Results are dicts and objects of PaddleX's classes, with PIL's images among the arrays."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "__array_interface__"):
        return np.asarray(value)
    return plain(vars(value)) if hasattr(value, "__dict__") else value


def watch_networks(unwarped):
    """Return a dict that gets each model that is loaded, and a list that gets each one's results.

    PaddleX cuts the unwarped page to whole numbers, so the last bit of a float decides many pixels,
    and random weights make other boxes of that. So the pipeline goes on from `unwarped`, if given.
    """
    from paddlex.inference.models.predictors import RunnerPredictor

    models, calls, start = {}, [], RunnerPredictor.__init__

    def watching(predictor, *args, runner, **kwargs):
        def run(*args, **kwargs):
            results = runner(*args, **kwargs)
            calls.append({predictor.model_name: [x.copy() for x in results]})
            return unwarped if unwarped and predictor.model_name == "UVDoc" else results

        start(predictor, *args, runner=run, **kwargs)
        models[predictor.model_name] = predictor

    RunnerPredictor.__init__ = watching
    return models, calls


def main(home, name, engine, out, reference=None):
    go_offline(home)
    import paddleocr

    options = SETTINGS.get(name, {}) | ({} if engine == "default" else {"engine": engine})
    if reference:
        networks = pickle.loads(Path(reference).read_bytes())["networks"]
        unwarped = next((call["UVDoc"] for call in networks if "UVDoc" in call), None)
    else:
        options["enable_mkldnn"], unwarped = False, None  # Paddle 3.3.1 fails with oneDNN
    models, calls = watch_networks(unwarped)
    pipeline = getattr(paddleocr, name)(**options)
    [page] = pipeline.predict(draw_page(), **OPTIONS[name])
    for spare in sorted(set(models).difference(*calls)):  # for the other kind of table
        list(models[spare](draw_page()))
    found = {"page": page, "markdown": getattr(page, "markdown", None), "networks": calls}
    Path(out).write_bytes(pickle.dumps(plain(found)))


if __name__ == "__main__":
    main(*sys.argv[1:])
