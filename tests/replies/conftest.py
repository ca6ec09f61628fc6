import pytest

from pwcmoe import Options


@pytest.fixture(scope="module")
def sending_all():
    """For tests of what becomes of a turn once it is sent, whatever a gate would make of it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(Options.__init__.__kwdefaults__, "send", "all")
        yield
