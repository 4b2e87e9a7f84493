"""The kinds of array that the learner kernels take."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]
Codes = NDArray[np.int32]
#: A fitted model's `common`, `skills` and `dynamics`, and its contexts' `keys` and `weights`.
Fitted = tuple[Floats, Floats, Floats, Integers, Singles]
