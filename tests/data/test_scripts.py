import pytest

from pwcmoe import PwcmoeError
from pwcmoe.data.scripts import require_spaces


@pytest.mark.parametrize(
    "text", ["请帮我查余额", "カードをなくしました", "ขอดูยอดเงิน หน่อยได้ไหม", "我的Visa卡呢"]
)
def test_text_without_spaces_is_refused_only_where_it_is_most_of_a_file(text):
    require_spaces([text, "my card", "my fee"], "a.csv")
    with pytest.raises(PwcmoeError, match=r"a\.csv is mostly text without spaces.*not supported"):
        require_spaces([text, text, "my fee"], "a.csv")


@pytest.mark.parametrize(
    "text", ["请 帮 我 查 余额", "카드를 잃어버렸어요", "баланс", "send it to 王芳 now"]
)
def test_text_that_is_cut_into_words_passes(text):
    assert require_spaces([text], "a.csv") is None
