import platform
import sys
import warnings

import pytest

from localjudge.engine import native
from localjudge.engine.native import llama
from localjudge.values.errors import JudgeWarning, ModelError


class Build:
    def __init__(self, *names):
        self._names = names

    def __getattr__(self, function):
        return lambda: function.removeprefix("ggml_cpu_has_") in self._names


@pytest.fixture
def cpuinfo(tmp_path):
    (tmp_path / "cpuinfo").write_text("processor\t: 0\nflags\t\t: fpu avx avx2 fma\n")
    return tmp_path / "cpuinfo"


def test_a_build_for_another_cpu_is_refused(cpuinfo):
    with pytest.raises(ModelError, match=r"no avx512f.*pip install"):
        native.check_build(Build("avx2", "avx512"), cpuinfo)


def test_a_build_without_vector_kernels_gets_a_warning(cpuinfo):
    with pytest.warns(JudgeWarning, match="without the AVX2 kernels"):
        native.check_build(Build(), cpuinfo)


def test_on_arm_a_build_needs_dot_products_where_the_cpu_has_them(cpuinfo, recwarn):
    cpuinfo.write_text("processor\t: 0\nFeatures\t: fp asimd asimddp\n")
    native.check_build(Build("dotprod"), cpuinfo)
    assert not recwarn
    with pytest.warns(JudgeWarning, match="dot-product"):
        native.check_build(Build(), cpuinfo)
    with pytest.raises(ModelError, match="i8mm"):
        native.check_build(Build("dotprod", "matmul_int8"), cpuinfo)


def test_a_build_that_suits_or_cannot_be_compared_passes_in_silence(cpuinfo):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        native.check_build(Build("avx2", "fma"), cpuinfo)
        native.check_build(object(), cpuinfo)
        native.check_build(Build("avx512"), cpuinfo.with_name("absent"))
    assert caught == []


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="names x86 instructions"
)
def test_the_installed_build_has_vector_kernels():
    assert "avx" in native.built_for(llama.llama_cpp._lib)
