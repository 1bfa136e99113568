import string
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail.core.errors import InputError
from facetrail.library.enrolment.folders import person_in


@pytest.mark.parametrize(
    "name", ["Ada", "J. R. Smith", "O’Neil", "김민준", "ORL 5", "s1", "Imogen", "Vidal", "Pico 2"]
)
@pytest.mark.parametrize("mark", ["", " (2)", "(1)", " - Copy", " copy 2", " - Copy (3)"])
def test_a_file_bears_a_name(name, mark):
    assert person_in(Path(f"{name}{mark}.jpeg")) == name


@given(
    st.sampled_from(
        [
            *"{} IMG_{} IMG_E{} DSC0{} _MG_{} GOPR{} image{} PXL_20240101_{} photo_{}".split(),
            "Screenshot {}",
            "WhatsApp Image 2024-03-01 at 10.{}",
            "3F2504E0-4F89-11D3-9A0C-{}",
        ]
    ),
    st.text(string.digits, min_size=1, max_size=6),
)
def test_a_name_that_a_device_made_up_is_nobodys(pattern, number):
    with pytest.raises(InputError, match="not a person's"):
        person_in(Path(pattern.format(number) + ".jpg"))
