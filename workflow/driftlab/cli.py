"""The `driftlab` command."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from driftlab.runtime import locations, terminal
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import atomic

# With these, Snakemake's own log is what there is to see. A cluster's jobs cannot reach this terminal.
LOGGED_BY_SNAKEMAKE = (
    "--verbose",
    "--profile",
    "--executor",
    "-e",
    "--logger",
    "--report",
    "--list",
    "--delete",
)
INCLUDE = b"include: locations.SNAKEFILE"  # in the Snakefile of a study's own folder


def _study_file(arguments: argparse.Namespace) -> Path:
    study = Path(arguments.study).absolute()
    return study / "study.yaml" if study.is_dir() else study


def run(arguments: argparse.Namespace) -> None:
    from driftlab.study.syntax import read_yaml

    study = _study_file(arguments)
    read_yaml(study)  # Snakemake would not say on which line a syntax error is
    os.chdir(study.parent)
    passed: list[str] = []
    for word in (word for word in arguments.snakemake if word != "--verbose"):
        passed += word.split("=", 1) if word.startswith("--profile=") else [word]
        name = passed[-1]
        # The name of one of driftlab's profiles stands for it, unless the study's folder has its own.
        if passed[-2:-1] == ["--profile"] and (locations.PROFILES / name).is_dir():
            passed[-1] = name if any(Path(name).glob("*.yaml")) else str(locations.PROFILES / name)
    shown = arguments.verbose or any(word.startswith(LOGGED_BY_SNAKEMAKE) for word in arguments.snakemake)
    os.execv(sys.executable, [*_snakemake(study, *([] if shown else ["--logger", "driftlab"])), *passed])


def _snakemake(study: Path, *flags: str) -> list[str]:
    """The command for a study in this folder. Its last flag has one value, so that targets may follow."""
    snakefile = Path("Snakefile")
    if not (snakefile.is_file() and INCLUDE in snakefile.read_bytes()):
        snakefile = locations.SNAKEFILE
    files = ["--configfile", f"./{study.name}", *flags, "--snakefile", str(snakefile)]
    return [sys.executable, "-m", "snakemake", *files]


def check(arguments: argparse.Namespace) -> None:
    from driftlab.plan import checking
    from driftlab.study.load import load

    study = _study_file(arguments)
    if study.parent.is_dir():
        os.chdir(study.parent)
    terminal.begin_run()
    loaded = load(study)

    def is_made(file: str) -> bool:
        if not (loaded.study.rules or os.path.exists("Snakefile")):
            return False
        return not subprocess.run([*_snakemake(study, "--dry-run"), file], capture_output=True).returncode

    if not checking.check(loaded, is_made):
        sys.exit(1)


def _refuse_to_replace(*paths: Path, remedy: str = "choose another folder") -> None:
    for path in filter(os.path.lexists, paths):
        raise InputError(f"{path} exists already, and was left as it is; {remedy}")


def _copy(source: Path, path: Path) -> None:
    with atomic(path) as temporary:
        shutil.copyfile(source, temporary)
    print(f"Wrote {path}.")


def _write_study(study: Path, text: str) -> None:
    with atomic(study) as temporary:
        temporary.write_text(text, "utf-8")
    # With these, plain `snakemake` runs it too. Any that are there already stay as they are.
    profile = "default/config.yaml"
    sources = {"Snakefile": locations.STUDY_SNAKEFILE, f"profiles/{profile}": locations.PROFILES / profile}
    for name, source in sources.items():
        if not os.path.lexists(path := study.parent / name):
            _copy(source, path)
    print(f"Wrote {study}. Run it with: driftlab run {shlex.quote(str(study))}")


def doctor(arguments: argparse.Namespace) -> None:
    from driftlab.runtime.doctor import findings

    for line in findings():
        print(line, flush=True)


def init(arguments: argparse.Namespace) -> None:
    study = Path(arguments.folder, "study.yaml")
    if not arguments.replace:
        _refuse_to_replace(study, remedy="choose another folder, or add --replace")
    flags = {key: value for key, value in vars(arguments).items() if value is not None}
    flags = {key: flags[key] for key in flags.keys() - {"action", "folder", "replace"}}
    if not flags:
        return _write_study(study, locations.FIRST_STUDY.read_text("utf-8"))
    from driftlab.init.draft import Draft
    from driftlab.init.options import wishes_of

    terminal.begin_run()
    _write_study(study, Draft(wishes_of(flags), study.parent).text())


def example(arguments: argparse.Namespace) -> None:
    study = Path(arguments.folder, "study.yaml")
    maps = [study.parent / locations.ISLAND.name / name for name in ("cover.tif", "reserves.geojson")]
    _refuse_to_replace(study, *maps)
    for path in maps:
        _copy(locations.ISLAND / path.name, path)
    _write_study(study, locations.DEFAULT_STUDY.read_text("utf-8"))


def compare(arguments: argparse.Namespace) -> None:
    from driftlab.benchmarking import comparison

    compared = comparison.compare(arguments.before, arguments.after, arguments.threshold / 100)
    print(comparison.text(compared))
    if arguments.fail_if_slower and (compared.verdict == "slower").any():
        sys.exit(1)


def import_ron(arguments: argparse.Namespace) -> None:
    from driftlab.necsim.study import import_ron

    study, notes = import_ron(arguments.config)
    print(study, end="")
    for note in notes:
        print(f"note: {note}", file=sys.stderr)


def _add_map_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("a forecast for your own map").add_argument
    add("--map", metavar="FILE", help="a georeferenced raster, as downloaded; its classes are listed")
    add(
        "--habitat",
        action="append",
        metavar="CLASSES",
        help="today's habitat, as `1,2,3` or the range `30..100`; without it, the classes are only listed",
    )
    add(
        "--keep",
        action="append",
        metavar="NAME=CLASSES",
        help="a future in which only these classes are habitat; repeat it for more",
    )
    add(
        "--later",
        action="append",
        metavar="YEAR=FILE",
        help="a future in which the habitat becomes that of a later map with the same classes; with FILE "
        "alone, at once",
    )
    add(
        "--reserves",
        metavar="FILE",
        help="polygons in which today's habitat stays; each future is run with and without them",
    )
    add(
        "--region",
        metavar="REGION",
        help="a file of polygons, or `--region=WEST,SOUTH,EAST,NORTH` in degrees",
    )
    add("--band", metavar="NUMBER", help="which band to read, from 1, where there are several")
    add("--variable", metavar="NAME", help="which netCDF variable to read, where there are several")
    add("--layer", metavar="NAME", help="which raster of a GeoPackage to read")
    add("--crs", metavar="CRS", help="the map's CRS, such as `EPSG:32620`, where its file has none")
    add("--per-hectare", metavar="NUMBER", help="individuals in a hectare of habitat (500)")
    add("--sigma", metavar="METRES", help="the standard deviation of dispersal along each axis (40)")
    add("--species", metavar="NUMBER", help="how many the habitat has; this or `--speciation` is needed")
    add("--speciation", metavar="CHANCE", help="that a birth starts a new species")
    add(
        "--pool-species",
        metavar="NUMBER",
        help="the species of a wider flora, whose immigrants then take the place of new species",
    )
    add("--start-year", metavar="YEAR", help="the year that the map shows (this year)")
    add("--generation-years", metavar="YEARS", help="the length of a generation (25)")
    add("--replicates", metavar="NUMBER", help="independent runs (5, or 20 with `--protect` if time allows)")
    add("--cell-size", metavar="METRES", help="in place of the finest round size that ends in minutes")

    add = command.add_argument_group("clearing that goes on, and the land to protect from it").add_argument
    add(
        "--past",
        metavar="LOSS",
        help="the map's classes that were habitat and are lost, or an earlier map with the same classes; a "
        "future goes on clearing where that loss suggests",
    )
    add("--past-years", metavar="YEARS", help="how long that loss took, which gives the rate")
    add("--hectares-a-year", metavar="NUMBER", help="the rate itself; without `--past`, edges go first")
    add("--until", metavar="YEAR", help="when the clearing stops (after 75 years)")
    add("--protect", metavar="SHARE", help="choose the best share of the habitat at risk, such as `0.3`")

    add = command.add_argument_group("types of habitat, and edges").add_argument
    add(
        "--types",
        metavar="FILE",
        help="a map of labels or numbers, or polygons; each type has its own species",
    )
    add("--breaks", metavar="NUMBERS", help="where to cut a map of numbers into types, as in `300,800`")
    add("--types-column", metavar="NAME", help="the column that names each polygon's type")
    add("--generalists", metavar="SHARE", help="of the individuals, whose species live in all types (0.5)")
    add("--edge", metavar="METRES", help="how far from open land the habitat is degraded")
    add("--edge-density", metavar="FACTOR", help="multiplies the density there (0.6)")
    add("--edge-turnover", metavar="FACTOR", help="multiplies the turnover there (2)")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="driftlab", description="Neutral biodiversity experiments.")
    top.add_argument("--version", action="version", version=f"driftlab {metadata.version('driftlab')}")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("run", help="run a study, in the study's folder and on all cores")
    command.add_argument("--verbose", action="store_true", help="show Snakemake's own log")
    command.add_argument("study", metavar="STUDY")
    command.add_argument("snakemake", nargs=argparse.REMAINDER, help="a target, or Snakemake's arguments")
    command.set_defaults(action=run)

    command = commands.add_parser(
        "check", help="find a study's mistakes and estimate its cost, simulating nothing"
    )
    command.add_argument("study", metavar="STUDY")
    command.set_defaults(action=check)

    command = commands.add_parser(
        "init",
        help="write a small study to FOLDER, or with `--map` a forecast for your own raster",
    )
    command.add_argument("folder", metavar="FOLDER")
    command.add_argument("--replace", action="store_true", help="overwrite a study that is there")
    _add_map_flags(command)
    command.set_defaults(action=init)

    command = commands.add_parser(
        "example", help="copy the default study to FOLDER, with its island's land cover and reserves"
    )
    command.add_argument("folder", metavar="FOLDER")
    command.set_defaults(action=example)

    command = commands.add_parser(
        "doctor", help="say which back end `auto` takes on this machine, why, and how to get the GPU used"
    )
    command.set_defaults(action=doctor)

    command = commands.add_parser("compare", help="say whether B's benchmarks are faster or slower than A's")
    command.add_argument("before", metavar="A", help="a benchmark's netCDF file, or a folder of results")
    command.add_argument("after", metavar="B", help="another")
    command.add_argument(
        "--threshold", type=float, default=5, metavar="PERCENT", help="the least change that counts (5)"
    )
    command.add_argument("--fail-if-slower", action="store_true", help="exit with 1 if any case is slower")
    command.set_defaults(action=compare)

    command = commands.add_parser("import-ron", help="print the study for a necsim-rust configuration")
    command.add_argument("config", metavar="CONFIG")
    command.set_defaults(action=import_ron)

    return top


def main() -> None:
    arguments = parser().parse_args()
    try:
        arguments.action(arguments)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
