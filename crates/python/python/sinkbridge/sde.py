"""Diffusions: transitions, time reversal, exact paths and dynamic bridges.

A number given for a square matrix means that multiple of the identity.
"""

from ._native import sde as _native

# All of it is native, and typed in the stub beside this file.
__all__ = _native.__all__
globals().update((name, getattr(_native, name)) for name in __all__)
