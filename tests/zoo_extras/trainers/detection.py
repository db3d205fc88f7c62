"""PaddleDetection's `Trainer` on a tiny YOLO, with pictures of rectangles."""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import paddle
from ppdet.core.workspace import load_config
from ppdet.data import transform
from ppdet.data.source import COCODataSet
from ppdet.engine import Trainer, set_random_seed
from ppdet.engine.callbacks import Callback

folder, is_marked, steps = Path(sys.argv[1]), sys.argv[2] == "on", int(sys.argv[3])
losses = []
SIZE, PICTURES = 64, 16


class Record(Callback):
    def on_step_end(self, status):
        losses.append(float(status["training_staus"].meters["loss"].deque[-1]))


def add_scores():
    """`Gt2YoloTarget` would make them a column, which NumPy no longer takes for numbers."""
    return lambda samples: [each | {"gt_score": np.ones(4, "float32")} for each in samples]


def draw_pictures(count):
    random, images, boxes = np.random.default_rng(0), [], []
    for index in range(PICTURES):
        x, y, width, height = map(int, random.integers(8, SIZE // 2, 4))
        picture = random.integers(0, 64, [SIZE, SIZE, 3], "uint8")
        picture[y : y + height, x : x + width] += 48 * (index % 4 + 1)
        cv2.imwrite(str(folder / f"{index}.png"), picture)
        for number in range(index, count, PICTURES):
            images.append(
                {"id": number, "file_name": f"{index}.png", "width": SIZE, "height": SIZE}
            )
            box = {"bbox": [x, y, width, height], "area": width * height, "iscrowd": 0}
            boxes.append({"id": number, "image_id": number, "category_id": index % 4, **box})
    categories = [{"id": index, "name": str(index)} for index in range(4)]
    labels = {"images": images, "annotations": boxes, "categories": categories}
    (folder / "labels.json").write_text(json.dumps(labels))
    return COCODataSet(str(folder), "", "labels.json", ["image", "gt_bbox", "gt_class", "is_crowd"])


transform.AddScores = add_scores
paddle.set_device("cpu")
set_random_seed(0)
config = load_config(str(Path(__file__).with_suffix(".yml")))
config.update(TrainDataset=draw_pictures(2 * steps), save_dir=str(folder), to_static=is_marked)
trainer = Trainer(config, mode="train")
trainer.register_callbacks([Record(trainer)])
trainer.train()
(folder / "losses.0.json").write_text(json.dumps(losses))
