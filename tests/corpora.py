"""Small data sets of text in the published layouts. This file needs only the standard library."""

import gzip
import io
import tarfile
import zipfile


def _tar(path, files, newline):
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            data = text.replace("\n", newline).encode()
            data = gzip.compress(data) if name.endswith(".gz") else data
            (member := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(member, io.BytesIO(data))


IMDB = {
    "aclImdb/train/neg/1_2.txt": "A bad, BAD film.<br />Don't go!\n",
    "aclImdb/train/pos/0_9.txt": "A good film, a café film.",
    "aclImdb/train/unsup/0_0.txt": "never never never read",
    "aclImdb/test/pos/0_8.txt": "Good. Go",
    "aclImdb/test/neg/0_1.txt": "bad café",
}
PTB = {
    "./simple-examples/data/ptb.train.txt": " the cat sat \n the <unk> sat on the mat \n"
    " cat \n on \n",
    "./simple-examples/data/ptb.valid.txt": " the dog <unk> \n",
    "./simple-examples/data/ptb.test.txt": " dog sat \n",
}
WMT14 = {
    "wmt14/src.dict": "<s>\n<e>\n<unk>\nthe\ncat\nsat\n",
    "wmt14/trg.dict": "<s>\n<e>\n<unk>\nle\nété\nchat\n",
    "wmt14/train/train": "the cat sat\tle chat été\nno pair\n"
    f"{'the ' * 79}\tle\nthe\t{'le ' * 81}\n{'cat ' * 78}\t{'le ' * 80}\n",
    "wmt14/test/test": "cat\tété\n",
    "wmt14/gen/gen": "the\tle\n",
}
WMT16 = {
    "wmt16/train": "the cat sat\tdie Katze saß\nno pair\na cat\teine Katze\n",
    "wmt16/test": "a dog\tein Hund saß\n",
    "wmt16/val": "the cat\tdie Katze\n",
}
CONLL = {
    "conll05st-release/test.wsj/words/test.wsj.words.gz": "The\ncat\nsat\nto\neat\n\nGo\nhome\n\n",
    "conll05st-release/test.wsj/props/test.wsj.props.gz": "- (A0* (A0*\n- *) *)\nsit (V*) *\n"
    "- (A1* *\neat *) (V*)\n\ngo (V*)\n- (A1*)\n\n",
}
MOVIES = {
    "movies.dat": "1::Toy Story (1995)::Animation|Comedy\n3::Léon (The) Story (1994)::Comedy\n",
    "users.dat": "1::F::1::10::48067\n2::M::56::16::70072\n",
    "ratings.dat": "1::1::5::9783\n1::3::3::9783\n2::1::1::9783\n2::3::4::9783\n",
}
PLAIN = {
    "words.txt": "<unk>\nbos\neos\ncat\nsat\nThe\neat\nGo\n",
    "verbs.txt": "eat\nsit\ngo\n",
    "targets.txt": "B-A0\nI-A0\nB-A1\nI-A1\nB-V\nI-V\nO\n",
    "emb": "",
    "housing.data": "".join(
        " ".join(str((row + 1) * (column + 2) % 17 / 2) for column in range(14)) + "\n"
        for row in range(5)
    ),
}


def write(folder, newline="\n"):
    archives = {"imdb": IMDB, "ptb": PTB, "wmt14": WMT14, "wmt16": WMT16, "conll": CONLL}
    for name, files in archives.items():
        _tar(folder / f"{name}.tgz", files, newline)
    with zipfile.ZipFile(folder / "ml-1m.zip", "w") as archive:
        for name, text in MOVIES.items():
            archive.writestr(f"ml-1m/{name}", text.replace("\n", newline).encode("latin-1"))
    for name, text in PLAIN.items():
        (folder / name).write_text(text, "utf-8", newline=newline)
