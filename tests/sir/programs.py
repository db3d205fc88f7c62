"""Uses of Paddle's public API, by what the builder must make of them."""

# Every leaf has a rule.
RULED = """
F.cross_entropy(g, ids)
F.cross_entropy(g, x, soft_label=True, reduction='sum')
F.nll_loss(g, ids)
F.kl_div(g, x), F.kl_div(x, g)
F.cross_entropy(g, ids, label_smoothing=0.1)
paddle.crop(g, [2, -1], [1, 1]), paddle.range(1, 5)
F.mse_loss(g, x)
F.l1_loss(g, x)
F.embedding(long, g)
F.one_hot(ids, 4)
F.log_softmax(g)
paddle.linspace(0, 1, 5), g.sum(1, True)
g.masked_fill(mask, 1.0)
F.pad(g, [1, 1, 2, 2])
F.pad(image, [1, 1, 2, 2])
F.dropout(g, 0.1)
F.dropout2d(image)
F.relu_(g * 2)
F.conv1d(cube, t(2, 4, 3), t(2))
F.conv2d(image, t(4, 1, 3, 3), padding=1, groups=4)
F.conv2d_transpose(image, t(4, 1, 3, 3), stride=2, groups=4)
F.max_pool2d(image, 3, 2, 1)
F.max_pool2d(image, 3, 2, ceil_mode=True)
F.adaptive_avg_pool2d(image, 1)
F.conv3d(image[None], t(3, 2, 1, 2, 2)), F.avg_pool3d(image[None], 2)
F.layer_norm(cube, [4, 5], t(20), t(20))
F.batch_norm(image, t(4), t(4), t(4), t(4), training=True)
F.scaled_dot_product_attention(image, image, image, is_causal=True)
-g, abs(g), ~mask, mask & mask, mask | mask, 1 - g, 2 / g, 2**g, long // 2, long % 2
g.astype('float64'), g.astype('float32'), g.float(), mask.astype('int64')
g.sum(), g.sum(dim=-1, keepdim=True), g.mean([0, 1]), g.max(0), g.argmax(-1), g.cumsum(0)
g.var(0), g.std()
g.clip(min=0), g.clip(0, 1), g.pow(2), paddle.where(mask, g, 0.0), paddle.maximum(g, x)
paddle.zeros([2]), paddle.zeros_like(g), paddle.ones_like(long), paddle.empty_like(g)
paddle.full_like(g, float('-inf')), paddle.triu(paddle.full([3, 3], float('-inf')), 1)
paddle.arange(5), paddle.arange(0, 8, 2, 'float32'), paddle.arange(0, 1, 0.25)
paddle.rand([2]), paddle.randn([2]), paddle.uniform([2]), paddle.randint(0, 3, [2])
g.T.reshape([-1]), g.flatten(), g.unsqueeze(0).squeeze(), g.view([24]), g.T.contiguous().view([24])
g.split(2), g.chunk(3, -1), g.split([1, -1]), g.unbind(), paddle.concat([empty, g])
row.expand([4, -1]), row.expand_as(g), row.broadcast_to([2, 6]), row.tile([2]), g.gather(ids)
g[0], g[:, 1:], g[..., None], g[::-1], g[ids], g[ids, ids], g[where], g[:0]
x[0] = 1; x[:, 1:] = y[:, :-1]; x[ids] = row; x[mask] = 0
z = paddle.zeros([4, 6]); z[0] = g[0]; z.add_(x); z * 2
x.add_(y).scale_(2.0).clip_(0, 1).zero_(); paddle.assign(y, x)
x[0].add_(row); x.T.multiply_(y.T)
z = x + 1; z.stop_gradient = False; z * 2; z.stop_gradient = True; z * 2
z = x + 1; twin = z[:]; twin.stop_gradient = False; z * 2
z = x + 1; twin = z[...]; twin.add_(g); z.add_(x)
with no_grad(): g.add_(x); g * 2; g[:] * 2; g.detach()
F.interpolate(image, scale_factor=2)
F.interpolate(image, size=[3, 5], mode='bilinear')
F.group_norm(image, 2, weight=t(4), bias=t(4))
F.group_norm(image.detach(), 2, weight=t(4, grad=True), bias=t(4))
F.instance_norm(image, weight=t(4), bias=t(4))
F.max_pool2d(image, 2, return_mask=True)
F.max_pool3d(image[None], 2, return_mask=True)
F.adaptive_max_pool2d(image, 2)
F.prelu(image, t(4))
F.pixel_shuffle(image, 2), F.unfold(image, 2), F.channel_shuffle(image, 2)
F.normalize(g)
F.cosine_similarity(g, x), g.norm()
F.binary_cross_entropy_with_logits(g, x)
F.binary_cross_entropy_with_logits(x, g)
F.binary_cross_entropy(g, x), F.binary_cross_entropy(x, g)
F.smooth_l1_loss(g, x), F.smooth_l1_loss(x, g)
g.topk(2), long.topk(1)
g.sort(), g.argsort()
g.flip(0), g.roll(1), g.repeat_interleave(2, 0)
g.take_along_axis(long, 1), g.gather_nd(ids[:, None]), g.index_sample(long)
g.put_along_axis(long, 1.0, 1), g.scatter(ids, x), x.scatter(ids, g), g.index_add(ids, 0, x)
(g * 1).masked_fill_(mask, 1.0); x.masked_fill_(mask, 0.0)
paddle.einsum('ij,kj->ik', g, x)
paddle.add_n([x, g]), paddle.meshgrid(row, g[0]), paddle.broadcast_tensors([row, g])
x + 1j, half * 2, byte + byte, empty.exp().sum(0)
x.add_(g); x[0] = g[0]; x * 2
nn.functional.pad(g, [1, 1, 0, 0]).unsqueeze_(0).reshape_([-1])
paddle.strided_slice(g, [0], [0], [4], [2])
x + S(1), x * S(0.5), x ** S(2), x > S(0), x[S(1)], C.reshape(x, [S(2), -1])
""".strip().splitlines()

# Some leaf has none, so Paddle's inference answers.
INFERRED = """
F.lp_pool2d(image, 2, 2)
F.selu(g), F.celu(g), F.hardshrink(g), F.softshrink(g), F.thresholded_relu(g)
F.gumbel_softmax(g)
paddle.multinomial(g, 2)
paddle.poisson(g)
g.kthvalue(2), g.mode(), g.cummax(0), g.cumprod(0), g.logcumsumexp(0)
x.scatter_(ids, y), x.copysign_(y), x.put_along_axis_(long, 1.0, 1)
paddle.dot(g, x), paddle.outer(row, g[0]), paddle.addmm(t(4, 4), g, x.T), g.logcumsumexp(0)
paddle.atan2(g, x), paddle.fmax(g, x), paddle.copysign(x, g), paddle.nextafter(x, y)
paddle.polygamma(g, 1), paddle.angle(g)
paddle.isclose(g, x), paddle.allclose(g, x), paddle.equal_all(g, x)
paddle.linalg.det(g[:, :4])
paddle.fft.rfft(g).real(), paddle.complex(g, x)
C.share_data(x)
(g * 1).cumsum_(0).erfinv_(); mask.logical_not_(); x.exponential_(); long.floor_divide_(long + 0)
paddle.tril_indices(3, 3)
paddle.linalg.cholesky(paddle.eye(3))
F.softmax(point)
""".strip().splitlines()

# The graph serves other sizes, with no guard but these. `n4` is every size that is 4 today.
GENERAL = {
    "g + x * column.sum(), g.T @ x, F.softmax(g), g.mean(0), g.flatten(), g[:, None], g[0]": [],
    "b, n, d = cube.shape; cube.transpose([1, 0, 2]).reshape([n, -1]).reshape([b, n, d]) / d": [],
    "n = x.shape[0]; paddle.zeros([n, 2 * n]), row.expand([n, -1]), row.tile([n]), x[n - 1]": [],
    "paddle.concat([x, y, x[:1] * 2, row[None]]).split([1, x.shape[0], -1])": ["1 != n4"],
    "C.bilinear_interp(F.max_pool2d(image, 3, 2, 1), None, None, None, 'NCHW', -1,"
    " *image.shape[2:], [], 'bilinear', False, 0) + image": [],
    "F.avg_pool2d(F.conv2d_transpose(image, t(4, 4, 2, 2), stride=2), 3, 2, 1) + image": [
        "n4 != 1",
        "n2 == 2",
    ],
    "C.reshape(cube, paddle.shape(cube)), C.reshape(cube, [paddle.shape(cube)[1], -1])": [],
    "paddle.kron(g, cube[0]), paddle.nextafter(x, y), g.cumprod(0), paddle.outer(row, g[:, 0])": [],
    "F.lp_pool2d(image, 2, 3, 2, 1), paddle.fft.rfft(g), paddle.diag(row)": [],
}

# The result's shape depends on data.
DYNAMIC = """
x[mask]
x[:where]
paddle.nonzero(x)
paddle.masked_select(x, mask)
paddle.unique(long)
x.repeat_interleave(ids, 0)
x.topk(where)
C.reshape(x, [where, -1])
paddle.arange(where)
n = paddle.full([1], 3, 'int64'); n.reshape([]).add_(where); paddle.arange(n)
""".strip().splitlines()

# Eager takes these, but the builder could not tell all that they do.
UNSUPPORTED = """
x.detach().reshape_([24])
x.set_(y)
x.add_(g); F.embedding(long, y)
C.add_(row, x)
x.add_(double)
paddle.add(x, y, out=t(4, 6))
paddle.topk(x, 1, out=(t(4, 1), t(4, 1, dtype='int64')))
x == None
paddle.assign(g, x)
C.all_reduce(x, 0, 0)
""".strip().splitlines()

# They are accepted, and then raise on their data.
FAILING = """
F.embedding(long + 9, g)
g.gather(ids + 9)
long // (long - long)
long % 0
F.cross_entropy(g, ids + 9)
F.one_hot(ids, 1)
paddle.full_like(mask, 2.5)
C.clip(x, S(1), 0)
paddle.bernoulli(x + 1)
g.take_along_axis(long + 9, 1)
""".strip().splitlines()
