"""The choices of arithmetic on which runtimes differ, and each runtime's set of them."""

from collections.abc import Iterator
from typing import Literal, get_args, get_type_hints

import msgspec
from msgspec.structs import replace

from harness.errors import HarnessError, unknown

Rounding = Literal["double", "single"]


class Profile(msgspec.Struct, frozen=True):
    """Most switches give the precision in which a multiplier is derived from float32 scales.

    "product" rounds only input scale times weight scale to float32. "real" skips the fixed-point
    multiplier, and scales the accumulator in float64.
    """

    name: str
    rounding: Rounding = "double"
    sub: Literal["float64", "float32"] = "float64"
    mul: Literal["float64", "float32"] = "float64"
    convolution: Literal["float64", "product"] = "float64"
    uint8_convolution: Literal["float64", "product"] = "float64"
    fully_connected: Literal["float64", "product", "real"] = "float64"
    per_channel_fully_connected: Literal["float64", "product", "real"] = "float64"
    batch_matmul: Literal["float64", "product"] = "float64"
    int16_power_of_two: Literal["rescale", "shift"] = "rescale"
    softmax_tables: Literal["float32", "float64"] = "float32"
    #: How int8 LOGISTIC and TANH are worked out.
    sigmoids: Literal["fixed_point", "float32"] = "fixed_point"
    rectifiers: Literal["float64", "float32"] = "float64"
    #: Whether RELU6 heeds its output's quantization.
    relu6: Literal["clamp", "rescale"] = "clamp"
    uint8_relu6: Literal["clamp", "rescale"] = "rescale"

    def __str__(self) -> str:
        return self.name if self.rounding == "double" else f"{self.name}, single rounding"


SWITCHES: dict[str, tuple[str, ...]] = {
    name: get_args(hint) for name, hint in get_type_hints(Profile).items() if name != "name"
}

_TFLM_2020 = Profile(
    "tflm-2020",
    sub="float32",
    mul="float32",
    uint8_convolution="product",
    fully_connected="product",
    batch_matmul="product",
    rectifiers="float32",
    uint8_relu6="clamp",
)

PRESETS = {
    profile.name: profile
    for profile in (
        Profile("tflm"),
        Profile(
            "tflm-2021",
            sub="float32",
            fully_connected="product",
            batch_matmul="product",
            rectifiers="float32",
        ),
        _TFLM_2020,
        # Only the CMSIS-NN kernel of that time derived MUL's multiplier in float32.
        replace(_TFLM_2020, name="tflm-2020-reference", mul="float64"),
        Profile(
            "litert",
            fully_connected="real",
            per_channel_fully_connected="real",
            int16_power_of_two="shift",
            softmax_tables="float64",
            sigmoids="float32",
            relu6="rescale",
        ),
        Profile("onert-micro", convolution="product", fully_connected="product"),
    )
}


def find_profile(profile: str | Profile, rounding: str | None = None) -> Profile:
    if not isinstance(profile, Profile):
        if (name := str(profile).lower()) not in PRESETS:
            raise HarnessError(unknown("profile", profile, PRESETS))
        profile = PRESETS[name]
    if rounding is None:
        return profile
    if str(rounding).lower() not in SWITCHES["rounding"]:
        raise HarnessError(unknown("rounding", rounding, SWITCHES["rounding"]))
    return replace(profile, rounding=rounding.lower())


def alternatives(profile: Profile) -> Iterator[tuple[str, Profile]]:
    """The other arithmetics that a kernel might have been written to, with a name for each."""
    other = "single" if profile.rounding == "double" else "double"
    yield f"{other} rounding", replace(profile, rounding=other)
    for preset in PRESETS.values():
        if preset.name != profile.name:
            yield f"profile {preset.name}", replace(preset, rounding=profile.rounding)


def c_definitions(profile: Profile) -> list[str]:
    """For each setting of each switch, a macro that is 1 or 0: KH_PROFILE_ROUNDING_SINGLE."""
    return [
        f"#define KH_PROFILE_{switch.upper()}_{value.upper()} {getattr(profile, switch) == value:d}"
        for switch, settings in SWITCHES.items()
        for value in settings
    ]
