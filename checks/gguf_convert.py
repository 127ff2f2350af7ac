"""Converts a SmolLM2 checkpoint to an 8-bit GGUF file. llama.cpp's own converter would need PyTorch."""

import argparse
import json
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (importing it teaches NumPy bfloat16, in which the weights are stored)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

Json = dict[str, Any]
Weights = NDArray[np.float32]

ARCHITECTURE = gguf.MODEL_ARCH.LLAMA
QUANTIZATION = gguf.GGMLQuantizationType.Q8_0


def convert(name: str, checkpoint: Path, file: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_bytes())
    writer = gguf.GGUFWriter(file, gguf.MODEL_ARCH_NAMES[ARCHITECTURE])
    writer.add_name(name)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    add_shape(writer, config)
    add_tokenizer(writer, checkpoint)
    add_weights(writer, checkpoint, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def head_size(config: Json) -> int:
    return int(config["hidden_size"] // config["num_attention_heads"])


def add_shape(writer: gguf.GGUFWriter, config: Json) -> None:
    for key, add in {
        "vocab_size": writer.add_vocab_size,
        "max_position_embeddings": writer.add_context_length,
        "num_hidden_layers": writer.add_block_count,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "rope_theta": writer.add_rope_freq_base,
    }.items():
        add(config[key])
    writer.add_rope_dimension_count(head_size(config))


def add_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    by_id = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(by_id)
    for added in tokenizer["added_tokens"]:
        if added["special"]:
            kinds[added["id"]] = gguf.TokenType.CONTROL
    # llama.cpp's names for byte-level BPE, and for the way SmolLM splits text before it.
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_id[number] for number in range(len(by_id))])
    writer.add_token_types(kinds)
    # The chat template opens each message itself.
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(checkpoint, load_merges=True).add_to_gguf(writer, quiet=True)


def add_weights(writer: gguf.GGUFWriter, checkpoint: Path, config: Json) -> None:
    names = gguf.TensorNameMap(ARCHITECTURE, config["num_hidden_layers"])
    with safe_open(checkpoint / "model.safetensors", framework="numpy") as tensors:
        for key in tensors.keys():  # noqa: SIM118 (it is not a mapping)
            name = names[key.removesuffix(".weight")] + ".weight"
            weights = tensors.get_tensor(key).astype(np.float32)
            if key.endswith(("q_proj.weight", "k_proj.weight")):
                weights = with_rotary_pairs_adjacent(weights, head_size(config))
            if weights.ndim == 2:
                writer.add_tensor(name, gguf.quantize(weights, QUANTIZATION), raw_dtype=QUANTIZATION)
            else:  # llama.cpp takes norms only at full precision.
                writer.add_tensor(name, weights)


def with_rotary_pairs_adjacent(weights: Weights, size: int) -> Weights:
    """Transformers rotates a head's row i with row i + size / 2; llama.cpp rotates neighbouring rows."""
    half = size // 2
    heads = range(0, len(weights), size)
    return weights[[head + row + offset for head in heads for row in range(half) for offset in (0, half)]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("file", type=Path)
    convert(**vars(parser.parse_args()))
