import os
import subprocess
import sys

from helpers import ROOT

QUICK_COMPILER = {
    "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
    "XLA_FLAGS": "--xla_cpu_opt_preset=FAST_COMPILE --xla_cpu_parallel_codegen_split_count=1",
}


def test_the_rbm_and_the_models_also_pass_on_jax():
    chosen = [
        "test_rbm.py",
        "test_contracts.py::test_models_keep_the_contract",
        "test_learning.py::test_the_fast_block_normalises_as_keras_does",
    ]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *chosen],
        cwd=ROOT / "tests/plugins",
        env=os.environ | {"KERAS_BACKEND": "jax"} | QUICK_COMPILER,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-3000:]
