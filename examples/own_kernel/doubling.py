from driftkernels.gpu import cuda  # numba.cuda, mended for NumPy 2.5


@cuda.jit
def double(x, y):
    i = cuda.grid(1)
    if i < len(x):
        y[i] = x[i] + x[i]
