"""Say what a photo shows, with ResNet-18 and weights trained on ImageNet."""

import argparse
import json
from pathlib import Path

from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.numpy import load_file

import paddle
from paddle.vision import models, transforms

WEIGHTS = "timm/resnet18.a1_in1k"
CLASS_NAMES = "microsoft/resnet-50"  # its configuration lists ImageNet's classes

prepare = transforms.Compose(
    [
        transforms.Resize(235, interpolation="bicubic"),
        transforms.CenterCrop(224),
        transforms.ToTensor(),
        transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ]
)


def fetch(source, name):
    """A file of a folder, or of a model on Hugging Face."""
    return Path(source, name) if Path(source).is_dir() else Path(hf_hub_download(source, name))


def load_model(source=WEIGHTS):
    state = {
        name.replace("running_mean", "_mean").replace("running_var", "_variance"): value
        for name, value in load_file(fetch(source, "model.safetensors")).items()
        if not name.endswith("num_batches_tracked")
    }
    state["fc.weight"] = state["fc.weight"].T  # Paddle's is [inputs, outputs]
    model = models.resnet18()
    model.set_state_dict(state)
    model.eval()
    return model


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo")
    parser.add_argument("--weights", default=WEIGHTS, help="a name or a folder")
    parser.add_argument("--classes", default=CLASS_NAMES, help="a name or a folder")
    args = parser.parse_args()

    image = prepare(Image.open(args.photo).convert("RGB"))
    names = json.loads(fetch(args.classes, "config.json").read_bytes())["id2label"]
    with paddle.no_grad():
        chances = load_model(args.weights)(image[None])[0].softmax()
    for chance, index in zip(*chances.topk(5)):
        print(f"{chance.item():6.1%}  {names[str(index.item())]}")


if __name__ == "__main__":
    main()
