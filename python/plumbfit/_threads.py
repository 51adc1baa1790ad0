"""Lets threadpoolctl see and limit the core's threads."""

import threadpoolctl

from . import _plumbfit


class Controller(threadpoolctl.LibController):
    # The pool does the work that BLAS does for scikit-learn, so the same limits should reach it.
    user_api = "blas"
    internal_api = "plumbfit"
    filename_prefixes = ("_plumbfit",)

    def get_num_threads(self) -> int:
        return _plumbfit.thread_count()

    def set_num_threads(self, num_threads: int) -> None:
        _plumbfit.set_thread_count(max(num_threads, 1))

    def get_version(self) -> str:
        return _plumbfit.__version__

    def set_additional_attributes(self) -> None:
        self.architecture = _plumbfit.simd_level()


threadpoolctl.register(Controller)
