"""What every child process needs."""

import multiprocessing
import os
import threading


def end_with_parent() -> None:
    """A process that is killed cannot end those that it started, so each watches for itself."""

    def watch() -> None:
        if (parent := multiprocessing.parent_process()) is not None:
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
