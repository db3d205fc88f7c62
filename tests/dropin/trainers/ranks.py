"""One rank under `DataParallel`. Each has data of its own, so a lost all-reduce shows."""

import json
import sys
from pathlib import Path

import paddle
from paddle import distributed, nn, optimizer

folder, is_marked, steps = Path(sys.argv[1]), sys.argv[2] == "on", int(sys.argv[3])

distributed.init_parallel_env()
paddle.seed(0)
network = nn.Sequential(nn.Linear(32, 128), nn.GELU(), nn.LayerNorm(128), nn.Linear(128, 1))
model = paddle.DataParallel(paddle.jit.to_static(network) if is_marked else network)
clip = nn.ClipGradByGlobalNorm(1.0)
update = optimizer.AdamW(1e-3, parameters=model.parameters(), grad_clip=clip)

paddle.seed(1 + distributed.get_rank())
batches, losses = paddle.randn([8, 256, 32]).unbind(), []
for step in range(steps):
    x = batches[step % 8]
    loss = nn.MSELoss()(model(x), x.sum(1, keepdim=True))
    loss.backward()
    update.step()
    update.clear_grad()
    losses.append(loss.item())
(folder / f"losses.{distributed.get_rank()}.json").write_text(json.dumps(losses))
