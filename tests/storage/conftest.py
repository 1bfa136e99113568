import pytest

from facetrail.library.gallery import Gallery


@pytest.fixture
def gallery(home):
    with Gallery() as gallery:
        yield gallery
