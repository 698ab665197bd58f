"""Tiny Hugging Face models, and the plans that they ship."""

import copy
import json
import pickle

import pytest
import torch
from torch.distributed.tensor import DTensor

from shardcheck._core import InputError
from shardcheck.huggingface.architectures import architectures
from shardcheck.huggingface.plans import subjects
from shardcheck.huggingface.tiny import tiny_config
from shardcheck.pytorch.threads.world import World, current_mesh

LLAMA = {
    "model_type": "llama",
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "num_hidden_layers": 32,
    "vocab_size": 128256,
}


@pytest.fixture(scope="module")
def world():
    world = World((2,), ("tp",))
    yield world
    world.close()


@pytest.fixture
def saved(tmp_path):
    def save(fields, encoding="utf-8"):
        (tmp_path / "config.json").write_text(json.dumps(fields), encoding=encoding)
        return str(tmp_path / "config.json")

    return save


def step(model, inputs):
    output = model(**inputs)
    assert len(output) == 1
    output[0].sin().sum().backward()
    return output[0].detach().clone()


def test_each_family_is_listed_once():
    listed = architectures()
    assert listed == sorted(set(listed))
    assert len(listed) >= 100
    assert {"llama", "mixtral", "gemma3_text", "qwen2_vl_text", "eurobert"} <= set(listed)
    assert not {"gemma3", "llama4", "llava", "gemma4_vision", "gpt2"} & set(listed)


@pytest.mark.parametrize(
    ("name", "plans"),
    [
        ("llama", ["tp"]),
        ("gemma2", ["tp"]),
        ("qwen2_vl_text", ["tp"]),
        ("deepseek_v3", ["tp", "ep"]),
        ("qwen3_next", ["tp", "ep"]),
        ("openai_privacy_filter", ["ep"]),
    ],
)
def test_ranks_give_the_plain_output(world, name, plans):
    found = subjects(name, 2)
    assert [subject.plan for subject in found] == plans
    for subject in found:
        assert sum(p.numel() for p in subject.model.parameters()) < 200_000
        expected = step(copy.deepcopy(subject.model).double(), subject.inputs)

        def task(subject=subject):
            parallelize = pickle.loads(pickle.dumps(subject.parallelize))
            model = parallelize(copy.deepcopy(subject.model), current_mesh())
            assert any(isinstance(p, DTensor) for p in model.parameters())
            return step(model, subject.inputs)

        for output in world.run([task, task]):
            torch.testing.assert_close(output, expected.float(), atol=1e-4, rtol=1e-4)


def test_tied_weights_are_sharded_from_the_copy_and_tied_again(world, saved):
    (subject,) = subjects(saved(LLAMA | {"tie_word_embeddings": True}), 2)

    def task():
        model = copy.deepcopy(subject.model)
        model.lm_head.weight.data.fill_(3)
        model = subject.parallelize(model, current_mesh())
        assert model.lm_head.weight is model.model.embed_tokens.weight
        return model.lm_head.weight.to_local().detach()

    for rows in world.run([task, task]):
        assert 2 * len(rows) == subject.model.config.vocab_size
        assert (rows == 3).all()


def test_weights_repeat_and_leave_the_callers_generator_alone():
    state = torch.get_rng_state()
    (first,) = subjects("llama", 2)
    assert torch.equal(torch.get_rng_state(), state)
    torch.rand(1)
    (second,) = subjects("llama", 2)
    torch.testing.assert_close(first.model.state_dict(), second.model.state_dict(), atol=0, rtol=0)
    assert first.model.training


def test_one_layer_of_each_kind_stays():
    assert tiny_config("llama", 2).num_hidden_layers == 1
    assert tiny_config("gemma2", 2).layer_types == ["sliding_attention", "full_attention"]
    assert tiny_config("jamba", 2).layer_types == ["full_attention", "linear_attention"]
    deepseek = tiny_config("deepseek_v3", 2)
    assert (deepseek.num_hidden_layers, deepseek.first_k_dense_replace) == (2, 1)


@pytest.mark.parametrize("ranks", [2, 3, 4, 8])
@pytest.mark.parametrize(("heads", "keys"), [(32, 32), (32, 8), (32, 1), (28, 4), (14, 2), (9, 3)])
def test_a_files_sizes_divide_as_they_did(saved, ranks, heads, keys):
    fields = LLAMA | {
        "hidden_size": 128 * heads,
        "num_attention_heads": heads,
        "num_key_value_heads": keys,
        "vocab_size": 32001,
    }
    config = tiny_config(saved(fields), ranks)
    for name in ("num_attention_heads", "num_key_value_heads", "intermediate_size", "vocab_size"):
        assert (getattr(config, name) % ranks == 0) == (fields[name] % ranks == 0), name
    assert (config.num_key_value_heads < ranks) == (keys < ranks)
    assert (config.num_key_value_heads == config.num_attention_heads) == (keys == heads)
    assert config.num_attention_heads % config.num_key_value_heads == 0


def test_a_checkpoints_config_keeps_its_structure_only(saved, tmp_path):
    extras = {
        "attention_bias": True,
        "attention_dropout": 0.1,
        "attn_implementation": "someone/kernel",
        "auto_map": {"AutoModelForCausalLM": "modeling_own.Model"},
        "eos_token_id": [128001, 128009],
        "output_hidden_states": True,
        "pad_token_id": 128004,
        "quantization_config": {"quant_method": "fp8"},
        "torch_dtype": "bfloat16",
    }
    saved(LLAMA | extras, encoding="utf-8-sig")
    (subject,) = subjects(str(tmp_path), 2)
    config = subject.model.config
    assert config.attention_bias
    assert config.attention_dropout == 0
    tokens = {config.pad_token_id, *config.eos_token_id}
    assert len(tokens) == 3
    assert max(tokens) < config.vocab_size
    assert step(subject.model, subject.inputs).dtype == torch.float32


def test_a_multimodal_config_is_shrunk_throughout(saved):
    (subject,) = subjects(saved({"model_type": "gemma3"}), 2)
    assert subject.model.config.vision_config.hidden_size < 100
    assert step(subject.model, subject.inputs).isfinite().all()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("lama", "no model type 'lama'; did you mean 'llama'"),
        ("gpt2", "ships no tensor- or expert-parallel plan"),
        ("gemma4_vision", "does not run by itself on input_ids"),
        ("someone/some-model", "no such file"),
    ],
)
def test_a_bad_source_is_explained(source, message):
    with pytest.raises(InputError, match=message):
        tiny_config(source, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"model_type": "llama",', "not valid JSON"),
        ("[]", "model_type"),
        ('{"hidden_size": 8}', "model_type"),
        ('{"model_type": "qwen_3"}', "did you mean 'qwen3'"),
        ('{"model_type": "llama", "hidden_size": "wide"}', "hidden_size"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    (tmp_path / "config.json").write_text(text)
    with pytest.raises(InputError, match=f"config.json: .*{message}"):
        tiny_config(str(tmp_path), 2)
