import numpy as np
import pytest
import torch
from transformers import WatermarkLogitsProcessor

from provenance.errors import ProvenanceError
from provenance.schemes.green import GreenScheme
from provenance.schemes.green_lists import GreenLists
from provenance.schemes.scheme import UNMARKED, Sampling
from provenance.schemes.streams import cpu_head, cuda_sort_keys, philox

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def green_ids(lists, previous):
    everything = np.arange(lists.vocabulary_size)[None]
    return np.flatnonzero(lists.colours(np.array([previous]), everything)).tolist()


@pytest.mark.parametrize("stream", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize(
    ("key", "size", "gamma"),
    [(15485863, 49152, 0.25), (15485917, 50257, 0.5), (2**63 + 12345, 32001, 0.9)],
)
def test_lists_equal_those_of_transformers(key, size, gamma, stream):
    processor = WatermarkLogitsProcessor(size, stream, gamma, hashing_key=key)
    lists = GreenLists(key, size, gamma, stream)
    for previous in (0, 1, 198, 1000, size - 1):
        ids = torch.tensor([[5, previous]], device=stream)
        biased = processor(ids, torch.zeros(1, size, device=stream))
        assert green_ids(lists, previous) == biased[0].nonzero()[:, 0].tolist()


def test_cpu_head_equals_torch_for_any_size_and_cut():
    chance = np.random.default_rng(0)
    for _ in range(300):
        size, seed = int(chance.integers(2, 300)), int(chance.integers(2**63))
        count = int(chance.integers(1, size))
        expected = torch.randperm(size, generator=torch.Generator().manual_seed(seed))[:count]
        assert np.flatnonzero(cpu_head(seed, size, count)).tolist() == sorted(expected.tolist())


def test_philox_known_answer():
    words = philox((np.zeros(1, dtype=np.uint64),) * 4, key=0)
    assert [int(word[0]) for word in words] == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


@pytest.mark.parametrize(
    ("size", "ids", "on_cuda", "on_cpu"),
    [
        (50280, [187, 395, 4797, 9830, 15, 329, 1180, 273, 253, 3295], 9, 5),
        (128256, [13, 578, 3622, 706, 539, 3686, 3288, 904, 828, 382], 9, 5),
        (151936, [311, 279, 2473, 382, 286, 549, 689, 25, 5949, 504], 9, 6),
        (65024, [836, 18, 298, 650, 1241, 334, 312, 909, 193, 807], 8, 3),
    ],
)
def test_text_marked_on_real_gpus_is_green_on_the_cuda_stream(size, ids, on_cuda, on_cpu):
    """The ids are from the integration snapshots of Hugging Face's TGI."""
    ids = np.array(ids)
    for stream, expected in (("cuda", on_cuda), ("cpu", on_cpu)):
        assert (
            GreenLists(15485863, size, 0.5, stream).colours(ids[:-1], ids[1:, None]).sum()
            == expected
        )


def test_small_vocabularies_are_refused_on_the_cuda_stream():
    with pytest.raises(ProvenanceError, match="30,083"):
        cuda_sort_keys(1, 30083)


def test_each_list_is_worked_out_once():
    lists = GreenLists(7, 49152, 0.5, "cpu")
    for _ in range(2):
        lists.colours(np.array([3, 4, 3, 3]), np.zeros((4, 2), dtype=np.int64))
    assert lists._packed.cache_info().misses == 2


def test_tokens_that_share_a_list_share_a_seed_label():
    scheme = GreenScheme(GreenLists(2**24, 49152, 0.5, "cpu"), 2, True, None, Sampling(1, 0, 1))
    assert scheme.seeds(np.array([[1], [257], [2], [0]])).tolist() == [1, 1, 2, UNMARKED]


def test_a_key_with_one_list_for_all_is_refused():
    with pytest.raises(ProvenanceError, match="same green list"):
        GreenLists(0, 49152, 0.5, "cpu")


@pytest.mark.parametrize("bias_first", [True, False])
def test_sampler_equals_the_processors_of_transformers(bias_first):
    from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

    mark = [WatermarkLogitsProcessor(1000, "cpu", 0.5, 2.0, hashing_key=99)]
    warp = [TemperatureLogitsWarper(0.7), TopKLogitsWarper(50), TopPLogitsWarper(0.9)]
    logits = expected = torch.randn(1, 1000, generator=torch.Generator().manual_seed(0))
    for step in mark + warp if bias_first else warp + mark:
        expected = step(torch.tensor([[17]]), expected)
    lists = GreenLists(99, 1000, 0.5, "cpu")
    scheme = GreenScheme(lists, 2.0, bias_first, None, Sampling(0.7, 50, 0.9))
    ours = scheme.next_token_logits(np.array([[17]]), logits[0].numpy())
    np.testing.assert_allclose(ours, expected[0], rtol=1e-5)


def test_sweet_marks_only_uncertain_positions():
    scheme = GreenScheme(GreenLists(99, 1000, 0.5, "cpu"), 2.0, True, 0.6, Sampling(1, 0, 1))
    flat = np.zeros(1000, dtype=np.float32)
    sure = np.where(np.arange(1000) == 5, 10, flat)
    context = np.array([[17]])
    assert set(scheme.next_token_logits(context, flat)) == {0, 2}
    assert set(scheme.next_token_logits(context, sure)) == {0, 10}
