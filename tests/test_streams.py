import numpy as np
import pytest
import torch

from provenance.errors import ProvenanceError
from provenance.schemes.hashes import philox, words
from provenance.schemes.presets import CUDA_THREADS
from provenance.schemes.streams import CpuStream, CudaStream

CPU, A100, H100 = (
    CpuStream(),
    CudaStream(CUDA_THREADS["A100"]),
    CudaStream(CUDA_THREADS["H100 SXM"]),
)


def assert_describes(stream, seed, permutation, count):
    size, some = len(permutation), np.array(permutation[max(count - 9, 0) : count + 9 : 2])
    assert stream.first_entries(seed, size, count).tolist() == permutation[:count]
    assert np.flatnonzero(stream.head(seed, size, count)).tolist() == sorted(permutation[:count])
    inside = stream.in_head(words([seed] * len(some)), size, count, some)
    assert inside.tolist() == [id in permutation[:count] for id in some]
    assert (np.diff(stream.depths(words(seed), size, some[None])) > 0).all()


def test_the_cpu_stream_equals_torch_for_any_size_and_cut():
    chance = np.random.default_rng(0)
    for _ in range(200):
        size, seed = int(chance.integers(2, 300)), int(chance.integers(2**63))
        permutation = torch.randperm(size, generator=torch.Generator().manual_seed(seed)).tolist()
        assert_describes(CPU, seed, permutation, int(chance.integers(1, size)))
    coins = torch.randint(0, 2, (999,), generator=torch.Generator().manual_seed(5))
    assert CPU.coins(5, 999).tolist() == coins.bool().tolist()


@pytest.mark.device
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("size", [32000, 49152, 151936, 1000003])
def test_the_cuda_stream_equals_real_cuda(size):
    card = torch.cuda.get_device_properties(0)
    stream = CudaStream(
        card.multi_processor_count * (card.max_threads_per_multi_processor // 256 * 256)
    )
    for seed in (0, 15485863000, 2**63 + 5, *range(1, 20)):
        generator = torch.Generator("cuda").manual_seed(seed)
        permutation = torch.randperm(size, generator=generator, device="cuda").tolist()
        assert_describes(stream, seed, permutation, size // 2)
        coins = torch.randint(0, 2, (size,), generator=generator.manual_seed(seed), device="cuda")
        assert stream.coins(seed, size).tolist() == coins.bool().tolist()


@pytest.mark.parametrize("threads", [40960, 270336])
def test_the_cuda_streams_shortcuts_agree_with_its_whole_permutation(threads):
    stream = CudaStream(threads)
    for seed in range(2**40, 2**40 + 12):  # Enough to meet a tie.
        permutation = stream.first_entries(seed, 49152, 49152).tolist()
        assert len(set(permutation)) == 49152
        assert_describes(stream, seed, permutation, 12288)


def test_known_cpu_answers():
    assert CPU.first_entries(42, 10, 10).tolist() == [2, 6, 1, 8, 4, 5, 0, 9, 3, 7]
    start = CPU.first_entries(15485863000, 49152, 6).tolist()
    assert start == [8155, 15663, 2610, 9867, 20118, 11377]
    assert CPU.coins(0, 16).tolist() == [0, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 0, 0, 1, 0, 0]


def test_known_philox_answers():
    block = philox((0, 0, 0, 0), (0, 0))
    assert list(block) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    uniforms = H100.words(0, 5) / 2**32  # torch.rand on a GPU, as its users have published it.
    assert uniforms == pytest.approx([0.3990, 0.5167, 0.0249, 0.9401, 0.9459], abs=1e-4)


@pytest.mark.parametrize(
    ("card", "last"), [(A100, [0.1549, -0.6797, -0.1656]), (H100, [-0.6970, -0.7780, 0.3267])]
)
def test_thread_layout_gives_the_normals_that_real_cards_gave(card, last):
    size = 9483264

    def normal(index):
        lane = index // card.threads % 4
        first = index - lane % 2 * card.threads
        a, b = (card.words(1, size, np.array([first, first + card.threads])) + 0.5) / 2**32
        return np.sqrt(-2 * np.log(a)) * (np.cos if lane % 2 else np.sin)(2 * np.pi * b)

    normals = [normal(index) for index in (0, 1, 2, size - 3, size - 2, size - 1)]
    assert normals == pytest.approx([-0.2963, 2.6764, -0.1408, *last], abs=1e-4)


def test_a_card_with_few_threads_changes_only_the_high_ids():
    agree = CudaStream(89088).head(7, 151936, 75968) == H100.head(7, 151936, 75968)
    assert agree[:89088].mean() > 0.995
    assert agree[89088:].mean() == pytest.approx(0.5, abs=0.01)


def test_small_vocabularies_are_refused_on_the_cuda_stream():
    with pytest.raises(ProvenanceError, match="30,083"):
        H100.head(1, 30083, 100)
