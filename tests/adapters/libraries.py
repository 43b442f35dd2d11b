"""The libraries are not part of the project, so their tests need a build from outside."""

import os

import pytest

import harness


def connect_to(variable, library):
    kernels = os.environ.get(variable)
    if not kernels:
        pytest.skip(f"{variable} names no kernel-set file for a build of {library}")
    return harness.connect("virtual-m4", kernels)
