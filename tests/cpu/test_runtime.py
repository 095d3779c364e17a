"""Threads, the memory pool, the kernel cache and the native call path."""

import gc
import os
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import paddle
from oarlock.cpu import memory, runtime, target

needs_llvm = pytest.mark.skipif(not runtime.is_available(), reason="kernels are not generated")

WORK = """
    import hashlib, numpy as np, paddle
    a, b = np.random.default_rng(0).standard_normal([2, 300, 300], np.float32)
    x = paddle.to_tensor(a, stop_gradient=False)
    y = paddle.logaddexp(x @ paddle.to_tensor(b), x).softmax(0).tanh().sum(1)
    (grad,) = paddle.grad((y * y).sum(), x)
    grown = np.exp(np.logaddexp(a.astype(float) @ b, a))
    np.testing.assert_allclose(y, np.tanh(grown / grown.sum(0)).sum(1), rtol=1e-3)
    print(hashlib.sha256(y.numpy().tobytes() + grad.numpy().tobytes()).hexdigest())
"""


@needs_llvm
def test_results_do_not_depend_on_threads_or_the_cache(in_child, tmp_path):
    cache = tmp_path / "ключ 缓存"
    first = in_child(WORK, OARLOCK_CACHE_DIR=cache)
    files = list(cache.iterdir())
    assert files
    for threads in (1, 5):
        start = f"\n    from oarlock.cpu import threads; threads.set_count({threads})"
        assert in_child(start + WORK, OARLOCK_CACHE_DIR=cache) == first
    for number, file in enumerate(files):
        data = file.read_bytes()
        file.write_bytes([b"", data[:-9], data[:99].ljust(len(data), b"\xcc")][number % 3])
    assert in_child(WORK, OARLOCK_CACHE_DIR=cache) == first
    assert in_child(WORK, OARLOCK_CACHE_DIR=files[0] / "not a folder") == first


@needs_llvm
def test_models_give_the_same_bits_on_any_number_of_threads(in_child):
    code = """
        import hashlib, paddle
        from oarlock.cpu import threads
        from paddle import nn

        def digest(count):
            threads.set_count(count)
            paddle.seed(0)
            wide = [nn.Conv2D(32, 32, 3, groups=groups) for groups in (1, 4, 32)]
            norms = nn.BatchNorm2D(32), nn.GroupNorm(4, 32)
            image = nn.Sequential(nn.Conv2D(3, 32, 5), *wide, *norms)
            image.extend([nn.Conv2D(32, 160, 1), nn.Conv2D(160, 160, 3), nn.MaxPool2D(3, 2)])
            text = nn.Sequential(nn.Embedding(999, 96), nn.TransformerEncoderLayer(96, 3, 200))
            lstm, found = nn.LSTM(96, 50), hashlib.sha256()
            ids, x = paddle.randint(0, 999, [21, 201]), paddle.randn([3, 3, 70, 61])
            results = [image(x), lstm(text(ids))[0], paddle.fft.fft(x.tile([9, 1, 1, 1])).abs()]
            sum(y.square().mean() for y in results).backward()
            weights = [*image.parameters(), *text.parameters(), *lstm.parameters()]
            for y in (*results, *(w.grad for w in weights if not w.stop_gradient)):
                found.update(y.numpy().tobytes())
            return found.hexdigest()

        print(len({digest(count) for count in (1, 2, 64)}))
    """
    assert in_child(code) == "1"


@needs_llvm
def test_lower_levels_run(in_child):
    names = list(target.X86_LEVELS)
    lower = names[names.index(target.host().name) + 1 :] if target.host().name in names else []
    for level in [*lower, "numpy"]:
        said = in_child(WORK + "    paddle.utils.run_check()", OARLOCK_CPU=level)
        assert level in said.lower()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_the_pool_survives_a_fork(in_child):
    said = in_child("""
        import os, paddle
        x = paddle.ones([2000, 2000])
        total = lambda: float((x + x).sum())
        total()
        if not (child := os.fork()):
            os._exit(total() != 8e6)
        print(os.waitpid(child, 0)[1], total())
    """)
    assert said == "0 8000000.0"


def test_several_threads_compute_at_once():
    def work(seed):
        a = np.random.default_rng(seed).standard_normal([200 + seed, 200], np.float32)
        x = paddle.to_tensor(a)
        results = [(paddle.exp(x) @ x.T).numpy() for _ in range(30)]
        np.testing.assert_allclose(results[0], np.exp(a) @ a.T, atol=1e-2)
        return all(np.array_equal(result, results[0]) for result in results)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))


@needs_llvm
def test_a_fused_op_and_its_gradient_allocate_only_their_results():
    x, y, grad = (paddle.rand([1 << 20]) for _ in range(3))
    x.stop_gradient = y.stop_gradient = False
    steps = {
        1: lambda: paddle.lerp(x, y, 0.3),
        3: lambda: paddle.grad(paddle.logaddexp(x, y), [x, y], grad),
    }
    for results, step in steps.items():
        step()
        tracemalloc.start()
        step()
        arrays = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert arrays < results * (4 << 20) * 1.1


@needs_llvm
def test_the_pool_aligns_reuses_and_stays_bounded():
    x = paddle.rand([1 << 20])
    address = (x + x).data_ptr()
    assert address % 64 == 0 and (x * x).data_ptr() == address
    for rows in range(1, 400):  # no size comes twice
        paddle.ones([rows, 1 << 14])
    spare, in_use, peak = memory.state[[memory.SPARE, memory.IN_USE, memory.PEAK]]
    assert spare + in_use <= peak * 1.25 + memory.SLACK_BYTES


def test_calls_leak_no_references():
    x, index = paddle.rand([4, 4]), paddle.to_tensor([[0], [1], [2], [9]])
    x.stop_gradient, number = False, 1234.5

    def calls():
        for _ in range(300):
            paddle.grad((x * number).sum(1), x), x.topk(2), x @ x
            for refused in (lambda: x.take_along_axis(index, 1), lambda: x + x[:3]):
                with pytest.raises((IndexError, ValueError)):
                    refused()
        gc.collect()
        held = x, x._data, index._data, number, x._data.dtype
        return [*map(sys.getrefcount, held)], sys.getallocatedblocks()

    calls()
    (before, blocks), (after, later_blocks) = calls(), calls()
    assert before == after and later_blocks - blocks < 100


def test_operands_beyond_the_native_limits():
    a = np.arange(2**17, dtype=np.float32).reshape([2] * 17)
    x = paddle.to_tensor(a)
    np.testing.assert_array_equal((x + x.T).numpy(), a + a.T)
    assert (paddle.ones([2]) * 2).tolist() == [2, 2]
    assert (paddle.ones([2]) * 2**70).tolist() == [2.0**70] * 2


def test_kernels_fit_a_small_stack(in_child):
    said = in_child("""
        import threading, paddle
        x, F = paddle.ones([1, 32, 300, 64]), paddle.nn.functional
        def work():
            results = x @ x.mT, F.scaled_dot_product_attention(x, x, x), F.conv2d(x, x[..., :2, :2])
            print([result.max().item() for result in results])
        work()
        threading.stack_size(128 << 10)
        threading.Thread(target=work).start()
    """)
    assert said.splitlines() == ["[64.0, 1.0, 128.0]"] * 2


def test_blocks_that_the_pool_cuts_never_overlap_and_join_again(in_child):
    grown = in_child("""
        import numpy as np, paddle
        from oarlock.cpu import memory
        paddle.ones([1]) + 1, paddle.ones([6_000_000])
        rng, live = np.random.default_rng(0), {}
        for step in range(3000):
            if len(live) > rng.integers(40):
                x = live.pop(key := rng.choice(list(live)))
                assert (x.numpy() == key).all()
            else:
                live[step] = paddle.full([int(2 ** rng.uniform(13, 18))], step, "float32")
        cuts, total = memory.state[memory.CUTS], memory.state[[memory.SPARE, memory.IN_USE]].sum()
        del live, x
        print(cuts > 0, total <= 24_000_000, memory.state[memory.CUTS], memory.state[memory.COUNT])
    """)
    assert grown == "True True 0 1" or not runtime.is_available()


@needs_llvm
def test_the_pool_keeps_more_once_it_is_asked_again_up_to_its_share(in_child):
    kept = in_child("""
        import paddle
        from oarlock.cpu import memory, resources
        memory.SPARE_BYTES, resources.usable_memory = 2 << 20, lambda: 8 * (12 << 20)
        paddle.ones([1]) + 1
        for megabytes in (8, 8, 20, 20):
            len([paddle.ones([1 << 18]) for _ in range(megabytes)])
            print(memory.state[memory.SPARE] >> 20, end=" ")
    """)
    assert kept.split() == ["2", "8", "8", "12"]


def test_bfloat16_counts_as_supported_with_avx512(in_child):
    code = "import paddle; print(paddle.amp.is_bfloat16_supported('cpu'))"
    has_avx512 = np._core._multiarray_umath.__cpu_features__.get("AVX512_SKX", False)
    assert in_child(code, OARLOCK_CPU="") == str(has_avx512)
    assert in_child(code, OARLOCK_CPU="numpy") == "False"


def test_callers_share_the_workers(in_child):
    code = """
        import threading, time, paddle
        from oarlock.cpu import pieces, threads

        threads.set_count(9)
        both, helpers = threading.Barrier(2, timeout=60), [set(), set()]

        def call(own):
            def task(number):
                own.add(threading.get_ident())
                both.wait() if number == 0 else time.sleep(0.02)

            pieces.call_each()(id(task), 72)

        callers = [threading.Thread(target=call, args=[own]) for own in helpers]
        [caller.start() for caller in callers], [caller.join() for caller in callers]
        print(both.broken, [len(own) > 1 for own in helpers])
    """
    assert in_child(code) == "False [True, True]"
