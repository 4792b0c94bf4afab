"""Where the Snakefile and the files beside it are."""

from pathlib import Path

_beside_package = Path(__file__).resolve().parents[2]
_installed = _beside_package / "driftlab_workflow"
ROOT = _installed if (_installed / "Snakefile").exists() else _beside_package.parent

SNAKEFILE = ROOT / "Snakefile"
DEFAULT_STUDY = ROOT / "config" / "config.yaml"
ISLAND = ROOT / "config" / "island"  # its maps
FIRST_STUDY = ROOT / "config" / "first.yaml"
STUDY_SNAKEFILE = ROOT / "config" / "Snakefile"  # for a study's own folder
PROFILES = ROOT / "profiles"
CAPTIONS = ROOT / "workflow" / "report"
REPORT_TEMPLATE = _beside_package / "driftlab" / "report" / "page.html"
