# Set-up that the scripts in tools/ and .ci/ share. All of it reports on stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$root/build
cores=$(getconf _NPROCESSORS_ONLN)
build_packages=(g++ cmake ninja-build ccache librapidcheck-dev nlohmann-json3-dev libcli11-dev
  libspdlog-dev libfmt-dev tao-pegtl-dev libexpected-dev)
# The newest release that conda-forge builds for the CPU. SHARDCHECK_TORCH names another, from PyPI.
tested_torch=${SHARDCHECK_TORCH:-2.14.1}
environment=$build/env${SHARDCHECK_TORCH:+-$SHARDCHECK_TORCH}

# The install tests build the project again, which the cache makes nearly free.
if command -v apt-get >/dev/null; then
  export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$root
fi

fail() {
  echo "${0##*/}: $*" >&2
  exit 2
}

# Installs the Debian packages that are missing. Elsewhere CMake finds or fetches the libraries.
require_packages() {
  if ! command -v apt-get >/dev/null; then
    for tool in c++ cmake ninja; do
      command -v $tool >/dev/null || fail "$tool is missing; install the equivalents of: $*"
    done
    return
  fi
  local installed missing=() sudo=()
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for package in "$@"; do
    [[ $installed$'\n' == *"installed $package"$'\n'* && $installed != *"not-installed $package"* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  echo "Installing ${missing[*]}" >&2
  { "${sudo[@]}" apt-get update -qq &&
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends "${missing[@]}"; } </dev/null >&2 ||
    fail "could not install: ${missing[*]}"
}

# Sets `python` to an interpreter that has PyTorch and the package's test extra: SHARDCHECK_PYTHON
# if that is set, and else one that is kept in build/env.
require_python() {
  python=${SHARDCHECK_PYTHON:-$environment/bin/python}
  [[ -z ${SHARDCHECK_PYTHON:-} ]] || return 0
  if [[ ! -x $python ]]; then
    echo "Making a Python environment in $environment" >&2
    # conda-forge's CPU build is a small fraction of the size of PyPI's.
    if [[ -z ${SHARDCHECK_TORCH:-} ]] && command -v micromamba >/dev/null; then
      micromamba create -y -q -p "$environment" -c conda-forge \
        python=3.13 "pytorch=$tested_torch=cpu*" numpy pip >&2
    else
      require_packages python3-venv python3-dev
      python3 -m venv "$environment"
    fi
  fi
  local wanted=$environment/wanted.txt installed=$environment/installed.txt
  "$python" "$root/tools/lib/requirements.py" "$root/pyproject.toml" test >"$wanted"
  echo "torch==$tested_torch" >>"$wanted"
  if ! cmp -s "$wanted" "$installed"; then
    "$python" -m pip install -q --root-user-action ignore -r "$wanted" >&2
    cp "$wanted" "$installed"
  fi
}

# Builds everything, and sets up the environment in which the package runs from the checkout.
build_all() {
  require_packages "${build_packages[@]}" catch2
  require_python
  cmake -S "$root" --preset test --log-level WARNING \
    -DSHARDCHECK_PYTHON_MODULE=ON -DPython_EXECUTABLE="$python" >&2
  cmake --build "$build" --parallel "$cores" "$@" >&2
  export PYTHONPATH=$root/src/python OMP_NUM_THREADS=1 PATH=${python%/*}:$PATH
}
