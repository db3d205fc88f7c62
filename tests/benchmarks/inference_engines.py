"""One engine on one model, for inference.py: inference_engines.py ENGINE MODEL FOLDER

The engine `eager` comes first. It leaves the model's exports and its results in the folder.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np

WARM_UP_ROUNDS = 3
ROUNDS_OF_VARYING_SIZES = 110  # An engine may make code for each size that recurs.


def built(name):
    import paddle
    from inference_models import MODELS

    paddle.seed(0)
    return MODELS[name]()


def on_paddle(model):
    import paddle

    paddle.set_grad_enabled(False)
    return lambda x: model(paddle.to_tensor(x)).numpy()


def eager(name, folder):
    import paddle
    import paddle2onnx

    deployed = built(name)
    run = on_paddle(deployed.model)
    inputs = [each.numpy() for each in deployed.inputs]
    np.savez(folder / "inputs", *inputs)
    np.savez(folder / "outputs", *map(run, inputs))
    paddle.jit.save(built(name).model, str(folder / "net"), [deployed.spec()])
    files = (str(folder / f"net.{suffix}") for suffix in ("json", "pdiparams", "onnx"))
    paddle2onnx.export(*files, opset_version=17, optimize_tool=None)
    return run, {}


def on_sotd(how, **options):
    def start(name, _folder):
        import sotd
        from sotd import _native

        if os.environ.get("ONEDNN_MAX_CPU_ISA") == "AVX2":
            _native.vector_bits = lambda: 256
        os.environ["SOTD_WAIT"] = "1"
        return on_paddle(getattr(sotd, how)(built(name).model, **options)), {}

    return start


def paddle_inference(_name, folder):
    from paddle import inference

    config = inference.Config(str(folder / "net.json"), str(folder / "net.pdiparams"))
    config.enable_onednn()
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(1)
    predictor = inference.create_predictor(config)
    given = predictor.get_input_handle(predictor.get_input_names()[0])

    def run(x):
        given.copy_from_cpu(x)
        predictor.run()
        return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()

    return run, {}


def onnx_runtime(_name, folder):
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "net.onnx", options)
    return lambda x: session.run(None, {"x": x})[0], {"ONNX Runtime": onnxruntime.__version__}


def on_openvino(**settings):
    def start(_name, folder):
        import openvino

        settings["INFERENCE_NUM_THREADS"] = 1
        model = openvino.Core().compile_model(folder / "net.onnx", "CPU", settings)
        request = model.create_infer_request()
        return lambda x: request.infer(x)[0], {"OpenVINO": openvino.__version__.split("-")[0]}

    return start


ENGINES = {
    "eager": eager,
    "Paddle Inference": paddle_inference,
    "ONNX Runtime": onnx_runtime,
    "OpenVINO": on_openvino(INFERENCE_PRECISION_HINT="f32"),
    "OpenVINO default": on_openvino(),
    "sotd": on_sotd("to_static"),
    "frozen": on_sotd("freeze"),
    "frozen bfloat16": on_sotd("freeze", precision="bfloat16"),
}


def main(engine, name, folder):
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Whatever the engines print stays out of the replies.
    run, versions = ENGINES[engine](name, folder)
    inputs, wanted = (list(np.load(folder / f"{f}.npz").values()) for f in ("inputs", "outputs"))
    rounds = WARM_UP_ROUNDS if len(inputs) == 1 else ROUNDS_OF_VARYING_SIZES
    for _ in range(1 if engine == "eager" else rounds):
        results = [run(x) for x in inputs]
    errors = (
        np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(results, wanted, strict=True)
    )
    print(json.dumps({"error": float(np.max(list(errors))), "versions": versions}), file=replies)

    def milliseconds():
        start = time.perf_counter()
        for x in inputs:
            run(x)
        return (time.perf_counter() - start) * 1e3 / len(inputs)

    for _ in sys.stdin:
        milliseconds()  # The other engines have taken the caches since the last turn.
        print(json.dumps([milliseconds()]), file=replies)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
