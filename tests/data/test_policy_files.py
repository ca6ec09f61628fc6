import json

import pytest

from pwcmoe import Policy, PwcmoeError


@pytest.mark.parametrize("pattern", [r"\bflat\b", r"[ab]\b", r"\\[\b]", r"dir\file", r"\d+"])
def test_a_pattern_spoiled_by_double_quotes_is_refused(saved, pattern):
    with pytest.raises(PwcmoeError, match="in single quotes"):
        Policy.load(saved("a.toml", f'[patterns]\nX = "{pattern}"'))
    assert Policy.load(saved("a.toml", f"[patterns]\nX = '{pattern}'")).patterns == {"X": pattern}


@pytest.mark.parametrize("pattern", [r"a\tb\r\n", r"\\bflat\\b", r"[^\u0000-\u001f\f]+"])
def test_a_pattern_that_double_quotes_leave_as_meant_still_loads(saved, pattern):
    policy = Policy.load(saved("a.toml", f'[patterns]\nX = "{pattern}"'))
    assert policy.patterns == {"X": json.loads(f'"{pattern}"')}
