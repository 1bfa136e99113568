"""The wheel and a git URL must each give a whole product, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *map(str, arguments)], check=True)


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_demo_works(way, tmp_path):
    offline = "--quiet", "--no-deps", "--no-index", "--no-build-isolation"
    if way == "wheel":
        pip("wheel", *offline, "--wheel-dir", tmp_path, CHECKOUT)
        source = next(tmp_path.glob("*.whl"))
    elif (CHECKOUT / ".git").exists():
        source = f"git+{CHECKOUT.as_uri()}"
    else:
        pytest.skip("this copy is not a git checkout")
    site = tmp_path / "site"
    pip("install", *offline, "--target", site, source)

    packages = {path.name for path in site.iterdir() if not path.name.endswith("-info")}
    assert packages == {"bin", "facetrail", "facetrail_models", "facetrail_samples", "facetrail_ui"}
    assert sum(p.stat().st_size for p in site.rglob("*") if p.suffix in {".onnx", ".npz"}) <= 5e6
    script = (
        "import sys, facetrail.cli.main\n"
        "try: facetrail.cli.main.main()\n"
        "finally: print(facetrail.core.samples.CLIP, facetrail.__file__, "
        "*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "demo"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stderr.count(str(site)) == 2
    assert not {"torch", "PyQt6", "fastapi", "ray"} & set(done.stderr.split())
    who = [line.split("  ")[0] for line in done.stdout.splitlines() if " 0:" in line]
    assert sorted(who[:4]) == ["Eileen Collins", "Grace Hopper", "ORL 5", "ORL 8"]
    assert [label.split()[0] for label in who[4:]] == ["unknown"]
    assert (tmp_path / "facetrail-demo.mp4").stat().st_size > 100_000
