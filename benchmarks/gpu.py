"""Every check and timing of a GPU. The weights are random, so nothing is downloaded."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from shapes import describe_model, random_model

from provenance.models.loading import choose_device

HERE = Path(__file__).parent


def run(title: str, *words: object) -> bool:
    print(f"\n## {title}\n", flush=True)
    return not subprocess.run([sys.executable, *map(str, words)], cwd=HERE.parent).returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto", help="cpu only tries this script out")
    asked = parser.parse_args().device
    device = choose_device(asked)
    if device.type == "cpu" and asked != "cpu":
        raise SystemExit("There is no GPU here that torch can use.")
    os.environ["HF_HUB_OFFLINE"], on = "1", f"--device={device}"
    with tempfile.TemporaryDirectory() as folder:
        describe_model("0.5B", Path(folder))
        random_model(Path(folder), str(device), "bfloat16").save_pretrained(folder)
        os.environ["MODEL_FOR_TESTS"] = folder
        results = [run("Checks", "-m", "pytest", "-q", "-n0", "-m", "device")]
    sizes = {"0.5B": 600, "7B": 200} if device.type == "cuda" else {"0.5B": 10}
    for shape, count in sizes.items():
        options = f"--model={shape}", on
        results += [
            run(
                "The paper's loop, a bare pass and ours",
                HERE / "throughput.py",
                *options,
                f"--functions={count}",
            ),
            run("Rows, a decoding step and the rule", HERE / "marks_overhead.py", *options),
        ]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
