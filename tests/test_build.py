"""The compiled module suits every CPU, and the package holds what it needs."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from trailmix import _core

ROOT = Path(__file__).parents[1]

x86_linux = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="needs x86-64 Linux"
)


@pytest.fixture(scope="module")
def functions():
    """The name and the disassembly of each function of the module."""
    if not shutil.which("objdump"):
        pytest.skip("objdump is not installed")
    listing = subprocess.check_output(
        ["objdump", "--disassemble", "--demangle", "--wide", _core.__file__], text=True
    )
    parts = re.split(r"^[0-9a-f]+ <(.*)>:$", listing, flags=re.MULTILINE)
    return list(zip(parts[1::2], parts[2::2], strict=True))


@x86_linux
@pytest.mark.parametrize(
    ("first_byte", "namespaces"),
    [("c4|c5", "avx2|avx512"), ("62", "avx512")],
    ids=["VEX: AVX, FMA and BMI", "EVEX: AVX-512"],
)
def test_wide_instructions_stay_in_their_namespaces(functions, first_byte, namespaces):
    wide = [name for name, code in functions if re.search(f":\t({first_byte}) ", code)]
    assert wide
    assert [name for name in wide if not re.search(f"::({namespaces})::", name)] == []


@x86_linux
def test_the_instruction_sets_on_offer_are_those_of_the_cpu():
    flags = {*Path("/proc/cpuinfo").read_text().split()}
    avx2 = {"avx2", "fma", "bmi1", "bmi2"}
    needs = {
        "baseline": set(),
        "avx2": avx2,
        "avx512": avx2 | {"avx512f", "avx512dq", "avx512bw", "avx512vl"},
    }
    assert _core.available_isas() == [isa for isa in needs if needs[isa] <= flags]


def test_stubs_and_templates_are_installed():
    source, installed = ROOT / "python" / "trailmix", Path(_core.__file__).parent
    files = [source / "py.typed", *source.rglob("*.pyi"), *source.glob("report/templates/*")]
    assert [file for file in files if not (installed / file.relative_to(source)).exists()] == []


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest$", (ROOT / "README.md").read_text("utf-8"), re.M)
    assert f"\n{command}" in (ROOT / ".ci" / "run").read_text("utf-8")
