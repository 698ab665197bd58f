"""Each way to install gives a tool that does its main job away from the checkout.

Every build is in the `build` folder of its own copy of the source. ccache then sees the same
relative paths as in the checkout, and nothing is compiled twice.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MATRIX = {"shape": [4, 4], "dtype": "float32"}
CALLS = [{"op": "aten.mm.default", "args": {"self": MATRIX, "mat2": MATRIX}, "mesh": [2]}]


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    directory = tmp_path_factory.mktemp("install").resolve()
    (directory / "calls.json").write_text(json.dumps(CALLS))
    return directory


@pytest.fixture(scope="module")
def shell(work):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment = inherited | {
        "CCACHE_BASEDIR": str(work),
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CMAKE_GENERATOR": "Ninja",
        # scikit-build-core would call the same compiler by another name, which ccache tells apart.
        "CXX": os.environ.get("CXX", "c++"),
        "SKBUILD_BUILD_DIR": "build",
        "TMPDIR": str(work),
    }

    def run(*words, **variables):
        options = {"cwd": work, "env": environment | variables, "text": True}
        done = subprocess.run(words, capture_output=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="module")
def source(work, shell):
    """A repository with the checkout's files as they are now."""
    copy = work / "source"
    listing = shell("git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard")
    for name in listing.splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        shell(*git, *words)
    return copy


@pytest.fixture(scope="module")
def distributions(work, source, shell):
    shell(sys.executable, "-m", "build", "--no-isolation", "--outdir", work / "dist", source)
    return {
        "wheel": next((work / "dist").glob("*.whl")),
        "sdist": next((work / "dist").glob("*.tar.gz")),
        "git": f"git+{source.as_uri()}",
    }


def assert_finds_the_rules(shell, program, *flags, **variables):
    """By running kernels, and in the rule library."""
    for words in (["discover", *flags], ["lookup"]):
        output = shell(program, *words, "--calls", "calls.json", "--json", "-", **variables)
        (result,) = json.loads(output)["results"]
        assert "S(1), S(0) -> P(sum)" in [judged["rule"] for judged in result["rules"]]


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_pip_installs(work, shell, distributions, kind):
    target = work / kind
    flags = [
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--no-cache-dir",
        "--target",
        target,
    ]
    shell(sys.executable, "-m", "pip", "install", *flags, distributions[kind])
    installed = {"PYTHONPATH": str(target)}
    assert_finds_the_rules(shell, target / "bin/shardcheck", "--kernels", "torch", **installed)
    assert (target / "shardcheck/_core.pyi").is_file()
    assert (target / "shardcheck/py.typed").is_file()
    tests = [
        "-p",
        "no:cacheprovider",
        "--shardcheck=discover --calls calls.json",
        "--ignore-glob=*",
    ]
    assert " 1 passed" in shell(sys.executable, "-m", "pytest", *tests, **installed)


def test_cmake_installs_and_another_project_checks_its_kernel(work, source, shell):
    prefix = work / "prefix"
    shell("cmake", "-S", source, "-B", source / "build")
    shell("cmake", "--build", source / "build")
    shell("cmake", "--install", source / "build", "--prefix", prefix)
    shutil.rmtree(source / "build")
    assert_finds_the_rules(shell, prefix / "bin/shardcheck")

    consumer = shutil.copytree(source / "tests/install/consumer", work / "consumer")
    shell("cmake", "-S", consumer, "-B", consumer / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    shell("cmake", "--build", consumer / "build")
    assert "All tests passed (5 assertions" in shell(consumer / "build/row_sums_test")
