"""A password with `@`, `#` and `:`, against a real RTSP server."""

from urllib.parse import quote

import pytest

from facetrail.cameras.live import LiveSource
from facetrail.cameras.sources import Fault, parse_source
from servers import PASSWORD, USER, RtspCamera, wait_for


@pytest.mark.slow
@pytest.mark.parametrize("method", ["basic", "digest"])
def test_it_works_however_it_is_given(method, tmp_path):
    camera = RtspCamera(tmp_path, method)
    place = f"127.0.0.1:{camera.port}/door"
    camera.start()
    try:
        for address in [
            parse_source(f"rtsp://{USER}:{PASSWORD}@{place}"),
            parse_source(f"rtsp://{USER}:{quote(PASSWORD, safe='')}@{place}"),
            parse_source(f"rtsp://{place}", USER, PASSWORD),
        ]:
            with LiveSource(address) as source:
                assert wait_for(lambda: source.take(1)).width == 160
        cut_short = parse_source(f"rtsp://{place}", USER, PASSWORD.partition(":")[0])
        with LiveSource(cut_short) as source:
            wait_for(lambda: source.status.fault is Fault.WRONG_PASSWORD)
    finally:
        camera.kill()
