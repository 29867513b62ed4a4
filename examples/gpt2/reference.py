"""GPT-2 in numpy. As a program, it prints the folder of the model that it has fetched."""

import argparse
import functools
import json
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import CompiledTokenizer, Tokenizer

Array = NDArray[np.float32]

MODEL = "distilbert/distilgpt2"
FILES = ["config.json", "tokenizer.json", "model.safetensors"]
PROMPT = "The capital of France is"


@functools.cache
def folder() -> Path:
    paths = [hf_hub_download(MODEL, file) for file in FILES]
    return Path(paths[0]).parent


class Model:
    def __init__(self, rounded: bool) -> None:
        """`rounded` gives the matrices the values that they have in f16."""
        config = json.loads((folder() / "config.json").read_text())
        self.heads, self.layers = config["n_head"], config["n_layer"]
        self.epsilon = config["layer_norm_epsilon"]
        self.tensors: dict[str, Array] = {}
        for name, tensor in load_file(folder() / "model.safetensors").items():
            if rounded and tensor.ndim == 2 and "wpe" not in name:
                tensor = tensor.astype(np.float16).astype(np.float32)
            self.tensors[name.removeprefix("transformer.")] = tensor
        shape = (self.layers, 2, self.heads, config["n_positions"], config["n_embd"] // self.heads)
        self.cache = np.zeros(shape, np.float32)

    def normalise(self, name: str, x: Array) -> Array:
        centred = x - x.mean()
        scaled = centred / np.sqrt(centred @ centred / len(x) + self.epsilon)
        return np.asarray(scaled * self.tensors[f"{name}.weight"] + self.tensors[f"{name}.bias"])

    def linear(self, name: str, x: Array) -> Array:
        return x @ self.tensors[f"{name}.weight"] + self.tensors[f"{name}.bias"]

    def feed(self, token: int, position: int) -> Array:
        x = self.tensors["wte.weight"][token] + self.tensors["wpe.weight"][position]
        for i in range(self.layers):
            qkv = self.linear(f"h.{i}.attn.c_attn", self.normalise(f"h.{i}.ln_1", x))
            qkv = qkv.reshape(3, self.heads, -1)
            self.cache[i, :, :, position] = qkv[1:]
            keys, values = self.cache[i, :, :, : position + 1]
            scores = (keys @ qkv[0, :, :, None])[..., 0] / keys.shape[-1] ** 0.5
            weights = np.exp(scores - scores.max(1, keepdims=True))
            weights /= weights.sum(1, keepdims=True)
            x = x + self.linear(f"h.{i}.attn.c_proj", (weights[:, None] @ values).ravel())
            h = self.linear(f"h.{i}.mlp.c_fc", self.normalise(f"h.{i}.ln_2", x))
            h = 0.5 * h * (1 + np.tanh((2 / np.pi) ** 0.5 * (h + 0.044715 * h * h * h)))
            x = x + self.linear(f"h.{i}.mlp.c_proj", h)
        return self.tensors["wte.weight"] @ self.normalise("ln_f", x)

    def generate(self, prompt: list[int]) -> Iterator[Array]:
        """The logits of each added token. The first takes the prompt's time too."""
        tokens = list(prompt)
        for position, token in enumerate(tokens):
            logits = self.feed(token, position)
            if position == len(tokens) - 1:
                tokens.append(int(logits.argmax()))
                yield logits


def tokenizer() -> CompiledTokenizer:
    return Tokenizer.from_file(folder() / "tokenizer.json").compile()


def speed(count: int) -> None:
    steps = Model(rounded=False).generate(tokenizer().encode(PROMPT).ids)
    next(steps)
    start = time.perf_counter()
    for _ in range(count):
        next(steps)
    print(f"{count / (time.perf_counter() - start):.1f} tokens per second")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speed", type=int, metavar="TOKENS", help="time that many instead")
    if count := parser.parse_args().speed:
        speed(count)
    else:
        print(folder())
