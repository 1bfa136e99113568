"""Model sets, their download, and the runtimes that execute them."""

import os
import sys

# These libraries read their switches when they are imported, so the switches are set first.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_XET", "1")  # a second client, with its own servers and logs
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def skip_model_converter() -> None:
    """OpenVINO imports it, and with it its telemetry, unless it is missing. It is never used."""
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
