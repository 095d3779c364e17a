"""Viterbi decoding, data sets of text, and readers. The samples are Paddle's for these files."""

import itertools
import re
import types

import corpora
import numpy as np
import pytest

import paddle
from paddle import dataset, reader, text
from paddle.static import InputSpec


def test_the_decoder_finds_the_best_of_all_paths(tmp_path):
    rng = np.random.default_rng(0)
    x, moves, lengths = rng.normal(size=[2, 4, 3]), rng.normal(size=[3, 3]), [2, 3]
    decoder = text.ViterbiDecoder(paddle.to_tensor(moves))
    specs = [InputSpec([None, None, 3], "float64"), InputSpec([None], "int64")]
    paddle.jit.save(decoder, str(tmp_path / "m"), specs)
    for decode in (decoder, paddle.jit.load(str(tmp_path / "m"))):
        scores, paths = decode(paddle.to_tensor(x), paddle.to_tensor(lengths))
        for row, n, score, path in zip(x, lengths, scores.tolist(), paths.tolist()):
            best, tags = max(
                (row[range(n), p].sum() + moves[(-1, *p[:-1]), p].sum() + moves[-2, p[-1]], p)
                for p in itertools.product(range(3), repeat=n)
            )
            assert score == pytest.approx(best) and path == [*tags, 0][:3]


@pytest.fixture(params=["\n", "\r\n"])
def files(request, tmp_path, monkeypatch):
    """The small files lie in the current folder, and stand in for the downloads."""
    corpora.write(tmp_path, request.param)
    monkeypatch.chdir(tmp_path)
    names = {"aclImdb": "imdb.tgz", "simple-examples": "ptb.tgz", "ml-1m": "ml-1m.zip"}
    names |= {"housing": "housing.data", "wmt14": "wmt14.tgz", "wmt16": "wmt16.tgz"}
    names |= {"tests": "conll.tgz", "word": "words.txt", "verb": "verbs.txt"}
    names |= {"target": "targets.txt", "emb": "emb"}
    monkeypatch.setattr(
        dataset.common, "download", lambda url, *_: next(names[k] for k in names if k in url)
    )


def samples(data):
    return [[part.tolist() for part in sample] for sample in data]


def test_imdb(files):
    data = text.Imdb("imdb.tgz", "train", 1, False)
    assert [*data.word_idx] == [*"a bad café film go good".encode().split(), "<unk>"]
    assert samples(data) == [[[0, 5, 3, 0, 2, 3], [0]], [[0, 1, 1, 6, 6, 4], [1]]]
    words = dataset.imdb.build_dict(re.compile("aclImdb/train/(pos|neg)/"), 1)
    assert words == {b"a": 0, b"bad": 1, b"film": 2, "<unk>": 3}
    assert [*dataset.imdb.test(words)()] == [([3, 3], 0), ([1, 3], 1)]


def test_imikolov(files):
    data = text.Imikolov("ptb.tgz", "seq", 3, "train", 0)
    assert samples(data) == [[[1, 4], [4, 0]], [[1, 5], [5, 0]]]
    assert samples(text.Imikolov("ptb.tgz", "NGRAM", 3, "test", 1)) == [[1, 7, 6], [7, 6, 0]]
    words = dataset.imikolov.build_dict(1)
    assert [*words] == ["<e>", "<s>", *b"the <unk> cat on sat".split(), "<unk>"]
    assert [*dataset.imikolov.test(words, 5)()] == [(1, 2, 7, 3, 0)]


def test_translations(files):
    data = text.WMT14("wmt14.tgz", "train", 5)
    assert len(data) == 2 and samples(data)[0] == [[0, 3, 4, 2, 1], [0, 3, 2, 4], [3, 2, 4, 1]]
    assert dataset.wmt14.get_dict(5)[1][4] == "été"
    assert [*dataset.wmt14.test(5)()] == [([0, 4, 1], [0, 4], [4, 1])]
    # Paddle's class makes the target's vocabulary from the source's words. Its readers do not.
    data = text.WMT16("wmt16.tgz", "test", 50, 50, "de")
    assert samples(data) == [[[0, 2, 2, 5, 1], [0, 6, 2], [6, 2, 1]]]
    assert [*dataset.wmt16.validation(5, 6)()] == [([0, 4, 3, 1], [0, 4, 3], [4, 3, 1])]
    assert [*dataset.wmt16.get_dict("de", 6)][3:] == ["Katze", "die", "saß"]


def test_conll05(files):
    first, second, third = samples(text.Conll05st())
    assert first == [[5, 3, 4, 0, 6], *([n] * 5 for n in (5, 3, 4, 0, 6, 1, 1)), [0, 1, 4, 2, 3]]
    assert second[5:] == [[2] * 5, [0] * 5, [0, 0, 1, 1, 1], [0, 1, 6, 6, 4]]
    assert [column[0] for column in third] == [7, 1, 1, 7, 0, 2, 2, 1, 4]
    assert [*next(dataset.conll05.test()())] == first


def test_tables(files):
    data = text.Movielens("ml-1m.zip", "train", 0.6)
    assert [*data.movie_title_dict] == ["(the)", "léon", "story", "toy"]
    assert samples(data) == [
        [[1], [1], [0], [10], [3], [1], [1, 0, 2], [1.0]],
        [[2], [0], [6], [16], [1], [0, 1], [3, 2], [-3.0]],
    ]
    assert next(dataset.movielens.train()()) == [1, 1, 0, 10, 1, [0, 1], [3, 2], [5.0]]
    assert dataset.movielens.max_job_id() == 16
    for ((x, y),) in (text.UCIHousing("housing.data", "test"), dataset.uci_housing.test()()):
        np.testing.assert_allclose([*x[:4], *y], [0.5, 0.5, -0.4308, -0.0167, 3.5], atol=1e-4)


def test_a_wrong_file_is_named(files):
    for make in (text.Imdb, text.Movielens, text.UCIHousing, lambda x: text.WMT14(x, "test", 5)):
        for path in ("words.txt", "ptb.tgz"):
            with pytest.raises(ValueError, match=path):
                make(path)
    with pytest.raises(AssertionError, match="download=True"):
        text.Imdb(download=False)


def five():
    return iter(range(5))


def broken():
    yield 1
    raise KeyError("a bad sample")


def test_readers(tmp_path):
    assert [*reader.firstn(reader.chain(five, reader.cache(five)), 7)()] == [0, 1, 2, 3, 4, 0, 1]
    assert [*reader.buffered(reader.map_readers(pow, five, five), 2)()] == [1, 1, 4, 27, 256]
    assert [*reader.xmap_readers(str, five, 2, 3)()] == [*"01234"]
    assert sorted([*reader.shuffle(five, 3)()][:3]) == [0, 1, 2]
    assert sorted(reader.multiprocess_reader([five, reader.firstn(five, 1)])()) == [0, *five()]
    with pytest.raises(reader.ComposeNotAligned):
        [*reader.compose(five, reader.firstn(five, 1))()]
    dataset.common.split(five, 2, str(tmp_path / "%d.pickle"))
    assert [*dataset.common.cluster_files_reader(str(tmp_path / "*.pickle"), 2, 0)()] == [0, 1, 4]


def test_an_error_in_a_reader_reaches_the_consumer():
    for read in (reader.buffered(broken, 2), reader.multiprocess_reader([broken])):
        with pytest.raises(KeyError, match="a bad sample"):
            [*read()]


def test_readers_run_in_this_process_where_there_is_no_fork(monkeypatch):
    read = reader.multiprocess_reader([five, reader.firstn(five, 1)])
    monkeypatch.setattr("paddle.io.dataloader.sys", types.SimpleNamespace(platform="darwin"))
    with pytest.warns(UserWarning, match="workers need fork"):
        assert [*read()] == [*five(), 0]
