"""Lets `threadpoolctl` see and limit the core's threads, as it does those of BLAS."""

from pathlib import Path

import threadpoolctl

from varinorm import _core


class Controller(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = internal_api = "varinorm"
    filename_prefixes = (Path(_core.library).name.lower(),)

    def get_num_threads(self) -> int:
        return _core.num_threads()

    def set_num_threads(self, num_threads: int) -> None:
        _core.set_num_threads(num_threads)

    def get_version(self) -> None:
        return None


def register() -> None:
    threadpoolctl.register(Controller)
