"""Export the models of `served.py`, with random weights: `served_models.py FOLDER NAME`.

It runs under real Paddle, with PaddleX, PaddleClas and Paddle2ONNX on its path.
"""

import importlib
import os
import sys
from typing import Any, NamedTuple

import numpy as np


class Model(NamedTuple):
    network: str  # `area.Class` in PaddleX, or a backbone of PaddleClas
    shape: tuple[int, int, int, int]
    free_sizes: bool = True


# The kernels and passes were tuned with profiles of these.
PROFILED = {
    "PP-OCRv6 medium det": Model("text_detection.PPOCRV6MediumDet", (1, 3, 960, 704)),
    "The same, A4 page": Model("text_detection.PPOCRV6MediumDet", (1, 3, 2336, 1664)),
    "PP-OCRv6 small rec": Model("text_recognition.PPOCRV6SmallRec", (6, 3, 48, 320)),
    "PP-OCRv5 mobile det": Model("text_detection.PPOCRV5MobileDet", (1, 3, 960, 704)),
    "PP-OCRv5 server rec": Model("text_recognition.PPOCRV5ServerRec", (6, 3, 48, 320)),
    "Orientation": Model("image_classification.PPLCNet", (1, 3, 224, 224)),
    "UVDoc": Model("image_unwarping.UVDocNet", (1, 3, 1400, 1000)),
    "HGNetV2-B0": Model("PPHGNetV2_B0", (1, 3, 640, 640)),
    "EfficientNet-B0": Model("EfficientNetB0", (1, 3, 224, 224)),
    "Swin-T": Model("SwinTransformer_tiny_patch4_window7_224", (1, 3, 224, 224), False),
    "DeiT-Ti": Model("DeiT_tiny_distilled_patch16_224", (4, 3, 224, 224), False),
    "MobileViT-XXS": Model("MobileViT_XXS", (4, 3, 128, 128), False),
    "LCNetV2-small": Model("PPLCNetV2_small", (1, 3, 224, 224)),
    "MobileNetV4-small": Model("MobileNetV4_conv_small", (1, 3, 256, 256)),
}
# These show what a model gets that nobody looked at. One that is profiled moves to the list above.
HELD_OUT = {
    "MobileNetV3-large": Model("MobileNetV3_large_x1_0", (1, 3, 224, 224)),
    "FasterNet-T0": Model("FasterNet_T0", (1, 3, 224, 224)),
    "RepVGG-A0": Model("RepVGG_A0", (1, 3, 224, 224)),
    "VAN-B0": Model("VAN_B0", (1, 3, 224, 224)),
    "LeViT-128S": Model("LeViT_128S", (4, 3, 224, 224), False),
    "SVTR-tiny": Model("SVTR_tiny", (8, 3, 32, 128), False),
}


# PaddleX's own `forward` takes and returns NumPy arrays, so it cannot be exported.
def text(net: Any, x: Any) -> Any:
    return net.head(net.model(x))


def classes(net: Any, x: Any) -> Any:
    return net.head(net.act_fn(net.last_convolution(net.avg_pool(net.encoder(x)))).flatten(1))


def unwarped(net: Any, x: Any) -> Any:
    import paddle
    import paddle.nn.functional as F

    small = F.interpolate(x, net.upsample_size, mode="bilinear", align_corners=True)
    points = net.head(paddle.concat(net.backbone(small), axis=1))
    grid = F.interpolate(points, paddle.shape(x)[2:], mode="bilinear", align_corners=True)
    return F.grid_sample(x, grid.transpose([0, 2, 3, 1]))


AREAS = {
    "text_detection": (text, {}),
    "text_recognition": (text, {"head_out_channels": 97}),
    "image_classification": (classes, {"num_labels": 4}),
    "image_unwarping": (unwarped, {"upsample_size": [96, 64]}),
}


def build(network: str) -> Any:
    import paddle

    if "." not in network:
        from paddleclas.ppcls.arch import backbone

        return getattr(backbone, network)(class_num=10)
    area, name = network.split(".")
    kind = getattr(importlib.import_module(f"paddlex.inference.models.{area}.modeling"), name)
    compute, settings = AREAS[area]

    class Network(paddle.nn.Layer):
        def __init__(self) -> None:
            super().__init__()
            self.net = kind(kind.config_class(**settings))

        def forward(self, x: Any) -> Any:
            return compute(self.net, x)

    return Network()


def images(*shape: int) -> Any:
    """Noise over coarse blocks, so that places differ even after pooling."""
    random, (batch, channels, height, width) = np.random.default_rng(0), shape
    blocks = random.normal(size=(batch, channels, height // 16 + 1, width // 16 + 1))
    coarse = blocks.repeat(16, axis=2).repeat(16, axis=3)[..., :height, :width]
    return (0.8 * coarse + 0.6 * random.normal(size=shape)).astype("float32")


def draw_weights(layer: Any, sample: Any) -> None:
    """Each batch norm gets the statistics of its input, so that no signal dies or explodes."""
    random = np.random.default_rng(0)
    for name, weight in layer.named_parameters():
        if "float" in str(weight.dtype).lower():
            noise = random.uniform(-1, 1, shape := list(weight.shape))
            if len(shape) > 1:
                values = noise * (3 / (shape[0] if len(shape) == 2 else np.prod(shape[1:]))) ** 0.5
            else:
                values = 0.1 * noise + ("bias" not in name.split(".")[-1])
            weight.set_value(np.asarray(values, "float32"))

    def calibrate(norm: Any, inputs: Any) -> None:
        x = inputs[0].numpy().swapaxes(0, 1).reshape(norm._mean.shape[0], -1)
        norm._mean.set_value(0.8 * x.mean(1))
        norm._variance.set_value(np.square(x).mean() / 2 + x.var(1) / 2 + np.float32(1e-6))

    norms = [part for part in layer.sublayers() if hasattr(part, "_variance")]
    hooks = [norm.register_forward_pre_hook(calibrate) for norm in norms]
    layer(sample)
    for hook in hooks:
        hook.remove()


def export(folder: str, name: str) -> None:
    os.environ["PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK"] = "True"
    os.environ["PADDLE_PDX_CACHE_HOME"] = f"{folder}/paddlex"
    import paddle2onnx

    import paddle

    network, shape, free_sizes = (PROFILED | HELD_OUT)[name]
    (layer := build(network)).eval()
    sizes = [min(size, 256) for size in shape[2:]]
    with paddle.no_grad():
        draw_weights(layer, paddle.to_tensor(images(2, 3, *sizes)))
    for part in layer.sublayers():
        if hasattr(part, "re_parameterize") and not part.is_repped:
            part.re_parameterize()
    declared = [None, 3, *((None, None) if free_sizes else shape[2:])]
    if "recognition" in network:
        declared[2] = shape[2]
    specs = [paddle.static.InputSpec(declared, "float32", "x")]
    paddle.jit.save(paddle.jit.to_static(layer, specs, full_graph=True), f"{folder}/model")
    np.save(f"{folder}/x.npy", images(*shape))
    files = [f"{folder}/model.{suffix}" for suffix in ("json", "pdiparams", "onnx")]
    paddle2onnx.export(*files, 17, optimize_tool=None)


if __name__ == "__main__":
    export(*sys.argv[1:])
