"""Train a small convolutional network on the UCI handwritten digits that scikit-learn ships."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import paddle
from paddle import nn

EPOCHS = 10


def dataset(images, labels):
    pixels = paddle.to_tensor(images[:, None] / 16, "float32")
    return paddle.io.TensorDataset([pixels, paddle.to_tensor(labels, "int64")])


def main():
    paddle.seed(0)
    digits = load_digits()
    split = train_test_split(digits.images, digits.target, test_size=0.25, random_state=0)
    training, held_out = dataset(*split[::2]), dataset(*split[1::2])

    network = nn.Sequential(
        nn.Conv2D(1, 16, 3, padding=1),
        nn.ReLU(),
        nn.Conv2D(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2D(2),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 10),
    )
    model = paddle.Model(network)
    optimizer = paddle.optimizer.AdamW(3e-3, parameters=network.parameters())
    model.prepare(optimizer, nn.CrossEntropyLoss(), paddle.metric.Accuracy())
    model.fit(training, batch_size=32, epochs=EPOCHS, verbose=1)

    accuracy = model.evaluate(held_out, batch_size=128, verbose=0)["acc"]
    print(f"Accuracy on {len(held_out)} held-out images: {accuracy:.1%}")
    return accuracy


if __name__ == "__main__":
    main()
