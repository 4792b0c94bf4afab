"""The study for a necsim-rust configuration, and notes on all that did not carry over as it was."""

import re
from pathlib import Path
from typing import Any

import yaml

from driftlab.necsim import ron, scenarios
from driftlab.necsim.settings import Settings
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike, read_text
from driftlab.study.experiment import Experiment
from driftlab.study.mistakes import validated

ENGINES = {
    "Gillespie": "sequential",
    "EventSkipping": "sequential",
    "Independent": "independent",
    "CUDA": "independent",
}
TUNING = ("delta_t", "step_slice", "dedup_cache", "block_size", "grid_size", "ptx_jit")
BESIDE_THE_MODEL = ("algorithm", "log", "event_log", "reporters")  # an unknown key there gets only a note
SHARD_BY = {"IsolatedIndividuals": "individuals", "IsolatedLandscape": "landscape"}
# Each reporter's keys in an experiment, and what stands in for it.
REPORTERS: dict[str, tuple[dict[str, Any], str]] = {
    "Biodiversity": ({}, "`richness` in the summary"),
    "Progress": ({}, "the progress that long runs show"),
    "Execution": ({}, "the times in the job's log"),
    "IndividualSpeciesSQLite": ({"exports": ["individuals"]}, "the `individuals` export"),
    "IndividualSpeciesFeather": ({"exports": ["individuals"]}, "the `individuals` export, which is SQLite"),
    "LocationSpeciesFeather": ({"exports": ["locations"]}, "the `locations` export"),
    "Csv": ({"events": "all", "exports": ["events"]}, "the `events` export"),
    "Tree": ({"genealogy": True}, "the genealogy"),
    "Counter": ({"events": "all"}, "the event log, from which events are counted"),
    "Verbose": ({"events": "all"}, "the event log"),
    "GlobalTurnover": ({"events": "all"}, "the event log, which has every event's time"),
    "GlobalSpeciation": ({"events": "speciations"}, "the event log, which has every speciation's time"),
}


def import_ron(path: PathLike) -> tuple[str, list[str]]:
    """The study as YAML, and the notes."""
    notes: list[str] = []
    settings = Settings(ron.parse(read_text(path, "UTF-8"), str(path)), "", notes)
    scenario = scenarios.scenario(settings["scenario"])
    experiment = {
        "scenario": scenario,
        "speciation": settings["speciation"].number(),
        **_sample(settings),
        **_seed(settings),
        **_algorithm(settings),
        **_pause(settings, 1.0 if "turnover" in scenario else scenarios.DEFAULT_TURNOVER),
    }
    outputs = _outputs(settings)
    if "turnover" not in scenario:
        notes.append("times are half of necsim-rust's, whose turnover is 0.5 where it is 1 here")
    needs = [key for key in ("pause_before", "shards", *outputs) if key in experiment | outputs]
    if needs and experiment.get("engine") == "sequential":
        experiment["engine"] = "independent"
        settings["algorithm"].note(
            f"became `engine: independent`, which has the same law and gives `{needs[0]}`"
        )
    settings.leave_fields(
        ("partitioning",), "a job uses all its cores, and `shards` spreads one over several jobs"
    )
    for unknown, remedy in list(settings.unread()):
        if unknown.key.split(".")[0] not in BESIDE_THE_MODEL:
            raise unknown.mistake(f"is not known here, and could change the model; {remedy}")
        unknown.leave(f"driftlab does not know this setting ({unknown.node.place})")
    name = re.sub(r"\W+", "_", Path(path).stem)[:100] or "imported"
    try:
        validated(Experiment, experiment | outputs, prefix=f"experiments.{name}")
    except InputError as error:
        raise InputError(
            f"{path} gives a study that cannot run; change the setting behind:\n  {error}"
        ) from None
    study = {"experiments": {name: experiment | outputs}}
    return yaml.safe_dump(study, sort_keys=False, allow_unicode=True), notes


def _sample(settings: Settings) -> dict[str, Any]:
    if not (sample := settings.get("sample")):
        return {}
    if sample.node.value is not None:  # as early versions wrote it
        return {"sample": {"fraction": sample.number()}}
    origin, mode, share = (sample.get(key) for key in ("origin", "mode", "percentage"))
    if origin and origin.variant("Habitat", "List", "Bincode") != "Habitat":
        origin.leave(
            "THE STUDY SAMPLES THE WHOLE HABITAT INSTEAD. To start from these lineages, list them in a CSV "
            "with the columns x, y and slot, and name it in `sample.lineages`"
        )
    if mode and mode.variant("Genesis", "Resume", "FixUp", "Restart") != "Genesis":
        mode.leave(
            "the study starts at time 0. Use `history` for a landscape that changes, or `sample.lineages` "
            "with `after`, `out_of_deme`, `out_of_habitat` and `shared_slot`"
        )
    return {"sample": {"fraction": share.number()}} if share else {}


def _seed(settings: Settings) -> dict[str, Any]:
    if not (rng := settings.get("rng")):
        return {}
    if rng.variant("Seed", "Entropy", "Sponge", "State", "StateElseSponge") == "Seed":
        return {"seed": scenarios.seed(rng.items(1)[0])}
    rng.leave("the study has `seed: 0`; set another, or `replicates`, for other outcomes")
    return {}


def _algorithm(settings: Settings) -> dict[str, Any]:
    if not (algorithm := settings.get("algorithm")):
        return {}
    name = algorithm.variant(*ENGINES)
    keys: dict[str, Any] = {"engine": ENGINES[name]}
    algorithm.leave_fields(TUNING, "the engine tunes itself, and its tuning changes no result")
    algorithm.leave_fields(("device",), "choose the GPU with CUDA_VISIBLE_DEVICES")
    if name == "CUDA":
        algorithm.note("the study uses a GPU if there is one; add `backend: cuda` to insist on it")
    mode = algorithm.get("parallelism_mode")
    if mode and mode.node.name in SHARD_BY:
        partition = mode["partition"]
        keys |= {"shards": partition["size"].integer(), "shard_by": SHARD_BY[mode.node.name]}
        partition.leave_fields(("rank",), "the study runs every shard and merges them")
        mode.leave_fields(("event_slice",), "the engine sizes its own buffers")
    elif mode:
        mode.leave("the engine divides its work by itself")
    return keys


def _pause(settings: Settings, generations_per_unit: float) -> dict[str, Any]:
    if not (pause := settings.get("pause")):
        return {}
    before = pause["before"].number() * generations_per_unit
    pause["before"].note(
        f"became `pause_before: {before:g}`; the run stores its lineages there and goes on to the end"
    )
    pause.leave_fields(("config", "destiny", "mode"), "the paused lineages are stored with the results")
    return {"pause_before": [before]}


def _outputs(settings: Settings) -> dict[str, Any]:
    wanted = []
    if log := settings.get("log"):
        log.leave_fields(("directory", "capacity"), "the event log is stored with the results, as netCDF")
        wanted.append({"events": "speciations"})
    plugins = settings.get("reporters")
    for plugin in plugins.items() if plugins else []:
        plugin.get("library")  # reporters are known by their names
        for reporter in plugin["reporters"].items():
            if reporter.node.name in REPORTERS:
                keys, stand_in = REPORTERS[reporter.node.name]
                wanted.append(keys)
                reporter.note(f"became {stand_in}")
                reporter.leave_fields(
                    tuple(reporter.node.fields), "files have fixed names and layouts under `results`"
                )
            else:
                reporter.leave(
                    "nothing here matches this reporter; a rule of your own can read the event log"
                )
    outputs: dict[str, Any] = {}
    if events := [keys["events"] for keys in wanted if "events" in keys]:
        outputs["events"] = "all" if "all" in events else "speciations"
    if any("genealogy" in keys for keys in wanted):
        outputs["genealogy"] = True
    if exports := [export for keys in wanted for export in keys.get("exports", [])]:
        outputs["exports"] = list(dict.fromkeys(exports))
    return outputs
