"""CuPy's own operations at ragged sizes, on views too. All are right."""

import cupy
import cupyx.scipy.ndimage
import cupyx.scipy.sparse

cupy.random.seed(1)
results = []
for dtype in ("float32", "int8", "complex128", "float16"):
    x = (cupy.random.rand(37, 101) * 50).astype(dtype)
    for view in (x, x.T, x[::-1, 3::2]):
        results += [view * 2 + view[0], view.sum(0), view.cumsum(1), view.max()]
        results += [cupy.concatenate([view, view[:3]]), view[view != 1]]
x = cupy.random.rand(1001, dtype="float32")
order = x.argsort()
x[order[:7]] = 0
cupy.add.at(x, order % 5, 1)
square = x[:961].reshape(31, 31)
results += [
    x[order],
    cupy.unique(order % 7),
    cupy.histogram(x, 13)[0],
    x.std(),
    x.argmin(),
]
results += [
    cupy.pad(square, 2, "reflect"),
    cupy.roll(square, 3),
    cupy.tril(square),
    square @ square.T,
]
results += [
    cupy.fft.rfft(x),
    cupy.searchsorted(cupy.sort(x), x),
    cupy.bincount(order % 9),
    cupy.median(x),
]
results += [
    cupy.partition(x, 9)[9],
    cupy.convolve(x, x[:5]),
    cupy.packbits(x > 0.5),
    cupy.linalg.norm(square),
]
results += [
    cupyx.scipy.ndimage.gaussian_filter(square, 1.5),
    cupyx.scipy.ndimage.label(square > 0.5)[0],
]
results += [cupyx.scipy.sparse.csr_matrix(square * (square > 0.7)) @ x[:31]]
results += [cupy.fuse(kernel_name="cupy_fused")(lambda v: cupy.sum(v * v + 1))(x)]
print([f"{abs(complex(each.astype('complex128').sum())):.5g}" for each in results])
