"""Names for the arrays that pass between modules."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

# OpenCV's stubs widen every dtype, so the dtype is documented here and not checked.
Image: TypeAlias = NDArray[Any]
"""uint8, height × width (grey) or height × width × 3 (BGR)."""

Floats: TypeAlias = NDArray[Any]
"""float32 or float64."""
