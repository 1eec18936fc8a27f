import aged
import numpy as np

x0 = np.array(np.random.standard_normal((2, 2)), dtype=np.float32)
y0 = aged.double(x0)
