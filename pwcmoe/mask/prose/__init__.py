"""The prose view's detector: which stretches of a prompt a chat model must not see."""

from pwcmoe.mask.prose.mask import ProseMask

__all__ = ["ProseMask"]
