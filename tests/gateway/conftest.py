import pytest

from pwcmoe.bundle.store import Bundle
from pwcmoe.gateway.chat.view import ChatMask


@pytest.fixture(scope="session")
def chat_mask():
    return ChatMask(Bundle())
