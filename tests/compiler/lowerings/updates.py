"""Calls of the optimizers' native ops, with each of their options.

In a template, `{w}` is a parameter, `{g}` a gradient, `{s}` state of the same shape, `{k}` state of
one element, and `{r}` a learning rate. `{n}` goes before a number that may be an input.
"""

from tests.sir.oracle import spell

_ADAM = "{w}, {g}, {r}, {s}, {s}, %s, {k}, {k}, {master}, %s, {n}(0.9), {n}(0.99), {n}(0.01)"
_LAMB = "{w}, {g}, {r}, {s}, {s}, {k}, {k}, {master}, %s, {n}(%s), {n}(0.9), {n}(0.99), {n}(0.01)"
_MOMENTS = "{w}, {g}, {r}, {s}, {s}, {s}, {s}, {s}, {master}, {n}(0.9), {n}(%s), {n}(0.01)"


def _pairs(letters):
    return ", ".join(f"[{{{letter}}}, {{{letter}}}]" for letter in letters)


def _each(template, *choices):
    """The template, with each combination of choices for its `%s`."""
    return spell(template.replace("{", "{{").replace("}", "}}").replace("%s", "{}"), *choices)


TEMPLATES = {
    "sgd": ["C.sgd_({w}, {r}, {g}, {master}, {multi})"],
    "momentum": [
        *_each(
            "C.momentum_({w}, {g}, {s}, {r}, {master}, {n}(0.9), %s, %s, {multi}, {n}(0.5))",
            "False;True",
            "'', 0.3;'l2_decay', {n}(0.3)",
        ),
        *_each(
            f"C.merged_momentum_({_pairs('wgsr')}, {{masters}}, 0.9, %s, %s, {{multi}}, 0.5)",
            "False;True",
            "[], [];['', 'l2_decay'], [0.2, {n}(0.3)]",
        ),
        "C.merged_momentum_([{w}], [{g}], [{s}], [{r}], None, 0.9, False, [], [], False, {n}(0.5))",
    ],
    "asgd": ["C.asgd_({w}, {g}, {r}, {s}, {s}, {count}, {master}, {multi})"],
    "rprop": ["C.rprop_({w}, {g}, {w}, {s}, {master}, {range}, {factors}, {multi})"],
    "adagrad": ["C.adagrad_({w}, {g}, {s}, {r}, {master}, {n}(0.01), {multi})"],
    "adadelta": ["C.adadelta_({w}, {g}, {s}, {s}, {r}, {master}, {n}(0.9), {n}(0.01), {multi})"],
    "rmsprop": _each(
        "C.rmsprop_({w}, {s}, {g}, {w}, {r}, %s, {master}, {n}(0.01), {n}(0.9), %s, {multi})",
        "{s}",
        "0, False;{n}(0.5), True",
    ),
    "adam": [
        *_each(
            f"C.adam_({_ADAM}, False, 1000, {{multi}}, %s, False)",
            "None",
            "None;{yes};{no}",
            "False",
        ),
        *_each(f"C.adam_({_ADAM}, False, 1000, {{multi}}, %s)", "{s}", "None", "True, False"),
        *_each(f"C.adam_({_ADAM}, %s, 1000, {{multi}}, False, True)", "{s}", "None", "False;True"),
        *_each(f"C.adam_({_ADAM}, True, 1000, {{multi}}, False, False)", "None", "None;{yes}"),
        *_each(
            f"C.merged_adam_({_pairs('wgrss')}, %s, {_pairs('kk')}, {{masters}}, "
            "{n}(0.9), {n}(0.99), {n}(0.01), {multi}, %s)",
            [_pairs("s")],
            "False, False;True, True",
        ),
    ],
    "adamw": [
        *_each(
            f"C.adamw_({_ADAM}, {{n}}(0.5), {{n}}(0.2), %s, False, 1000, {{multi}}, False, False)",
            "None",
            "None;{yes}",
            "False;True",
        ),
        *_each(
            f"C.adamw_({_ADAM}, 1, 0.2, True, False, 1000, {{multi}}, True, True)", "{s}", "{no}"
        ),
    ],
    "adamax": [
        "C.adamax_({w}, {g}, {r}, {w}, {s}, {k}, {master}, {n}(0.9), {n}(0.99), {n}(0.01), {multi})"
    ],
    "nadam": _each(f"C.nadam_({_MOMENTS}, {{n}}(0.4), {{multi}})", "0.99"),
    # With the smaller beta, the step is never rectified.
    "radam": _each(f"C.radam_({_MOMENTS}, {{multi}})", "0.99;0.6"),
    "lamb": [
        *_each(f"C.lamb_({_LAMB}, %s, {{multi}})", "None", "0.0;0.2", "False;True"),
        *_each(f"C.lamb_({_LAMB}, False, {{multi}})", "{yes};{no}", "0.2"),
    ],
}


def spelled(template, dtype="float32", shape="4, 6", **changes):
    """The call, as a source for the oracle."""
    like = f"t({shape}, dtype='{dtype}')"
    pair = f"t(1, 2, dtype='{dtype}')"
    parts = dict.fromkeys("wgs", like) | {
        "k": f"t(1, dtype='{dtype}')",
        "r": f"t(dtype='{dtype}')",
        "n": "S",
        "count": "t(1, dtype='int64')",
        "range": pair,
        "factors": pair,
        "yes": "t(1, dtype='bool')",
        "no": "~t(dtype='bool')",
        "master": "None",
        "masters": "None",
        "multi": "False",
    }
    return template.format(**parts | changes)


ALL_TEMPLATES = [template for family in TEMPLATES.values() for template in family]
RULED = [
    *map(spelled, ALL_TEMPLATES),
    "C.squared_l2_norm(g)",
    "C.clip_by_norm(g, S(0.5))",
    "C.accuracy(g, long, t(4, 1, dtype='int64'))",
]
