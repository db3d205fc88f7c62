"""What library models cost in translations as their inputs, caches and depths grow."""

import itertools
import random
import sys
import time

from tests.zoo_extras.homes import ZOO, empty_daemon

sys.path.insert(0, str(ZOO))

import models
import numpy as np
import paddle
from common import VOCAB, paddlenlp_transformers
from paddleformers.transformers import LlamaConfig, LlamaForCausalLM

import sotd


def llama(**changes):
    sizes = {**models.DECODER, "max_position_embeddings": 128, **changes}
    return LlamaForCausalLM(LlamaConfig(**sizes)).eval()


def assert_close(got, want):
    np.testing.assert_allclose(got.numpy(), want.numpy(), rtol=1e-3, atol=1e-4)


def forty_shapes(name, model):
    captured = sotd.to_static(model.forward, allow_breaks=False)
    shapes = list(itertools.product([1, 2, 3, 5, 8], [5, 7, 12, 16, 20, 33, 48, 64]))
    random.Random(0).shuffle(shapes)
    for shape in shapes:
        call = {"attention_mask": paddle.ones(shape, "int64"), "return_dict": True}
        ids = paddle.randint(4, VOCAB, shape)
        assert_close(captured(ids, **call).logits, model(ids, **call).logits)
        sotd.wait()
    stats = sotd.stats()
    print(f"{name}, 40 shapes: {stats.translations} translations, {stats.graphs} graphs")
    return stats.translations <= 3


def bert_shapes():
    nlp = paddlenlp_transformers()
    model = nlp.BertForSequenceClassification(nlp.BertConfig(**models.TRANSFORMER))
    model.eval()
    return forty_shapes("BERT", model)


def decoding():
    model = llama()
    captured = sotd.to_static(model.forward, allow_breaks=False)
    ids, caches, translations = paddle.randint(4, VOCAB, [2, 8]), [None, None], []
    for _ in range(64):
        outputs = [
            forward(ids, past_key_values=cache, use_cache=True, return_dict=True)
            for forward, cache in zip((captured, model.forward), caches, strict=True)
        ]
        assert_close(*(output.logits for output in outputs))
        ids = outputs[1].logits[:, -1].argmax(-1, keepdim=True)
        caches = [output.past_key_values for output in outputs]
        translations.append(sotd.stats().translations)
        sotd.wait()
    print(f"Llama, translations after each of 64 tokens: {translations[:4]} ... {translations[-1]}")
    return translations[3] == translations[-1]


def translation_of(layers):
    """Its seconds and round trips."""
    model, ids = llama(num_hidden_layers=layers), paddle.randint(4, VOCAB, [2, 16])
    model(ids)
    with empty_daemon():
        sotd.reset()
        captured = sotd.to_static(model.forward, backend="replay", allow_breaks=False)
        times = [time.perf_counter()]
        for _ in range(2):
            captured(ids)
            times.append(time.perf_counter())
    first, second = np.diff(times)
    return first - second, sotd.stats().round_trips


def depth():
    translation_of(2)  # The client's own first steps are no model's.
    (few, few_trips), (many, many_trips) = translation_of(4), translation_of(48)
    print(f"Llama, 4 layers: {few:.2f} s in {few_trips} round trips")
    print(f"Llama, 48 layers: {many:.2f} s ({many / few:.1f} x) in {many_trips} round trips")
    return many < 15 * few and many_trips <= few_trips


@paddle.no_grad()
def main():
    verdicts = [depth()]
    for check in decoding, lambda: forty_shapes("Llama", llama()), bert_shapes:
        with empty_daemon():
            sotd.reset()
            verdicts.append(check())
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
