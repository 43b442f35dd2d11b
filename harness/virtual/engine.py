"""Unicorn's own interface, where its Python binding is too slow or cannot do the job."""

import ctypes
from collections.abc import Callable
from typing import Any

import unicorn
from unicorn.unicorn_py3.unicorn import Uc, UcError, uclib

from harness.errors import LabError
from harness.virtual.bus import Bank, Peripheral

# Each argument costs a conversion per access, so those after the last one used are left off.
_Read = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_int, ctypes.c_uint64)
_Write = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_uint64, ctypes.c_uint, ctypes.c_uint64)
_Block = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_uint64, ctypes.c_uint32)

#: A hook's range of addresses. Thumb code is never at an odd one, and begin > end means all.
_NOWHERE = (0xFFFFFFFF, 0xFFFFFFFF)
_EVERYWHERE = (0xFFFFFFFF, 0)
_TRANSLATION_BUFFER = 32 << 20


class _Hook(ctypes.Structure):
    """The start of `struct hook` in Unicorn's uc_priv.h, which a hook's handle points to."""

    _fields_ = (
        ("kinds", ctypes.c_int * 5),
        ("deleted", ctypes.c_bool),
        ("begin", ctypes.c_uint64),
        ("end", ctypes.c_uint64),
    )


class Engine:
    """A Unicorn instance with a block hook that any thread can switch on while it runs.

    That hook is the only cheap and safe way to stop. An instruction limit halves the speed.
    emu_stop() from another thread stops after a memory access and repeats the instruction on
    resuming, which corrupts `ldrd r0, r1, [r0]` and doubles a write to a UART.
    """

    def __init__(self, model: int, on_block: Callable[[int, int], None]) -> None:
        # UC_MODE_MCLASS would force a Cortex-M33, whatever the model.
        self.uc: Any = Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        self.uc.ctl_set_cpu_model(model)
        self.uc.ctl_set_tcg_buffer_size(_TRANSLATION_BUFFER)
        self.uc.ctl_exits_enabled(True)
        callback = _Block(lambda _, address, size: on_block(address, size))
        self._callbacks: list[object] = [callback]
        # A hook that does nothing, in C, makes every block consult the list of hooks.
        self._add_block_hook(uclib.uc_errno, _EVERYWHERE)
        self._hook = self._add_block_hook(callback, _NOWHERE)

    def report_blocks(self, on: bool) -> None:
        self._hook.end = (_EVERYWHERE if on else _NOWHERE)[1]

    def map_bank(self, start: int, bank: Bank) -> None:
        pointer = ctypes.addressof(ctypes.c_char.from_buffer(bank.bytes))
        self.uc.mem_map_ptr(start, bank.size, _access(bank), pointer)

    def protect_bank(self, start: int, bank: Bank) -> None:
        self.uc.mem_protect(start, bank.size, _access(bank))

    def map_peripheral(self, start: int, size: int, peripheral: Peripheral) -> None:
        read, write = peripheral.read, peripheral.write
        on_read = _Read(lambda _, offset: read(offset))
        on_write = _Write(lambda _, offset, _size, value: write(offset, value))
        self._callbacks += on_read, on_write
        _check(uclib.uc_mmio_map(self.uc._uch, start, size, on_read, None, on_write, None))

    def _add_block_hook(self, callback: Any, addresses: tuple[int, int]) -> _Hook:
        handle = ctypes.c_size_t()
        _check(
            uclib.uc_hook_add(
                self.uc._uch, ctypes.byref(handle), unicorn.UC_HOOK_BLOCK, callback, 0, *addresses
            )
        )
        hook = _Hook.from_address(handle.value)
        if (hook.begin, hook.end) != addresses:
            raise LabError("emulator", "This Unicorn is not supported. Install unicorn 2.1.4.")
        return hook


def _access(bank: Bank) -> int:
    return (
        unicorn.UC_PROT_READ
        | (unicorn.UC_PROT_WRITE if bank.writable else 0)
        | (unicorn.UC_PROT_EXEC if bank.executable else 0)
    )


def _check(status: int) -> None:
    if status != unicorn.UC_ERR_OK:
        raise UcError(status)
