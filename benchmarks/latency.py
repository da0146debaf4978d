"""The inference latency of one wheel over another's, on a generated CNN and transformer.

    python benchmarks/latency.py OURS.whl THEIRS.whl [--gpu]

It needs only numpy and onnx, so this file and the wheels can be copied to the machine that has the GPU.
"""

import argparse
import json
import statistics
import sys
import tempfile
import zipfile
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE, Popen
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

ROUNDS = 7
# It times some runs for each line that it reads. cuDNN's own search would choose kernels by chance.
_TIMER = """
import os, sys, timeit, numpy, onnxruntime
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
model, provider = sys.argv[1:]
options, settings = onnxruntime.SessionOptions(), {}
options.intra_op_num_threads = 1
if provider == "CUDAExecutionProvider":
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    settings = {"cudnn_conv_algo_search": "HEURISTIC"}
session = onnxruntime.InferenceSession(model, options, providers=[(provider, settings)])
assert session.get_providers()[0] == provider, session.get_providers()
feed = {"x": numpy.ones(session.get_inputs()[0].shape, "float32")}
for _ in sys.stdin:
    print(timeit.repeat(lambda: session.run(None, feed), number=1, repeat=25)[5:], flush=True)
"""


class Device(NamedTuple):
    provider: str
    turns: int  # of each wheel, in one round


CPU = Device("CPUExecutionProvider", 1)
# A GPU's runs are so short that its clock and the host's load would swamp them in a single turn.
GPU = Device("CUDAExecutionProvider", 40)


class Graph:
    def __init__(self, *shape):
        self._input = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)
        self._nodes, self._weights = [], []
        self._random = np.random.RandomState(0)

    def constant(self, array):
        self._weights.append(numpy_helper.from_array(array, f"w{len(self._weights)}"))
        return self._weights[-1].name

    def weight(self, *shape):
        return self.constant(self._random.normal(0, 0.05, shape).astype(np.float32))

    def add(self, operator, *inputs, **attributes):
        self._nodes.append(helper.make_node(operator, inputs, [f"t{len(self._nodes)}"], **attributes))
        return self._nodes[-1].output[0]

    def model(self):
        output = helper.make_tensor_value_info(self._nodes[-1].output[0], TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "benchmark", [self._input], [output], self._weights)
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def cnn():
    """Four residual stages on a 224 x 224 image."""
    graph, x, channels = Graph(1, 3, 224, 224), "x", 3

    def conv(x, inputs, outputs):
        weights = (graph.weight(outputs, inputs, 3, 3), graph.weight(outputs))
        return graph.add("Conv", x, *weights, pads=[1] * 4)

    for width in (32, 64, 128, 256):
        x = graph.add("Relu", conv(x, channels, width))
        x = graph.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
        x, channels = graph.add("Relu", graph.add("Add", x, conv(x, width, width))), width
    pooled = graph.add("Flatten", graph.add("GlobalAveragePool", x))
    graph.add("Softmax", graph.add("MatMul", pooled, graph.weight(channels, 1000)))
    return graph.model()


def transformer(tokens=128, width=384, heads=6):
    """Four encoder layers."""
    graph, x = Graph(1, tokens, width), "x"

    def dense(x, inputs, outputs):
        return graph.add("Add", graph.add("MatMul", x, graph.weight(inputs, outputs)), graph.weight(outputs))

    def in_heads(x, order):
        split = graph.add("Reshape", dense(x, width, width), graph.constant(np.array([1, tokens, heads, -1])))
        return graph.add("Transpose", split, perm=order)

    def normalised(x, change):
        return graph.add("LayerNormalization", graph.add("Add", x, change), *map(graph.weight, [width] * 2))

    def gelu(x):
        root, one, half = (graph.constant(np.array(value, np.float32)) for value in (2**0.5, 1, 0.5))
        gate = graph.add("Add", graph.add("Erf", graph.add("Div", x, root)), one)
        return graph.add("Mul", graph.add("Mul", x, gate), half)

    for _ in range(4):
        scores = graph.add("MatMul", in_heads(x, [0, 2, 1, 3]), in_heads(x, [0, 2, 3, 1]))
        mixed = graph.add("MatMul", graph.add("Softmax", scores), in_heads(x, [0, 2, 1, 3]))
        mixed = graph.add("Transpose", mixed, perm=[0, 2, 1, 3])
        mixed = graph.add("Reshape", mixed, graph.constant(np.array([1, tokens, width])))
        x = normalised(x, dense(mixed, width, width))
        x = normalised(x, dense(gelu(dense(x, width, 4 * width)), 4 * width, width))
    return graph.model()


MODELS = {"cnn": cnn, "transformer": transformer}


def one_round(sites, model, device):
    """Each site's times, from a new process."""
    command = [sys.executable, "-c", _TIMER, model, device.provider]
    times = {site: [] for site in sites}
    with ExitStack() as stack:
        timers = {
            site: stack.enter_context(Popen(command, cwd=site, stdin=PIPE, stdout=PIPE, text=True))
            for site in sites
        }
        for site in sites * (1 + device.turns):
            print(file=timers[site].stdin, flush=True)
            times[site].append(json.loads(timers[site].stdout.readline()))
    # The first turn may overlap the other process's start.
    return {site: [time for turn in turns[1:] for time in turn] for site, turns in times.items()}


def ratios(ours, theirs, scratch, device=CPU):
    """Medians on one thread. The wheels take turns, so that a drift of the machine falls on both."""
    sites = [scratch / "ours", scratch / "theirs"]
    for wheel, site in zip((ours, theirs), sites, strict=True):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(site)
    measured = {}
    for name, make in MODELS.items():
        model = scratch / f"{name}.onnx"
        onnx.save(make(), model)
        rounds = [one_round(sites, model, device) for _ in range(ROUNDS)]
        medians = [statistics.median(time for each in rounds for time in each[site]) for site in sites]
        measured[name] = medians[0] / medians[1]
    return measured


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours", type=Path)
    parser.add_argument("theirs", type=Path)
    parser.add_argument("--gpu", action="store_true", help="run every node on the CUDA provider")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measured = ratios(options.ours, options.theirs, Path(folder), GPU if options.gpu else CPU)
    for model, ratio in measured.items():
        print(f"{model}: {ratio:.3f}")


if __name__ == "__main__":
    main()
