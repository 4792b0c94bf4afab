"""necsim-rust's five scenarios as a study's."""

from pathlib import Path
from typing import Any

from driftlab.necsim.settings import Settings

DEFAULT_TURNOVER = 0.5
REPAIR = {"Strict": "strict", "OffByOne": "off_by_one", "FixMe": "fix"}


def scenario(settings: Settings) -> dict[str, Any]:
    return SCENARIOS[settings.variant(*SCENARIOS)](settings)


def seed(settings: Settings) -> int:
    given = settings.integer()
    if not 0 <= given < 2**63:
        settings.note(f"became {given % 2**63}, as a seed here is from 0 to 2^63 - 1")
    return given % 2**63


def _individuals(settings: Settings, prefix: str = "") -> int:
    width, height = settings[f"{prefix}area"].items(2)
    return width.integer() * height.integer() * settings[f"{prefix}deme"].integer()


def _non_spatial(settings: Settings) -> dict[str, Any]:
    return {"kind": "non_spatial", "individuals": _individuals(settings)}


def _spatially_implicit(settings: Settings) -> dict[str, Any]:
    return {
        "kind": "spatially_implicit",
        "local": _individuals(settings, "local_"),
        "metacommunity": _individuals(settings, "meta_"),
        "migration": settings["migration"].number(),
    }


def _area(sample: Settings) -> dict[str, Any]:
    sample.leave_fields(
        ("centre", "origin", "x", "y"), "the sampled area is at (0, 0), which changes only coordinates"
    )
    if sample.node.name and sample.variant("Circle", "Rectangle") == "Circle":
        return {"kind": "circle", "radius": sample["radius"].number()}
    return {"kind": "rectangle", "width": sample["width"].integer(), "height": sample["height"].integer()}


def _normal(sigma: Settings) -> dict[str, Any]:
    """necsim-rust rounds every jump to the nearest cell, which here is no default for short ones."""
    return {"kind": "normal", "sigma": sigma.number(), "rounding": "nearest"}


def _kernel(dispersal: Settings) -> dict[str, Any]:
    if dispersal.variant("Normal", "Clark2Dt") == "Normal":
        return _normal(dispersal["sigma"])
    tail = dispersal.get("tail_p")
    return {
        "kind": "clark2dt",
        "shape": dispersal["shape_u"].number(),
        "tail": tail.number() if tail else 1.0,
        "rounding": "nearest",
    }


def _almost_infinite(settings: Settings) -> dict[str, Any]:
    if downscale := settings.get("downscale"):
        downscale.leave("the landscape is simulated exactly, at full resolution")
    return {
        "kind": "infinite",
        "area": _area(settings["sample"]),
        "dispersal": _kernel(settings["dispersal"]),
    }


def _wrapping_noise(settings: Settings) -> dict[str, Any]:
    settings.note("a like landscape, not the same one: the noise differs, and parents are drawn as on a map")
    return {
        "kind": "noise",
        "area": _area(settings["sample"]),
        "dispersal": _normal(settings["sigma"]),
        **{key: settings[key].number() for key in ("coverage", "scale", "persistence", "octaves")},
        "seed": seed(settings["seed"]),
    }


def _path(settings: Settings) -> str:
    if not Path(settings.text()).is_absolute():
        settings.note("this path now starts from the study file's folder, so save the study where it does")
    return settings.text()


def _spatially_explicit(settings: Settings) -> dict[str, Any]:
    mode = settings.get("mode")
    keys: dict[str, Any] = {
        "kind": "map",
        "habitat": {"file": _path(settings["habitat"]), "values": "counts"},
        "dispersal": {"kind": "matrix", "file": _path(settings["dispersal"])},
        "repair": REPAIR[mode.variant(*REPAIR) if mode else "OffByOne"],
    }
    if turnover := settings.get("turnover"):
        keys["turnover"] = _turnover(turnover)
    return keys


def _turnover(settings: Settings) -> float | str:
    if settings.node.value is not None:  # as early versions wrote it
        return _path(settings) if isinstance(settings.node.value, str) else settings.number()
    uniform = settings.variant("Uniform", "Map") == "Uniform"
    (given,) = settings.items(1)
    return given.number() if uniform else _path(given)


SCENARIOS = {
    "NonSpatial": _non_spatial,
    "SpatiallyImplicit": _spatially_implicit,
    "AlmostInfinite": _almost_infinite,
    "WrappingNoise": _wrapping_noise,
    "SpatiallyExplicit": _spatially_explicit,
}
