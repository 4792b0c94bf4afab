"""The map that `driftlab init` starts from, and the user's other files beside it."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from driftlab.init.options import Cells, Wishes, in_words
from driftlab.maps import features
from driftlab.maps.formats import local_files
from driftlab.maps.inventory import Inventory, inventory
from driftlab.maps.layers import read_layer
from driftlab.maps.vector_files import are_polygons
from driftlab.runtime.errors import InputError, log, unsaid
from driftlab.study.base import expanded
from driftlab.study.maps import GridSettings, MapFile, Polygons


class Source:
    """It prints the map's classes before it asks which are habitat."""

    def __init__(self, wishes: Wishes, folder: Path) -> None:
        self.wishes, self.folder = wishes, folder
        self.layer = wishes.model_dump(include={"band", "variable", "layer", "crs"}, exclude_none=True)
        self.held = self.inventory(wishes.map)
        self.contents = [f"{Path(wishes.map).name!r}: {self.held.extent()}", *self.held.table()]
        print("\n".join(self.contents), flush=True)
        if self.held.hectares is None:
            raise InputError(
                f"{wishes.map} has no position on the Earth that can be used, so its hectares are unknown; "
                "if it lacks only its CRS, add `--crs EPSG:CODE`. Or run `driftlab init` without --map and "
                "name it as the `habitat` there, which counts in cells"
            )
        if not wishes.habitat:
            example = "1,2,3" if self.held.has_classes else "30..100"
            raise InputError(
                f"only the legend of {wishes.map} says which of the values above are habitat; name them, as "
                f"in `--habitat {example}`"
            )
        self.habitat = wishes.habitat
        self.cover = self.picked(self.habitat, "--habitat")
        self.hectares = self.held.area(self.cover)

    def inventory(self, file: str) -> Inventory:
        try:
            return inventory(MapFile(file=file, **self.layer), GridSettings(region=self.wishes.region), file)
        except InputError as error:
            as_flags = re.sub(
                r"`\{file: \.\.\., (band|variable|layer|crs): (.*?)\}`", r"`--\1 \2`", str(error)
            )
            raise InputError(as_flags.replace("grid.region", "--region")) from None

    def picked(self, cells: Cells, flag: str) -> np.ndarray:
        picked = self.held.picked(cells)
        absent = [
            code for code in cells.get("classes", []) if not self.held.picked({"classes": [code]}).any()
        ]
        # A sample of a large map may miss a rare class.
        if not picked.any() or (absent and self.held.stride == 1):
            missing = in_words({"classes": absent} if absent else cells)
            raise InputError(
                f"{flag}: {self.wishes.map} has no cell of {missing}; choose from the list above"
            )
        if "classes" in cells and not self.held.has_classes:
            log.warning(
                "%s takes only the cells of exactly %s, among the map's %d values; if those are amounts, "
                "give a range, as in 30..100",
                flag, in_words(cells), len(self.held.codes),
            )  # fmt: skip
        return picked

    def hectares_in(self, file: str, flag: str) -> float:
        """Of habitat, in a map of another time."""
        held = self.inventory(file)
        if held.hectares is None:
            raise InputError(f"{flag}: {file} has no position on the Earth; give it a CRS")
        if not (hectares := held.area(held.picked(self.habitat))):
            raise InputError(
                f"{flag}: {file} has no cell of {in_words(self.habitat)}; it needs --map's classes"
            )
        return hectares

    def lost_since(self, file: str) -> np.ndarray:
        """The cells that an earlier map has as habitat, and this one has not."""
        earlier = MapFile.model_validate({"file": file, **self.layer, **self.habitat})
        with unsaid():
            then = read_layer(earlier, "labels", replace(self.held.grid, chosen=True)).values
        return (then > 0) & self.held.known & ~self.cover

    def reserved(self, file: str) -> np.ndarray:
        source, name = Polygons(file=[file]), f"{file} (--reserves)"
        with local_files(source.file[0], name) as paths:
            if not are_polygons(source, paths, name):
                raise InputError(f"{name} is no shapefile, GeoPackage or GeoJSON; give polygons")
            shapes = features.read(source, paths, name)
        reserved = self.cover & self.held.inside(shapes)
        if not reserved.any():
            raise InputError(f"{name} covers none of the habitat. It has {shapes}; check its georeferencing")
        return reserved

    def keys(self, cells: Cells, file: str | None = None) -> dict[str, Any]:
        return {"file": self.path(file or self.wishes.map), **self.layer, **cells}

    def path(self, given: str) -> str:
        """As seen from the study's folder."""
        path = expanded(given)
        if path.is_absolute():
            return str(path)
        relative = os.path.relpath(path.parent.resolve() / path.name, self.folder.resolve())
        return "./" * relative.startswith("~") + relative
