import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["filled_by_another_program", "filled_by_the_store"])
def test_erasing_and_backup_still_run(scenario, home, tmp_path):
    """The file system is mounted in a namespace, so it goes with the process."""
    mount = 'mount -t tmpfs -o size=24m small "$0" && exec "$@"'
    script = sys.executable, "-m", "storage.full_disk", scenario
    path = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, home.parent, *script],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
    )
    if done.stderr.startswith(("unshare:", "mount:")):
        pytest.skip(f"no file system can be mounted here: {done.stderr}")
    assert done.returncode == 0, done.stderr
