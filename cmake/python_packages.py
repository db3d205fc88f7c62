"""Tells CMake, as JSON, what the packages of the build environment offer."""

import importlib.metadata
import importlib.util
import json
import runpy
from pathlib import Path


def onednn_include() -> str:
    try:
        files = importlib.metadata.files("onednn-devel-cpu-gomp") or []
    except importlib.metadata.PackageNotFoundError:
        return ""
    header = next(file for file in files if file.match("oneapi/dnnl/dnnl.h"))
    return str(Path(header.locate()).resolve().parents[2])


def paddle() -> dict[str, object]:
    """Importing Paddle is slow, and may need a GPU's driver, so this only reads its files."""
    spec = importlib.util.find_spec("paddle")
    if spec is None or spec.origin is None:
        return {"paddle_folder": "", "paddle_build": []}
    folder = Path(spec.origin).parent
    version = runpy.run_path(str(folder / "version" / "__init__.py"))
    build = [version["full_version"], version["commit"], version["cuda_version"]]
    return {"paddle_folder": str(folder), "paddle_build": build}


print(json.dumps({"onednn_include": onednn_include(), **paddle()}))
