"""What a board file holds."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from harness.toml_files import Section

Address = Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)]
Size = Annotated[int, msgspec.Meta(gt=0, le=1 << 32)]
FrameSize = Annotated[int, msgspec.Meta(ge=512, le=32768)]
Command = Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
Seconds = Annotated[float, msgspec.Meta(gt=0, le=3600)]
Cpu = Literal[
    "cortex-m0",
    "cortex-m0plus",
    "cortex-m3",
    "cortex-m4",
    "cortex-m7",
    "cortex-m23",
    "cortex-m33",
    "cortex-m55",
    "cortex-m85",
]


class Region(Section, frozen=True):
    start: Address
    size: Size

    @property
    def end(self) -> int:
        return self.start + self.size


class Memory(Section, frozen=True, kw_only=True):
    #: Holds the image. The vector table is at its start.
    code: Region
    #: Holds the stacks, variables, link buffers and tensors.
    data: Region
    #: Bytes of stack that a kernel may use.
    stack: Size = 8192
    #: RAM with nothing mapped after it. An input put at its end cannot be over-read unnoticed.
    islands: tuple[Region, ...] = ()


class UsbPort(Section, frozen=True, kw_only=True):
    vendor: int
    product: int
    interface: int | None = None


class SerialLink(Section, frozen=True, kw_only=True, tag_field="kind", tag="serial"):
    #: The UART driver's C source.
    driver: Path
    baud: Size = 115200
    port: str | None = None
    usb: tuple[UsbPort, ...] = ()
    #: The most bytes in one frame.
    frame: FrameSize = 2048
    #: The most bytes in one write, for bridges that damage longer ones.
    chunk: Size | None = None


class MemoryLink(Section, frozen=True, kw_only=True, tag_field="kind", tag="memory"):
    frame: FrameSize = 2048
    #: Where the ring buffers lie, if not among the runner's variables.
    address: Address | None = None
    #: Whether the runner executes WFI while it waits, for an emulator that wakes it.
    sleeps: bool = False
    #: The driver of a UART that serves as a doorbell, so that neither side has to poll.
    driver: Path | None = None


class LoaderSection(Section, frozen=True, tag_field="kind"):
    pass


class Unicorn(LoaderSection, frozen=True, tag="unicorn"):
    pass


class Pyocd(LoaderSection, frozen=True, kw_only=True, tag="pyocd"):
    target: str
    #: A probe's id. "virtual:NAME" is a twin in this process.
    probe: str | None = None
    protocol: Literal["default", "swd", "jtag"] = "default"
    frequency: Size = 1_000_000
    #: Whether such a twin's UART is as slow as the real one.
    paced: bool = False


class Qemu(LoaderSection, frozen=True, kw_only=True, tag="qemu"):
    machine: str
    #: The machine's core clock in Hz, which turns SysTick's counts into instructions.
    systick: Size
    #: The machine's main RAM, all of it. The host shares it, for a memory link.
    shared: Region | None = None
    command: Command = ("qemu-system-arm",)


class Fvp(LoaderSection, frozen=True, kw_only=True, tag="fvp"):
    #: The names to look for on PATH.
    programs: Command = ("FVP_Corstone_SSE-300",)
    #: What to run instead: the program's path, or a wrapper and its arguments.
    command: Command | None = None
    #: The model's component that holds the UARTs and terminals.
    prefix: str = "mps3_board"
    #: More -C parameters, by their full names. They replace ours.
    parameters: dict[str, bool | int | str] = {}
    #: How long it may take to announce its ports.
    timeout: Seconds = 60


class Running(LoaderSection, frozen=True, kw_only=True, tag="running"):
    #: Whether the port leads to an emulator, which cannot be told from here.
    emulated: bool = False


class Uboot(Running, frozen=True, kw_only=True, tag="uboot"):
    #: The serial port on which U-Boot has its prompt.
    console: str
    baud: Size = 115200
    prompt: Annotated[str, msgspec.Meta(min_length=1)] = "=> "
    #: How long to wait for that prompt.
    timeout: Seconds = 15
    #: As the A53 cores see them: the start of memory.code, free DDR, and SRC_M4RCR.
    address: Address = 0x007E_0000
    staging: Address = 0x4800_0000
    control: Address = 0x3039_000C


class Remoteproc(Running, frozen=True, kw_only=True, tag="remoteproc"):
    #: What to give ssh.
    host: str
    command: Command = ("ssh",)
    sudo: bool = False
    #: Such as "remoteproc0". Needed only if there are several.
    device: str = ""
    #: Folders on the board.
    devices: str = "/sys/class/remoteproc"
    firmware: str = "/lib/firmware"


class Board(Section, frozen=True, kw_only=True):
    format: Literal[1] = 1
    name: str
    description: str = ""
    cpu: Cpu
    fpu: bool = False
    #: The slowest that the core may run, in Hz. Deadlines are worked out from it.
    clock: Size = 16_000_000
    #: Macros for the UART driver, and for everything else in the image.
    defines: dict[str, int | str] = {}
    memory: Memory
    link: SerialLink | MemoryLink
    loader: Unicorn | Pyocd | Qemu | Fvp | Running | Uboot | Remoteproc


class Unit(Section, frozen=True, kw_only=True):
    """One physical board. Whatever is left out comes from the board file, or is searched for."""

    probe: str | None = None
    port: str | None = None
