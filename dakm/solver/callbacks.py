"""Python functions that compiled code calls, by address."""

import ctypes
from collections.abc import Callable


class Callbacks:
    """Keeps them alive, and keeps their errors, which cannot travel through compiled code."""

    def __init__(self) -> None:
        self._kept, self._errors = list[object](), list[BaseException]()

    def address(self, function: Callable[[int, int, int], object]) -> int:
        """The function must not refer to this object's owner: the cycle would keep its arrays after their task."""
        errors = self._errors

        def guarded(first: int, second: int, third: int) -> int:
            try:
                if not errors:
                    function(first, second, third)
            except BaseException as error:
                errors.append(error)
            return len(errors)

        self._kept.append(callback := ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)(guarded))
        return ctypes.c_void_p.from_buffer(callback).value or 0

    def check(self) -> None:
        if self._errors:
            raise self._errors[0]
