"""PaddleNLP's `Trainer` on a tiny BERT. A second trainer resumes from the middle of the run."""

import json
import sys
from pathlib import Path

import aistudio_sdk.hub
import numpy as np
import paddle

vars(aistudio_sdk.hub).setdefault("download", None)  # paddlenlp imports it, for downloads only.

from paddlenlp.trainer import Trainer, TrainerCallback, TrainingArguments  # noqa: E402
from paddlenlp.transformers import BertConfig, BertForSequenceClassification  # noqa: E402

folder, is_marked, steps = Path(sys.argv[1]), sys.argv[2] == "on", int(sys.argv[3])
losses = []


class Sentences(paddle.io.Dataset):
    ids = np.random.default_rng(0).integers(4, 128, [8 * steps, 32])

    def __len__(self):
        return len(self.ids)

    def __getitem__(self, index):
        return {"input_ids": self.ids[index], "labels": int(self.ids[index, 0] % 3)}


class Record(TrainerCallback):
    def on_log(self, args, state, control, logs=None, **_):
        losses.extend([logs["loss"]] if "loss" in logs else [])

    def on_save(self, args, state, control, **_):
        control.should_training_stop = True


def train(checkpoint):
    paddle.seed(0)
    sizes = {"vocab_size": 128, "hidden_size": 64, "intermediate_size": 128, "num_labels": 3}
    config = BertConfig(**sizes, num_hidden_layers=2, num_attention_heads=4)
    arguments = TrainingArguments(
        output_dir=str(folder),
        device="cpu",
        to_static=is_marked,
        max_steps=steps,
        save_steps=steps // 2,
        logging_steps=1,
        per_device_train_batch_size=8,
        learning_rate=1e-3,
        warmup_steps=4,
        weight_decay=0.01,
        disable_tqdm=True,
        report_to=[],
    )
    # A new process would give the parameters these names again, and the checkpoint goes by them.
    with paddle.utils.unique_name.guard():
        model = BertForSequenceClassification(config)
        trainer = Trainer(model, args=arguments, train_dataset=Sentences(), callbacks=[Record()])
        trainer.train(resume_from_checkpoint=checkpoint)


train(None)
train(str(folder / f"checkpoint-{steps // 2}"))
(folder / "losses.0.json").write_text(json.dumps(losses))
