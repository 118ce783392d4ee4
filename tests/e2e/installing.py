"""What the tests of the packages share."""

import re
from pathlib import Path

import pytest
from harness import TESTS

NOTICES = "libhdf5 libaec zlib1g libdeflate libxxhash libiberty libdw libelf libcjson libmicrohttpd"


def check_shared_files(kt, top):
    for form, path in {
        "man": "man/man1/ktrace.1",
        "bash": "bash-completion/completions/ktrace",
        "zsh": "zsh/site-functions/_ktrace",
        "fish": "fish/vendor_completions.d/ktrace.fish",
    }.items():
        assert (top / "share" / path).read_text() == kt("completion", form).stdout
    for header in TESTS.parent.glob("include/ktrace/*.h"):
        assert (top / "include/ktrace" / header.name).read_bytes() == header.read_bytes()
    documents = top / "share/doc/ktrace"
    assert (documents / "LICENSE").exists() and (documents / "docs/install.md").exists()
    if Path("/etc/debian_version").exists():
        for name in NOTICES.split():
            assert "copyright" in (documents / f"notices/{name}.txt").read_text().lower()
        assert "LESSER" in (documents / "notices/common-licenses/LGPL-3").read_text()


def check_python_package(kt, *python, **options):
    """`python` is the start of a command, which must find the package and its library."""
    script = "import ktrace, sys; print(ktrace.open(sys.argv[1]).captures[0].label)"
    example = TESTS.parent / "docs/example/blur.h5"
    assert kt.execute(*python, "-c", script, example, **options).stdout == "blur\n"


def build_major(kt):
    """The major version of the build's CUDA."""
    (link,) = (kt.build / "testing/standin").glob("libcupti.so.*")
    return int(link.suffix[1:])


def hide_toolkits(kt):
    """From now on `kt` sees no CUDA toolkit, and the stand-in driver without its CUPTI."""
    cache = (kt.build / "CMakeCache.txt").read_text()
    cupti = Path(re.search("^KT_CUPTI_LIBRARY:FILEPATH=(.*)", cache, re.M)[1]).parent
    nvcc = Path(re.search("^KT_LAST_NVCC:INTERNAL=(.*)", cache, re.M)[1]).parent
    if any((folder / name).exists() for folder, name in [(cupti, "libc.so.6"), (nvcc, "sh")]):
        pytest.skip("the toolkit is among the system's own files")
    folders = [f for f in (cupti, nvcc, Path("/usr/local/cuda")) if f.exists()]
    # A folder is gone if it was inside an earlier one.
    mounts = "".join(f"{{ [ ! -d '{f}' ] || mount -t tmpfs none '{f}'; }} && " for f in folders)
    hidden = ["unshare", "--map-root-user", "--mount", "sh", "-c", mounts + 'exec "$@"', "sh"]
    if kt.execute(*hidden, "true", status=None).returncode:
        pytest.skip("no mount namespaces here")
    start = kt.start
    kt.start = lambda *command, **options: start(*hidden, *command, **options)

    (kt.folder / "driver").mkdir()
    (kt.folder / "driver/libcuda.so.1").symlink_to(kt.build / "testing/standin/libcuda.so.1")
    kt.env |= {"LD_LIBRARY_PATH": str(kt.folder / "driver")}
    for name in ("CUDA_HOME", "NVCC", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH"):
        kt.env.pop(name, None)
    kt.env["PYTHONUSERBASE"] = str(kt.folder / "user")


def cupti_in(packages, major):
    """Where NVIDIA's wheel puts it."""
    folder = "cuda_cupti" if major == 12 else f"cu{major}"
    return packages / f"nvidia/{folder}/lib/libcupti.so.{major}"


def put_standin_at(kt, path):
    """The stand-in is driver and CUPTI in one, so this must be a link and not a copy."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(kt.build / "testing/standin/libcuda.so.1")


def doctor_on_cupti(kt, **options):
    report = kt("doctor", status=None, **options).stdout
    return next(line for line in report.splitlines() if line.split()[1] == "CUPTI")
