"""model_folders.py HOME NAME...: write PaddleX's models with random weights. Real Paddle runs this.

HOME is PaddleX's cache, so that its pipelines find the folders as if they had downloaded them.
Each network comes from PaddleX's own code, and is stored twice: exported, for the default engine,
and as safetensors, for the dynamic one. Its last layers are scaled on a page, so that it finds a
few lines, regions or cells there.
"""

import importlib
import json
import string
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
from offline import draw_page, go_offline
from safetensors.numpy import save_file

import paddle
import paddle.nn.functional as F

LETTERS = list(string.ascii_letters + string.digits)
DECODE = {"DecodeImage": {"channel_first": False, "img_mode": "BGR"}}
NORMALIZE = [{"NormalizeImage": {}}, {"ToCHWImage": {}}]
LAYOUT_SIDE, TRANSFORMER_SIDE = 256, 256
# PaddleX's configs name classes by their places in these lists.
STRUCTURE_LABELS = """paragraph_title image text number abstract content figure_title formula table
reference doc_title footnote header algorithm footer seal chart formula_number aside_text
reference_content""".split()
VL_LABELS = """abstract algorithm aside_text chart content display_formula doc_title figure_title
footer footer_image footnote formula_number header header_image image inline_formula number
paragraph_title reference reference_content seal table text vertical_text vision_footnote""".split()


def batch(picture, width, height, mean=0.0, deviation=1.0):
    scaled = cv2.resize(picture, (width, height), interpolation=cv2.INTER_CUBIC) / 255
    return ((scaled - mean) / deviation).transpose(2, 0, 1)[None].astype("float32")


def normalized(picture, width, height):
    return batch(picture, width, height, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


def draw_weights(net, seed):
    """Keep the variance from layer to layer, and most units of a ReLU on."""
    random = np.random.default_rng(seed)
    for layer in net.sublayers(include_self=True):
        for name, weight in layer.named_parameters(include_sublayers=False):
            values = random.random(weight.shape, "float32") * 2 - 1
            if weight.ndim > 1:
                inputs = weight.shape[0] if weight.ndim == 2 else values[0].size
                values *= (3 / inputs) ** 0.5
            else:
                values = values / 10 + ("bias" not in name)
            weight.set_value(values)
        if hasattr(layer, "_variance"):
            layer.bias.set_value(layer.bias + 1)
            measure(layer)


def measure(norm):
    """Have a batch norm take the statistics of its next input."""

    def hook(norm, inputs):
        handle.remove()
        x = inputs[0].numpy()
        norm._mean.set_value(x.mean((0, 2, 3)))
        norm._variance.set_value((x.var((0, 2, 3)) + np.square(x).mean()) / 2 + 1e-4)

    handle = norm.register_forward_pre_hook(hook)


def rescale(layer, choose):
    """Give a layer the gain and the shift that `choose` finds for its next result."""

    def hook(layer, inputs):
        handle.remove()
        gain, shift = (np.float32(x) for x in choose(layer.forward(*inputs).numpy()))
        layer.weight.set_value(layer.weight.numpy() * gain)
        layer.bias.set_value(layer.bias.numpy() * gain + shift)

    handle = layer.register_forward_pre_hook(hook)


@dataclass
class Recipe:
    area: str
    network: str
    description: dict  # PaddleX's inference.yml
    sample: Callable  # a page -> the network's inputs
    specs: dict  # the exported inputs' shapes, by name
    exported: Callable  # stands for `forward`, which mostly returns NumPy's arrays
    config: dict = field(default_factory=dict)
    adjust: Callable = lambda net: None  # before the network sees the sample


def steps(before, after):
    return {"PreProcess": {"transform_ops": before}, "PostProcess": after}


def backbone_and_head(net, x):
    return net.head(net.model(x))


def text_detector(network):
    def tails(logits):  # the tenth of the page that is least like its background is text
        low, middle, high = np.quantile(logits, [0.1, 0.5, 0.9])
        edge = high if high - middle > middle - low else low
        return 8 / (edge - middle), -8 * edge / (edge - middle)

    def adjust(net):
        for name, layer in net.head.named_sublayers():
            if isinstance(layer, paddle.nn.Conv2DTranspose):  # or it draws a chessboard
                layer.weight.set_value(layer.weight[:, :, :1, :1].tile([1, 1, 2, 2]))
            if name.endswith("_final"):
                rescale(layer, tails)

    return Recipe(
        "text_detection",
        network,
        steps([DECODE, {"DetResizeForTest": {}}, *NORMALIZE], {"name": "DBPostProcess"}),
        lambda page: [normalized(page, *page.shape[1::-1])],
        {"x": [None, 3, None, None]},
        backbone_and_head,
        adjust=adjust,
    )


def contrast(logits):
    """Let each class win somewhere."""
    rows = logits.reshape(-1, logits.shape[-1])
    gain = 2 / rows.std(0).mean()
    return gain, -gain * rows.mean(0)


def text_recognizer(network):
    def adjust(net):
        last = [x for x in net.head.sublayers() if isinstance(x, paddle.nn.Linear)][-1]
        rescale(last, contrast)

    return Recipe(
        "text_recognition",
        network,
        steps(
            [DECODE, {"RecResizeImg": {"image_shape": [3, 48, 320]}}],
            {"name": "CTCLabelDecode", "character_dict": LETTERS},
        ),
        lambda page: [batch(page[8:56], 320, 48, 0.5, 0.5)],
        {"x": [None, 3, 48, None]},
        backbone_and_head,
        {"head_out_channels": len(LETTERS) + 2},
        adjust,
    )


def classifier(labels, width, height):
    def exported(net, x):
        features = net.act_fn(net.last_convolution(net.avg_pool(net.encoder(x))))
        return F.softmax(net.head(features.flatten(1) * (1 - net.hidden_dropout_prob)))

    def first_wins(logits):  # so that the page stays as the later models saw it
        return 1, np.eye(len(labels))[0] / 2 - logits[0]

    return Recipe(
        "image_classification",
        "PPLCNet",
        steps(
            [{"ResizeImage": {"size": [width, height]}}, *NORMALIZE],
            {"Topk": {"topk": len(labels), "label_list": labels}},
        ),
        lambda page: [normalized(page[..., ::-1], width, height)],
        {"x": [None, 3, height, width]},
        exported,
        {"num_labels": len(labels)},
        lambda net: rescale(net.head, first_wins),
    )


def unwarper():
    def exported(net, x):
        def resize(x, size):
            return F.interpolate(x, size, mode="bilinear", align_corners=True)

        points = net.head(paddle.concat(net.backbone(resize(x, net.upsample_size)), axis=1))
        return F.grid_sample(x, resize(points, paddle.shape(x)[2:]).transpose([0, 2, 3, 1]))

    def on_the_page(points):
        gain = 0.2 / points.std((0, 2, 3)).max()
        return gain, -gain * points.mean((0, 2, 3))

    return Recipe(
        "image_unwarping",
        "UVDocNet",
        {},
        lambda page: [batch(page, *page.shape[1::-1])],
        {"image": [None, 3, None, None]},
        exported,
        {"upsample_size": [176, 128]},
        lambda net: rescale(net.head.out_point_positions2D.conv_up, on_the_page),
    )


def reading_order(logits):
    """Each box's rank by the votes for others to come before it, and those votes."""
    before = F.sigmoid(logits)
    votes = (paddle.triu(before, 1) + paddle.tril(1 - before.transpose([0, 2, 1]), -1)).sum(1)
    return votes.argsort(1).argsort(1), votes


def region_detector(labels, wanted, network="RTDETR", **config):
    """`wanted` has the number of boxes for each label. The other labels never come out."""
    side, anchors = LAYOUT_SIDE, []

    # Paddle's rewriting of this code is slow, and without it an assignment to a slice is lost.
    # The anchors and the order are made by such assignments, so they come another way.
    @paddle.jit.not_to_static
    def exported(net, *inputs):
        net.model.generate_anchors = lambda *args, **kwargs: map(paddle.assign, anchors)
        with mock.patch(f"{type(net).__module__}.get_order", reading_order, create=True):
            return net(inputs)

    def few(logits):
        logits, shifts = logits[0], np.full(len(labels), -30.0)
        gain = 4 / logits.std(0).mean()
        for label, count in wanted.items():
            ranked = np.sort(logits[:, labels.index(label)])[::-1]
            shifts[labels.index(label)] = -gain * ranked[count - 1 : count + 1].mean()
        return gain, shifts

    def only_wanted(logits):
        gain, shifts = contrast(logits)
        return gain / 2, shifts / 2 - [30 * (label not in wanted) for label in labels]

    def apart(steps):  # six of these lead from an empty mask's box to a place on the page
        gain, shifts = contrast(steps)
        return gain / 12, shifts / 12 + [1.9, 1.9, 1.75, 1.7]

    def adjust(net):
        grids = [(side // stride,) * 2 for stride in net.config.feat_strides]
        anchors.extend(x.numpy() for x in net.model.generate_anchors(grids))
        decoder = net.model.decoder
        for layer in decoder.layers.sublayers():  # or all queries end up alike
            if isinstance(layer, paddle.nn.Linear):
                layer.weight.set_value(layer.weight / 3)
        if network == "PPDocLayoutV3":  # whose heads also serve the encoder, and every layer
            masks = net.model.encoder.encoder_mask_output.conv, net.model.mask_query_head.layers[-1]
            for layer, shift in zip(masks, (5, -5)):  # so that each mask is empty
                layer.bias.set_value(layer.bias + shift)
            rescale(decoder.class_embed, only_wanted)
            rescale(decoder.bbox_embed.layers[-1], apart)
            return
        rescale(decoder.class_embed[-1], few)
        for head in (net.model.enc_bbox_head, *decoder.bbox_embed):  # near the anchors, but larger
            rescale(head.layers[-1], lambda steps: (0.1, [0, 0, 0.2, 0.1]))

    return Recipe(
        "object_detection",
        network,
        {
            "Preprocess": [
                {"type": "Resize", "target_size": [side, side]},
                {"type": "NormalizeImage", "mean": [0, 0, 0], "std": [1, 1, 1]},
                {"type": "Permute"},
            ],
            "label_list": labels,
        },
        lambda page: [
            np.float32([[side, side]]),
            batch(page[..., ::-1], side, side),
            np.float32([[side / page.shape[0], side / page.shape[1]]]),
        ],
        {"im_shape": [1, 2], "image": [1, 3, side, side], "scale_factor": [1, 2]},
        exported,
        {"num_labels": len(labels), **config},
        adjust,
    )


# The vision transformer of tables and formulas, with one windowed and one global layer.
TRANSFORMER = {"image_size": TRANSFORMER_SIDE, "num_hidden_layers": 2, "global_attn_indexes": [1]}


def table_recognizer(network, **config):
    tokens, length = ["<tr>", "</tr>", "<td></td>"], 6

    @paddle.jit.not_to_static
    def exported(net, x):
        head, features = net.head, net.backbone(x)
        state, token = paddle.zeros([1, net.config.hidden_size]), paddle.zeros([1], "int64")
        logits = []
        for _ in range(length):
            previous = F.one_hot(token, net.config.out_channels)
            state, _ = head.structure_attention_cell(state, features, previous)
            logits.append(head.structure_generator(state))
            token = logits[-1].argmax(1)
        return F.softmax(paddle.stack(logits, 1))

    def adjust(net):
        """PaddleX needs a well-formed table, so five units of the GRU say which token is next."""
        cell, generator = net.head.structure_attention_cell.rnn, net.head.structure_generator
        update, candidate = cell.hidden_size, 2 * cell.hidden_size
        following = np.eye(5, dtype="float32")[[1, 3, 1, 2, 1]]  # after start, <tr>, </tr>, ...
        with paddle.no_grad():
            cell.bias_ih[update : update + 5] = -20
            cell.weight_ih[candidate : candidate + 5, -5:] = paddle.to_tensor(40 * following.T - 20)
            generator.fc1.weight[:, :5] = paddle.eye(cell.hidden_size, 5)
            generator.fc2.weight[:5] = 2 * paddle.eye(5)

    side = TRANSFORMER_SIDE
    before = [
        DECODE,
        {"TableLabelEncode": {"merge_no_span_structure": True}},
        {"ResizeTableImage": {"max_len": side}},
        {"NormalizeImage": {}},
        {"PaddingTableImage": {"size": [side, side]}},
        {"ToCHWImage": {}},
    ]
    return Recipe(
        "table_structure_recognition",
        network,
        steps(before, {"character_dict": tokens}),
        lambda page: [normalized(page, side, side)],
        {"x": [1, 3, side, side]},
        exported,
        {"out_channels": len(tokens) + 2, "max_text_length": length - 1, **config},
        adjust,
    )


def formula_recognizer():
    words, length, side = ["<s>", "<pad>", "</s>", "<unk>", *LETTERS], 4, TRANSFORMER_SIDE

    @paddle.jit.not_to_static
    def exported(net, x):
        features, cache = net._encode(x), [{}, {}]
        tokens = [paddle.full([1, 1], 2, "int64")]
        for step in range(length):
            tokens.append(net._decode_step(tokens[-1], features, cache, step).argmax(-1))
        return paddle.concat(tokens[1:], 1)

    vocabulary = {word: index for index, word in enumerate(words)}
    tokenizer = {"model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "<unk>"}}
    before = [
        {"UniMERNetImgDecode": {"input_size": [side, side]}},
        {"UniMERNetTestTransform": {}},
        {"LatexImageFormat": {}},
    ]
    after = {"name": "UniMERNetDecode", "character_dict": {"fast_tokenizer_file": tokenizer}}
    text = {"vocab_size": len(words), "max_position_embeddings": length + 1, "decoder_layers": 2}
    return Recipe(
        "formula_recognition",
        "PPFormulaNet",
        steps(before, after),
        lambda page: [normalized(page, side, side)[:, :1]],
        {"x": [1, 1, side, side]},  # Paddle cannot export it for batches of any size
        exported,
        {"vision_config": TRANSFORMER, "text_config": text},
    )


RECIPES = {
    "PP-LCNet_x1_0_doc_ori": classifier(["0", "90", "180", "270"], 224, 224),
    "PP-LCNet_x1_0_textline_ori": classifier(["0_degree", "180_degree"], 160, 80),
    "PP-LCNet_x1_0_table_cls": classifier(["wired_table", "wireless_table"], 224, 224),
    "UVDoc": unwarper(),
    "PP-OCRv6_medium_det": text_detector("PPOCRV6MediumDet"),
    "PP-OCRv5_server_det": text_detector("PPOCRV5ServerDet"),
    "PP-OCRv6_medium_rec": text_recognizer("PPOCRV6SmallRec"),
    "PP-OCRv5_server_rec": text_recognizer("PPOCRV5ServerRec"),
    "PP-DocLayout_plus-L": region_detector(STRUCTURE_LABELS, {"text": 2, "formula": 2, "table": 2}),
    "PP-DocBlockLayout": region_detector(["Region"], {"Region": 2}),
    "RT-DETR-L_wired_table_cell_det": region_detector(["cell"], {"cell": 4}, num_queries=6),
    "RT-DETR-L_wireless_table_cell_det": region_detector(["cell"], {"cell": 4}, num_queries=6),
    "PP-DocLayoutV3": region_detector(
        VL_LABELS, ["text", "table", "display_formula"], "PPDocLayoutV3", num_queries=12
    ),
    "SLANeXt_wired": table_recognizer("SLANeXt", vision_config=TRANSFORMER),
    "SLANet_plus": table_recognizer("SLANet"),
    "PP-FormulaNet_plus-L": formula_recognizer(),
}


def new_folder(path, name, description):
    path.mkdir(parents=True, exist_ok=True)
    (path / "inference.yml").write_text(json.dumps({"Global": {"model_name": name}} | description))
    return path


def store(net, config, folder, dtype="float32"):
    """Write the weights as Hugging Face's checkpoints have them."""
    turned = set(net.get_transpose_weight_keys()) if is_turned(net) else ()
    arrays = {name: weight.numpy() for name, weight in net.get_hf_state_dict().items()}
    arrays = {name: (x.T if name in turned else x).astype(dtype, "C") for name, x in arrays.items()}
    save_file(arrays, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))


def is_turned(net):
    return "get_transpose_weight_keys" in vars(type(net))


def export(net, recipe, path):
    class Exported(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.net = net

        def forward(self, inputs):
            return compute(self.net, *inputs)

    compute = recipe.exported
    specs = [paddle.static.InputSpec(shape, name=name) for name, shape in recipe.specs.items()]
    paddle.jit.save(paddle.jit.to_static(Exported(), [specs], full_graph=True), str(path))


def write(name, models, page):
    """Write both folders of a model, and return its results for the page."""
    recipe = RECIPES[name]
    module = importlib.import_module(f"paddlex.inference.models.{recipe.area}.modeling")
    kind = getattr(module, recipe.network)
    net = kind(kind.config_class(**recipe.config))
    net.eval()
    draw_weights(net, list(name.encode()))
    recipe.adjust(net)
    with paddle.no_grad():
        results = net(recipe.sample(page))
    store(net, recipe.config, new_folder(models / f"{name}_safetensors", name, recipe.description))
    export(net, recipe, new_folder(models / name, name, recipe.description) / "inference")
    return results


def write_vision_language_model(name, models):
    """PaddleOCR-VL, with two layers in its vision tower and two in its decoder."""
    import sentencepiece
    from ml_dtypes import bfloat16
    from paddlex.inference.models.doc_vlm.modeling import PaddleOCRVLForConditionalGeneration

    folder = new_folder(models / name.removesuffix("-0.9B"), name, {})
    marks = ["<|IMAGE_START|>", "<|IMAGE_PLACEHOLDER|>", "<|IMAGE_END|>"]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(LETTERS),
        model_prefix=folder / "tokenizer",
        model_type="char",
        vocab_size=len(LETTERS) + 7,
        user_defined_symbols=marks,  # from 3 on
        minloglevel=2,
    )
    template = "{{ '" + "".join(marks) + "' + messages[0]['content'][1]['text'] }}"
    (folder / "chat_template.jinja").write_text(template)
    (folder / "tokenizer_config.json").write_text(json.dumps({"additional_special_tokens": marks}))
    (folder / "preprocessor_config.json").write_text("{}")
    config = {
        "vocab_size": len(LETTERS) + 7,
        "vision_start_token_id": 3,
        "image_token_id": 4,
        "hidden_size": 1024,
        "intermediate_size": 3072,
        "num_attention_heads": 16,
        "num_key_value_heads": 2,
        "rope_scaling": {"type": "default", "mrope_section": [16, 24, 24]},
        "vision_config": {"num_hidden_layers": 2},
    }
    kind = PaddleOCRVLForConditionalGeneration
    net = kind(kind.config_class(**config))
    draw_weights(net, 0)
    store(net, config, folder, bfloat16)


def main(home, *names):
    go_offline(home)
    models, page = Path(home, "official_models"), draw_page()
    for name in names:
        if name not in RECIPES:
            write_vision_language_model(name, models)
            continue
        results = write(name, models, page)
        if name == "UVDoc":  # the models after it get its page
            page = (results[0][0].transpose(1, 2, 0) * 255).astype("uint8")[..., ::-1]


if __name__ == "__main__":
    main(*sys.argv[1:])
