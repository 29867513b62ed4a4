"""Checks the example's executable, which is the one argument, against reference.py and on bad input."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from reference import FILES, PROMPT, Model, folder, tokenizer

TOKENS = 12


def run(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.argv[1], *arguments], capture_output=True, text=True, check=False)


def check_against(model: Model, prompt: str, tolerance: float) -> None:
    with tempfile.NamedTemporaryFile() as file:
        done = run(prompt, f"--model={folder()}", f"--tokens={TOKENS}", f"--logits={file.name}")
        assert done.returncode == 0 and "tokens per second" in done.stderr, done.stderr
        found = np.fromfile(file.name, np.float32).reshape(TOKENS, -1)
    steps = model.generate(tokenizer().encode(prompt).ids)
    right = np.stack([next(steps) for _ in range(TOKENS)])
    error = np.abs(found - right).max()
    print(f"the logits are within {error:.4f} of numpy's, and may be {tolerance} off")
    assert error < tolerance
    assert (found.argmax(1) == right.argmax(1)).all()
    # The program leaves out a letter whose last token has not come.
    text = prompt + tokenizer().decode(right.argmax(1).tolist())
    assert done.stdout.rstrip("\n") == text.rstrip("\n\ufffd"), done.stdout


def check_refusal(prompt: str, model: Path, cause: str) -> None:
    done = run(prompt, f"--model={model}")
    assert (done.returncode, done.stdout) == (1, ""), done
    assert cause in done.stderr and done.stderr.count("\n") == 1, done.stderr


def check_refusals() -> None:
    check_refusal("", folder(), "the prompt is empty")
    check_refusal(" a" * 1024, folder(), "the prompt has 1024 tokens")
    with tempfile.TemporaryDirectory() as name:
        partial = Path(name)
        for file in FILES:
            check_refusal(PROMPT, partial, f"cannot load {partial / file}")
            with (folder() / file).open("rb") as whole:
                (partial / file).write_bytes(whole.read(4 << 20))
        check_refusal(PROMPT, partial, "model.safetensors: it is truncated")


check_against(Model(rounded=False), PROMPT, 0.1)
# This prompt has more tokens than a group has items, and letters of several tokens.
check_against(Model(rounded=True), "Grüße aus 東京! " * 6 + "She wrote", 0.002)
check_refusals()
