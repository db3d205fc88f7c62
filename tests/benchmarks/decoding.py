"""What a token of GPT-2 costs, against the time to read its weights once.

The weights are random. The reader is the fastest of a few loops that do nothing but add them up.
Equally long runs of readings and of tokens take turns on one thread. Each figure is from the run
with the least CPU time.
"""

from __future__ import annotations

import ctypes
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import paddle

import sotd
from tests.benchmarks import figures
from tests.benchmarks.processes import choose_precision, cold_caches
from tests.support.decoders import GPT2, Decoder

PROMPTS = (16, 256, 768)
TOKENS = 64
TURNS = 5
STREAMS = (1, 2, 4, 8)
READER = """
typedef float Line __attribute__((vector_size(32), aligned(4)));
template <int kStreams> float Read(const Line* lines, long count) {
  Line sums[kStreams][2] = {};
  const long band = count / kStreams;
  for (long i = 0; i + 1 < band; i += 2)
    for (int s = 0; s < kStreams; ++s)
      for (int j = 0; j < 2; ++j) sums[s][j] += lines[s * band + i + j];
  Line total = {};
  for (auto& pair : sums) total += pair[0] + pair[1];
  return total[0];
}
extern "C" float read_all(const Line* const* arrays, const long* sizes, int count, int streams) {
  const auto read = streams < 2 ? Read<1> : streams < 4 ? Read<2> : streams < 8 ? Read<4> : Read<8>;
  float total = 0;
  for (int i = 0; i < count; ++i) total += read(arrays[i], sizes[i] / 8);
  return total;
}
"""


def reader_of(tensors: list[paddle.Tensor]) -> Callable[[int], None]:
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "reader.so")
        command = ["g++", "-O3", "-march=native", "-shared", "-fPIC", "-xc++", "-", "-o", library]
        subprocess.run(command, input=READER, text=True, check=True)
        read_all = ctypes.CDLL(str(library)).read_all
    addresses = (ctypes.c_void_p * len(tensors))(*(x.data_ptr() for x in tensors))
    per_float = 2 if os.environ["SOTD_PRECISION"] == "bfloat16" else 1
    sizes = (ctypes.c_long * len(tensors))(*(x.size // per_float for x in tensors))
    return partial(read_all, addresses, sizes, len(tensors))


def milliseconds(call: Callable[..., object], *arguments: object) -> float:
    start = time.thread_time()
    call(*arguments)
    return (time.thread_time() - start) * 1e3


def measure(model: Decoder, generate: Callable[..., object], length: int) -> list[str]:
    ids = paddle.randint(0, GPT2.vocabulary, [1, length])
    read = reader_of([x for x in model.parameters() if x is not model.places.weight])
    streams = min(STREAMS * 3, key=partial(milliseconds, read))
    turns = [
        (
            sum(milliseconds(read, streams) for _ in range(TOKENS)) / TOKENS,
            milliseconds(generate, ids, 2),
            milliseconds(generate, ids, 2 + TOKENS),
        )
        for _ in range(TURNS)
    ]
    reading, short, long = map(min, zip(*turns, strict=True))
    token = (long - short) / TOKENS
    return [str(length), *map(figures.number, (token, reading, token / reading))]


def main() -> None:
    parser = figures.argument_parser(__doc__)
    parser.add_argument("--bfloat16", action="store_true", help="and read half as many bytes")
    options = parser.parse_args()
    choose_precision(parser, options)
    with cold_caches():
        os.environ["SOTD_WAIT"] = "1"
        model = Decoder(GPT2)
        generate = sotd.freeze(model).generate
        for length in 5, 9, 7:
            generate(paddle.ones([1, length], "int64"), length)
        rows = [measure(model, generate, length) for length in PROMPTS]
    header = ["Tokens of the prompt", "A token, ms", "Reading the weights, ms", "Ratio"]
    section = figures.Section("decoding", "./dev bench decoding", [figures.table(header, rows)])
    figures.publish(section, options.write)


if __name__ == "__main__":
    main()
