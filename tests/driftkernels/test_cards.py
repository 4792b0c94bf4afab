"""Choosing the compiler and the back end, on machines that a stand-in for the driver describes."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tests.workflow.running import run

from driftkernels import backend, cards
from driftlab.runtime import doctor
from driftlab.runtime.locations import ROOT

# What NVRTC lists.
CUDA_12 = cards.Compiler(
    (12, 9), [divmod(each, 10) for each in (50, 60, 61, 70, 75, 80, 86, 89, 90, 100, 120)]
)
CUDA_13 = cards.Compiler((13, 0), [divmod(each, 10) for each in (75, 80, 86, 89, 90, 100, 110, 120)])


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("the stand-in for NVIDIA's driver needs Linux and a C compiler")
    library, source = tmp_path_factory.mktemp("driver") / "libcuda.so.1", "driver_stand_in.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name(source)], check=True)
    return library


@pytest.fixture
def machine(stand_in, monkeypatch):
    def forget():
        for answer in cards.cards, backend.cuda_obstacle, backend._warn_of:
            answer.cache_clear()

    def become(description, compiler):
        monkeypatch.setenv("STAND_IN", description)
        driver = ctypes.CDLL(str(stand_in))
        monkeypatch.setattr(cards, "_driver", lambda: (driver, driver.cuInit(0)))
        monkeypatch.setattr(cards, "compiler", lambda: compiler)
        forget()

    yield become
    forget()


def environment(stand_in, description):
    ours = {key: value for key, value in os.environ.items() if not re.match("MAKE|EXTRAS|CUDA_VIS", key)}
    return ours | {"LD_LIBRARY_PATH": str(stand_in.parent), "STAND_IN": description}


@pytest.mark.parametrize(
    ("description", "extras", "installed"),
    [
        ("0 13000 90", None, "cuda13,test"),
        ("0 12040 90", None, "cuda12,test"),
        ("0 13000 70", None, "cuda12,test"),
        ("0 13000 90 70", None, "cuda12,test"),
        ("0 13000 90 61", None, "cuda13,test"),
        ("0 14000 120", None, "cuda13,test"),
        ("0 13000 61", None, "test"),
        ("0 11080 80", None, "test"),
        ("100 13000", None, "test"),
        ("0 12040 90", "cuda,slurm", "cuda12,slurm,test"),
        ("100 13000", "cuda", "cuda13,test"),
        ("0 13000 90", "cuda12", "cuda12,test"),
    ],
)
def test_make_chooses_by_the_driver_and_the_cards(stand_in, description, extras, installed):
    command = ["make", "--dry-run", "--always-make", "install", f"PYTHON={sys.executable}"]
    command += [f"EXTRAS={extras}"] * bool(extras)
    planned = subprocess.check_output(command, cwd=ROOT, env=environment(stand_in, description), text=True)
    assert set(re.findall(r"--editable '\.\[(.*)\]'", planned)) == {installed}


@pytest.mark.parametrize(
    ("description", "compiler", "cause", "remedy"),
    [
        (
            "0 13000 70",
            CUDA_13,
            "capability 7.0, which the installed compiler, CUDA 13.0, no longer",
            "`cuda12`",
        ),
        ("0 12080 90", CUDA_13, "too new for a driver for CUDA 12.8", "`cuda12`"),
        ("0 13000 90", None, "not installed", "`cuda13`"),
        ("0 12020 86", None, "not installed", "`cuda12`"),
        ("0 13000 110", CUDA_12, "CUDA 12.9, does not know", "`cuda13`"),
        ("0 13000 61", CUDA_12, "capability 6.1, and the kernels need 7.0", "CUDA_VISIBLE_DEVICES"),
        ("0 11080 80", CUDA_12, "driver is for CUDA 11.8", "release 525"),
        ("803 13000 90", CUDA_13, "does not start (CUDA error 803)", "restart"),
    ],
)
def test_auto_says_once_why_it_leaves_a_gpu(machine, caplog, description, compiler, cause, remedy):
    machine(description, compiler)
    assert (backend.resolve("auto"), backend.resolve("auto"), backend.usable_gpus()) == ("cpu", "cpu", [])
    [said] = caplog.messages
    assert cause in said and "\n" not in said
    with pytest.raises(backend.BackendError, match=re.escape(cause)):
        backend.resolve("cuda")
    *_, verdict, advice = doctor.findings()
    assert "takes cpu" in verdict and cause in verdict and remedy in advice


@pytest.mark.parametrize(
    ("description", "compiler", "usable"),
    [
        ("0 13000 75", CUDA_13, [0]),
        ("0 12000 70", CUDA_12, [0]),
        ("0 13000 120 61 70", CUDA_12, [0, 2]),
        ("100 13000", CUDA_13, []),
    ],
)
def test_auto_takes_the_gpus_that_the_compiler_serves(machine, caplog, description, compiler, usable):
    machine(description, compiler)
    assert (backend.resolve("auto"), backend.usable_gpus()) == ("cuda" if usable else "cpu", usable)
    assert not caplog.messages


def test_a_study_runs_on_the_cpu_beside_a_gpu_that_is_too_old(stand_in, tmp_path):
    experiment = {"scenario": {"kind": "non_spatial", "individuals": 100_000}, "speciation": 0.1}
    study, target = {"experiments": {"a": experiment}}, "results/experiments/a/diversity.nc"
    output = run(tmp_path, study, target, env=environment(stand_in, "0 13000 61"), within=[])
    assert output.count("using the CPU, since the Card 0 has compute capability 6.1") == 1


@pytest.mark.extra("cuda")
def test_the_installed_compiler_is_found():
    version, capabilities = cards.compiler()
    assert cards.OLDEST_CARD[version[0]] in capabilities and (12, 0) in capabilities


def test_the_doctor_names_the_back_end_that_auto_takes():
    said = subprocess.check_output([sys.executable, "-m", "driftlab", "doctor"], text=True)
    assert f"`auto` takes {backend.resolve('auto')}, since" in said


@pytest.mark.gpu
def test_the_doctor_tries_a_kernel_and_agrees_with_numba():
    from driftkernels.gpu import cuda

    device, card = cuda.get_current_device(), cards.cards()[0]
    assert (card.capability, card.watchdog) == (device.compute_capability, device.KERNEL_EXEC_TIMEOUT)
    assert list(doctor.findings())[-1].startswith("trial: a kernel compiled")
