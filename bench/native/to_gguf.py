"""Writes a GPT-2 model's folder as a file for llama.cpp, with f16 matrices and no vocabulary."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import load_file

folder, output = map(Path, sys.argv[1:])
config = json.loads((folder / "config.json").read_text())
writer = gguf.GGUFWriter(output, "gpt2")
writer.add_block_count(config["n_layer"])
writer.add_context_length(config["n_positions"])
writer.add_embedding_length(config["n_embd"])
writer.add_feed_forward_length(4 * config["n_embd"])
writer.add_head_count(config["n_head"])
writer.add_layer_norm_eps(config["layer_norm_epsilon"])
writer.add_tokenizer_model("none")
writer.add_vocab_size(config["vocab_size"])

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, config["n_layer"])
for name, tensor in load_file(folder / "model.safetensors").items():
    # The tensors that it does not know are the attention's masks.
    if known := names.get_name(name, try_suffixes=[".weight", ".bias"]):
        if tensor.ndim == 2 and "wpe" not in name:
            rows = tensor if "wte" in name else tensor.T
            tensor = np.ascontiguousarray(rows, np.float16)
        writer.add_tensor(known, tensor)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
