"""A plan's kernels are compiled together, and that changes nothing but the time."""

import threading

import pytest

from oarlock.cpu import ahead, resources


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    pytest.importorskip("llvmlite")
    monkeypatch.setattr(resources, "default_threads", lambda: 2)


def asking(text, compile):
    return lambda: ahead.compiled_with(text, text, compile)


def test_texts_are_compiled_at_once_and_once_each():
    both, compiled = threading.Barrier(2, timeout=60), []

    def compile(text):
        both.wait()
        compiled.append(text)
        return text.encode()

    with ahead.expecting(lambda: [asking(text, compile) for text in "bab"]):
        assert asking("a", compile)() == {"a": b"a", "b": b"b"}
        assert asking("c", compile)() == {}  # one rehearsal is enough
    assert sorted(compiled) == ["a", "b"]


def test_a_step_or_a_text_that_fails_is_left_to_its_real_run():
    def compile(text):
        return {"a": b"1", "c": b"3"}[text]

    with ahead.expecting(lambda: [asking("b", compile), lambda: 1 / 0, asking("c", compile)]):
        assert asking("a", compile)() == {"a": b"1", "c": b"3"}


def test_an_interrupt_ends_the_rehearsal_and_its_workers():
    def interrupt():
        raise KeyboardInterrupt

    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt), ahead.expecting(lambda: [interrupt]):
        asking("a", str.encode)()
    assert threading.active_count() == threads and asking("a", str.encode)() == {}
