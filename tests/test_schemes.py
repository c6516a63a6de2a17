"""Keyed functions and sampling rules, against the generators' own code and known answers."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from support import scheme

from provenance.analysis.watermark import Watermark
from provenance.config.settings import Profile
from provenance.errors import ProvenanceError
from provenance.schemes.hashes import murmur3
from provenance.schemes.presets import PRESETS
from provenance.schemes.sampling import softmax, temper_and_truncate
from provenance.schemes.scheme import UNMARKED
from provenance.schemes.streams import CpuStream
from provenance.schemes.uniforms import vllm_words
from provenance.scoring.weights import earlier_uses

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
LOGITS = torch.randn(1, 1000, generator=torch.Generator().manual_seed(0))
SAMPLING = {"temperature": 0.7, "top_k": 50, "top_p": 0.99, "vocabulary_size": 1000}
WARPERS = [
    transformers.TemperatureLogitsWarper(0.7),
    transformers.TopKLogitsWarper(50),
    transformers.TopPLogitsWarper(0.99),
]
CONTEXT = np.array([[1, 2, 3, 4]])


@pytest.mark.parametrize(
    "stream", ["cpu", pytest.param("cuda", marks=[needs_cuda, pytest.mark.device])]
)
@pytest.mark.parametrize(
    ("key", "size", "gamma"),
    [(15485863, 49152, 0.25), (15485917, 40257, 0.5), (2**63 + 12345, 32001, 0.9)],
)
def test_green_lists_equal_those_of_transformers(key, size, gamma, stream):
    processor = transformers.WatermarkLogitsProcessor(size, stream, gamma, hashing_key=key)
    ours = scheme("transformers", key, rng=stream, gamma=gamma, vocabulary_size=size)
    for previous in (0, 1, 198, 1000, size - 1):
        biased = processor(
            torch.tensor([[5, previous]], device=stream), torch.zeros(1, size, device=stream)
        )
        green = ours.keyed_values(np.array([[previous]]), np.arange(size)[None])
        assert green.tolist() == (biased > 0).tolist()


@pytest.mark.parametrize(
    ("generator", "key", "width"),
    [
        ("kgw", 99, 1),
        ("tgi", 99, 1),
        ("transformers", 99, 1),
        ("transformers-selfhash", 15485863, 1),
        ("transformers-selfhash", 15485863, 3),
        ("transformers-selfhash", 2**62 + 7, 4),
    ],
)
def test_green_samplers_equal_the_processors_of_transformers(generator, key, width):
    hashing, preset = PRESETS[generator].keyed_function, PRESETS[generator]
    mark = [
        transformers.WatermarkLogitsProcessor(1000, "cpu", preset.gamma, 2.0, key, hashing, width)
    ]
    expected = LOGITS
    for step in mark + WARPERS if preset.bias_before_temperature else WARPERS + mark:
        expected = step(torch.tensor(CONTEXT), expected)
    ours = scheme(generator, key, context_width=width, **SAMPLING)
    logits = ours.next_token_logits(CONTEXT[0, -width:], LOGITS[0].numpy())
    np.testing.assert_allclose(logits, expected[0], rtol=1e-5)


@pytest.mark.parametrize(
    ("size", "ids", "on_cuda", "on_cpu"),
    [
        (50280, [187, 395, 4797, 9830, 15, 329, 1180, 273, 253, 3295], 9, 5),
        (128256, [13, 578, 3622, 706, 539, 3686, 3288, 904, 828, 382], 9, 5),
        (151936, [311, 279, 2473, 382, 286, 549, 689, 25, 5949, 504], 9, 6),
        (65024, [836, 18, 298, 650, 1241, 334, 312, 909, 193, 807], 8, 3),
    ],
)
def test_text_that_tgi_marked_on_real_gpus_is_green_on_the_cuda_stream(size, ids, on_cuda, on_cpu):
    """The ids are from the integration snapshots of Hugging Face's TGI."""
    ids = np.array(ids)[:, None]
    for stream, expected in (("cuda", on_cuda), ("cpu", on_cpu)):
        tgi = scheme("tgi", 15485863, rng=stream, vocabulary_size=size)
        assert tgi.keyed_values(ids[:-1], ids[1:]).sum() == expected


def test_each_list_is_worked_out_once(monkeypatch):
    lists, drawn, head = scheme("kgw").lists, [], CpuStream.head
    monkeypatch.setattr(CpuStream, "head", lambda *given: drawn.append(given) or head(*given))
    for _ in range(2):
        lists.colours(np.array([[3], [4], [3], [3]]), np.zeros((4, 2), dtype=np.int64))
    assert len(drawn) == 2


def test_a_few_colours_on_the_cuda_stream_are_those_of_the_whole_list():
    keyed, chance = scheme("transformers", rng="cuda"), np.random.default_rng(0)
    contexts, ids = chance.integers(1, 9, (900, 1)), chance.integers(49152, size=(900, 8))
    whole = keyed.keyed_values(np.arange(9)[:, None], np.tile(np.arange(49152), (9, 1)))
    assert (keyed.keyed_values(contexts, ids) == whole[contexts, ids]).all()


def test_tokens_that_share_a_list_share_a_seed_label():
    labels = scheme("kgw", 2**24).independence_groups(
        np.array([[1], [257], [2], [0]]), np.ones(4, dtype=int)
    )
    assert labels[0] == labels[1] != labels[2] != labels[3] == UNMARKED


def test_a_key_with_one_list_for_all_is_refused():
    with pytest.raises(ProvenanceError, match="same green list"):
        scheme("kgw", 0)


def test_sweet_marks_only_uncertain_positions():
    sweet = scheme("sweet", temperature=1, top_k=0, top_p=1, vocabulary_size=1000)
    flat = np.zeros(1000, dtype=np.float32)
    sure = np.where(np.arange(1000) == 5, 10, flat)
    assert set(sweet.next_token_logits(CONTEXT[0], flat)) == {0, 2}
    assert set(sweet.next_token_logits(CONTEXT[0], sure)) == {0, 10}


def test_vllm_known_answers():
    found = vllm_words(42, np.array([[1, 2, 3, 4], [4, 5, 6, 7]]), np.array([[7, 8], [7, 8]]))
    assert found.tolist() == [[425429266, 2706218805], [2494036831, 3424185538]]


def test_sglang_known_answers():
    assert murmur3(1, 2, 3, 4) == 1145416960
    noise = scheme("sglang", "0123456789abcdef").keyed_values(CONTEXT, np.array([[7]]))
    assert np.exp(-np.exp(-noise.item())) == pytest.approx((2441207572 + 0.5) / 2**32, rel=1e-6)


def test_answers_taken_once_from_the_generators_own_code():
    seven, both = np.array([[7]]), np.array([[7, 8]])
    noise = scheme("vllm-dual-key", 42).keyed_values(CONTEXT, seven)[0, 0]
    assert np.exp(-np.exp(-noise)) == pytest.approx([0.85123688, 0.56847966], rel=1e-6)
    keys = "654,400,836,123,340,443,597,160"
    bits = scheme("sglang-synthid", keys)
    by_layer = bits.keyed_values(CONTEXT, both)[0][:, bits._layers]
    assert by_layer.tolist() == [[1, 1, 0, 0, 1, 1, 1, 1], [0, 0, 1, 0, 0, 1, 0, 1]]


def test_answers_worked_out_from_the_generators_descriptions():
    green = scheme("unigram", 15485863).keyed_values(CONTEXT, np.arange(17)[None])
    assert np.flatnonzero(green).tolist() == [0, 1, 5, 6, 10, 12, 15, 16]
    ranks = scheme("dipmark", "words").keyed_values(np.arange(1, 6)[None], np.array([[7, 8, 4000]]))
    assert (ranks * 49152).astype(int).tolist() == [[10637, 41680, 26100]]


def test_permute_and_flip_draws_what_torch_draws():
    seed = ((35317 + 2) * 35317 + 3) * 35317 + 4
    uniforms = torch.rand(1000, generator=torch.Generator().manual_seed(seed))
    noise = scheme("permute-and-flip", 35317).keyed_values(CONTEXT, np.arange(1000)[None])
    np.testing.assert_allclose(noise[0, :, 0], -uniforms.log(), rtol=1e-4)


@pytest.mark.parametrize("keys", [[654, 400, 836, -5, 2**62], [7, 8, 7 + 65536]])
def test_synthid_equals_the_processor_of_transformers(keys):
    processor = transformers.SynthIDTextWatermarkLogitsProcessor(5, keys, 2**16, 0, 1024, "cpu")
    warped = LOGITS
    for step in WARPERS:
        warped = step(None, warped)
    for length in range(5):  # It builds its own context, one call at a time.
        expected = processor(torch.tensor([[0, 1, 2, 3, 4][: length + 1]]), warped)
    ours = scheme("transformers-synthid", ",".join(map(str, keys)), **SAMPLING)
    shares = softmax(ours.next_token_logits(CONTEXT[0], LOGITS[0].numpy()))
    np.testing.assert_allclose(shares, expected[0].exp(), atol=1e-6)


@pytest.mark.parametrize(
    ("generator", "key"),
    [
        ("vllm", "1"),
        ("vllm-dual-key", "1"),
        ("sglang", "a1,b2"),
        ("sglang-synthid", "1,2,3,4,5"),
        ("dipmark", "words"),
        ("unbiased", "0x00ff"),
    ],
)
def test_distortion_free_samplers_keep_the_distribution_on_average(generator, key):
    marked = scheme(generator, key, temperature=1, top_p=1, vocabulary_size=100)
    logits = np.log(np.float32([0.5, 0.3, 0.15, 0.05]))
    contexts = np.random.default_rng(0).integers(9000, size=(1000, marked.width))
    shares = np.array([softmax(marked.next_token_logits(row, logits)) for row in contexts])
    plain = softmax(temper_and_truncate(logits, marked.sampling))
    np.testing.assert_allclose(shares.mean(axis=0), plain, atol=0.05)
    assert shares[:, 0].std() > 0.2


def test_a_context_that_recurs_is_known_as_a_repeat():
    contexts = np.array([[1, 2, 3, 4], [2, 3, 4, 5], [1, 2, 3, 4]])
    assert earlier_uses(
        scheme("vllm").independence_groups(contexts, np.array([5, 6, 7]))
    ).tolist() == [0, 0, 1]


def test_generation_config_supplies_what_the_profile_leaves_out(tiny_model):
    folder = shutil.copytree(tiny_model, tiny_model.parent / "configured", dirs_exist_ok=True)

    def resolved(generator, watermarking, **settings):
        config = {"temperature": 0.6, "top_k": 20, "watermarking_config": watermarking.to_dict()}
        (folder / "generation_config.json").write_text(json.dumps(config))
        return Watermark(Profile(generator, str(folder), rng="cpu", **settings), "5").schemes[0]

    green = transformers.WatermarkingConfig(0.4, 3.0, seeding_scheme="selfhash", context_width=2)
    found = resolved("transformers", green, delta=1.5, top_k=0)
    assert (found.preset.keyed_function, found.preset.gamma, found.width) == ("selfhash", 0.4, 2)
    assert (found.preset.delta, found.sampling.temperature, found.sampling.top_k) == (1.5, 0.6, 0)
    assert resolved("vllm", green).width == 4
    found = resolved(
        "transformers-synthid", transformers.SynthIDTextWatermarkingConfig(3, [1], 9, 7)
    )
    assert (found.width, found.preset.sampling_table_seed) == (2, 7)


def test_greedy_decoding_keeps_a_bias_that_comes_after_the_temperature():
    greedy, logits = scheme("transformers", temperature=0), np.zeros(49152, dtype=np.float32)
    is_green = greedy.keyed_values(CONTEXT[:1, -1:], np.arange(100)[None])[0]
    logits[[is_green.argmin(), is_green.argmax()]] = 10, 9
    assert greedy.next_token_logits(CONTEXT[0, -1:], logits).argmax() == is_green.argmax()
