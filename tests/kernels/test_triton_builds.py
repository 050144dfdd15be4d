"""Compile every Triton kernel for real GPUs, with the arguments that the ops launch it with."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest
import torch

triton = pytest.importorskip("triton")


@pytest.mark.parametrize("capability", [80, 90])
def test_every_kernel_compiles_and_launches_on_its_tensors_device(capability, tmp_path):
    # In a new process, because this one may have imported the kernels for the interpreter.
    env = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "tests.kernels.test_triton_builds", str(capability)]
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert len(set(result.stdout.split())) == 7


def compile_instead_of_running(capability):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource
    from triton.runtime.jit import mangle_type

    selected = []

    @contextmanager
    def device_of(tensor):
        selected.append(tensor)
        yield
        selected.pop()

    def run(kernel, *args, grid, warmup, **options):
        assert any(arg is tensor for arg in args for tensor in selected), "on the current GPU"
        given = list(zip(kernel.params, args, strict=True))
        constants = {p.name: value for p, value in given if p.is_constexpr or value is None}
        signature = {
            p.name: "constexpr" if p.name in constants else mangle_type(value) for p, value in given
        }
        built = triton.compile(
            ASTSource(kernel, signature, constants), GPUTarget("cuda", capability, 32), options
        )
        assert built.asm["cubin"]
        assert "tt.dot" not in built.asm["ttgir"], "a sum has become a TF32 matrix product"
        print(f"{kernel.fn.__module__}.{kernel.fn.__name__}")

    triton.JITFunction.run, torch.cuda.device_of = run, device_of


if __name__ == "__main__":
    from musigain.kernels.backends import BACK_ENDS
    from musigain.kernels.deformable.op import deformable_read
    from musigain.kernels.digraf.op import digraf
    from musigain.kernels.gatv2.op import gatv2

    compile_instead_of_running(int(sys.argv[1]))
    BACK_ENDS["cpu"] = "gpu"
    for dtype, heads, channels in ((torch.float32, 8, 32), (torch.bfloat16, 4, 16)):

        def leaf(*shape, dtype=dtype):
            return torch.zeros(shape, dtype=dtype, requires_grad=True)

        x, graph = leaf(3, heads, channels), (torch.arange(4), torch.arange(3))
        extras = {
            "x_edge": x,
            "edge_type": graph[1],
            "keep": torch.ones(3, heads),
            "want_logits": True,
        }
        for out in (
            gatv2(x, x, x[0], *graph)[0],
            gatv2(x, x, x[0], *graph, **extras)[1],
            digraf(x.flatten(1), leaf(3, 7)),
            deformable_read(leaf(3, 16, 3, 4, 4), leaf(3, 16, 2 * channels)),
        ):
            out.sum().backward()
