import pytest

from facetrail.storage.gallery import Gallery


@pytest.fixture
def gallery(home):
    with Gallery() as gallery:
        yield gallery
