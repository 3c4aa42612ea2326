"""Importing bitsandbytes without the network, since PEFT imports it for every model, quantised or not."""

import importlib
import logging
import sys


def import_without_hub() -> None:
    """Import bitsandbytes without letting it contact the hub.

    On some CPUs its import asks the hub for a native 4-bit kernel, and warns when it gets none.
    """
    if "bitsandbytes" in sys.modules:
        return
    logger, kernels = logging.getLogger("bitsandbytes.backends.cpu.ops"), sys.modules.get("kernels")
    logger.disabled, sys.modules["kernels"] = True, None  # type: ignore[assignment]
    try:
        importlib.import_module("bitsandbytes")
    finally:
        logger.disabled = False
        del sys.modules["kernels"]
        if kernels:
            sys.modules["kernels"] = kernels
