"""With no toolkit, CUPTI comes from the packages that PyTorch brings."""

import shutil

import pytest
from installing import build_major, cupti_in, doctor_on_cupti, hide_toolkits, put_standin_at

pytestmark = pytest.mark.standin_only


@pytest.fixture
def major(kt):
    hide_toolkits(kt)
    kt.env["HOME"] = str(kt.folder / "home")
    if not doctor_on_cupti(kt).startswith("MISSING  CUPTI     cannot find"):
        pytest.skip("this machine has a CUPTI that cannot be hidden")
    return build_major(kt)


def load_too(kt, library):
    """Variables that put a library of this name into the application."""
    library.parent.mkdir(parents=True, exist_ok=True)
    kt.execute(
        "cc", "-shared", "-x", "c", "/dev/null", f"-Wl,-soname,{library.name}", "-o", library
    )
    sanitizer = kt.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    return {"LD_PRELOAD": library, "ASAN_OPTIONS": sanitizer}


def test_with_none_the_application_runs_on_and_hears_why(kt, major):
    kt.allow_warnings("not tracing: cannot find libcupti")
    result = kt.record_harmlessly("steps")
    assert result.stderr.count(f"not tracing: cannot find libcupti.so.{major}") == 1


@pytest.mark.parametrize(
    "variable, inside",
    [
        ("VIRTUAL_ENV", "lib/python3.12/site-packages"),
        ("CONDA_PREFIX", "lib/python3.13t/site-packages"),
        ("PYTHONUSERBASE", "lib/python3.9/dist-packages"),
        ("HOME", ".local/lib/python3.12/site-packages"),
        ("PYTHONPATH", "."),
    ],
)
def test_it_is_found_in_the_environment_that_a_variable_names(kt, major, variable, inside):
    root = kt.folder / "an [env] é*"
    put_standin_at(kt, cupti_in(root / inside, major))
    kt.record("steps", "-k", "scale", env={variable: root})
    kt.assert_same()


@pytest.mark.parametrize("library", ["torch/lib/libtorch.so", "nvidia/cublas/lib/libcublas.so"])
def test_it_is_found_beside_the_applications_libraries(kt, major, library):
    packages = kt.folder / "nvidia/packages"
    put_standin_at(kt, cupti_in(packages, major))
    kt.record("steps", "-k", "scale", env=load_too(kt, packages / library))
    kt.assert_same()


def test_a_toolkit_comes_before_the_packages(kt, major):
    copies = [kt.folder / f"toolkit/lib64/libcupti.so.{major}", cupti_in(kt.folder, major)]
    for copy in copies:
        copy.parent.mkdir(parents=True)
        shutil.copy(kt.folder / "driver/libcuda.so.1", copy)
    variables = {"PYTHONPATH": kt.folder}
    assert str(copies[1]) in doctor_on_cupti(kt, env=variables)
    variables["CUDA_HOME"] = kt.folder / "toolkit"
    assert str(copies[0]) in doctor_on_cupti(kt, env=variables)


@pytest.mark.parametrize("other", [12, 13])
def test_either_major_version_serves(kt, major, other):
    put_standin_at(kt, cupti_in(kt.folder, other))
    kt.record(
        "steps", "-k", "scale", env={"PYTHONPATH": kt.folder, "STANDIN_DRIVER_VERSION": 13000}
    )
    kt.assert_same()


@pytest.mark.parametrize(
    "driver, loaded, chosen", [(13000, None, 13), (12040, None, 12), (13000, 12, 12)]
)
def test_the_applications_comes_first_and_then_the_newest_that_the_driver_takes(
    kt, major, driver, loaded, chosen
):
    folder = kt.folder / "toolkit/lib64"
    variables = {"CUDA_HOME": folder.parent, "STANDIN_DRIVER_VERSION": driver}
    for version in (12, 13):
        loading = load_too(kt, folder / f"libcupti.so.{version}")
        variables |= loading if version == loaded else {}
    assert f"libcupti.so.{chosen}' has no cupti" in doctor_on_cupti(kt, env=variables)


@pytest.mark.parametrize("where", ["packages", "library path"])
@pytest.mark.parametrize(
    "other, driver, older", [(13, 12040, "the driver"), (14, 14000, "this ktrace")]
)
def test_one_that_is_too_new_is_explained_in_one_line(kt, major, where, other, driver, older):
    kt.allow_warnings("not tracing: .* too new for")
    cupti = cupti_in(kt.folder / "packages", other)
    load_too(kt, cupti)
    variables = {"STANDIN_DRIVER_VERSION": driver} | {
        "packages": {"PYTHONPATH": kt.folder / "packages"},
        "library path": {"LD_LIBRARY_PATH": f"{kt.folder}/driver:{cupti.parent}"},
    }[where]
    reason = f"'{cupti}' is CUDA {other}'s CUPTI, which is too new for {older}; add the folder"
    assert reason in doctor_on_cupti(kt, env=variables)
    result = kt.execute(*kt.command("steps"), env=variables | kt.injected(out="run"))
    (line,) = result.stderr.splitlines()
    assert reason in line and result.stdout == kt.execute(*kt.command("steps")).stdout


def test_one_that_does_not_load_gives_the_loaders_reason(kt, major):
    cupti = cupti_in(kt.folder, major)
    cupti.parent.mkdir(parents=True)
    cupti.write_text("cut short")
    assert f"cannot load CUPTI: {cupti}: " in doctor_on_cupti(kt, env={"PYTHONPATH": kt.folder})
