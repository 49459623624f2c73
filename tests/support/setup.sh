# shellcheck shell=bash
# Set-up shared by the demo, the tests, the benchmarks and CI. Source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
tools=${XDG_CACHE_HOME:-$HOME/.cache}/tenure

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian or Ubuntu packages that are missing. Elsewhere it leaves that to the user.
install_packages() {
  command -v apt-get >/dev/null || return 0
  local name missing=()
  for name in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] || missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

install_build_packages() {
  local boost=()
  if [[ ! -e /usr/include/boost/version.hpp ]]; then
    boost=(libboost-dev)
    # Debian 12's default Boost is older than the one that the project is tested with.
    if grep -qs VERSION_CODENAME=bookworm /etc/os-release; then boost=(libboost1.81-dev); fi
  fi
  install_packages g++ cmake ninja-build git curl iproute2 openssl "${boost[@]}" librange-v3-dev nlohmann-json3-dev catch2 \
    libcurl4-openssl-dev libssl-dev libyaml-cpp-dev libsimdjson-dev libcli11-dev libbenchmark-dev
}

# install_from_conda PREFIX PACKAGE...: fails if there is no conda client.
install_from_conda() {
  local prefix=$1 client
  shift
  [[ ! -e $prefix/.complete ]] || return 0
  for client in micromamba mamba conda; do
    command -v "$client" >/dev/null || continue
    echo "Installing $* into $prefix"
    rm -rf "$prefix"
    "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >/dev/null || return
    touch "$prefix/.complete"
    return
  done
  return 1
}

# Makes the servers findable through KUBEBUILDER_ASSETS or PATH, or fails.
find_kubernetes() {
  local name
  for name in etcd kube-apiserver kube-scheduler kube-controller-manager kubectl; do
    if ! PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PATH command -v "$name" >/dev/null; then
      install_from_conda "$tools/kubernetes" etcd kubernetes-server kubernetes-client || return
      PATH=$tools/kubernetes/bin:$PATH
      return
    fi
  done
}

# unpack_program PROGRAM NAME PACKAGE...: copies PROGRAM from the first of the distribution's packages that exists to
# the tools, as NAME. Installing the package would also start a server.
unpack_program() (
  program=$1 name=$2
  shift 2
  cd "$(mktemp -d)" || exit
  trap 'rm -rf "$PWD"' EXIT
  download() {
    for package in "$@"; do apt-get download -qq "$package" 2>/dev/null && return; done
    return 1
  }
  download "$@" || { as_root apt-get update -qq && download "$@"; } || exit
  dpkg-deb --extract ./*.deb . && cp "usr/bin/$program" "$tools/bin/$name"
)

# Links PostgreSQL and Redis from conda-forge, which starts no service. PostgreSQL refuses to run as root, so root's copy
# goes where other users can read it.
install_databases() {
  local name prefix=$tools/databases
  ((EUID != 0)) || prefix=/var/cache/tenure/databases
  install_from_conda "$prefix" postgresql redis-server || return
  for name in postgres redis-server; do ln -sf "$prefix/bin/$name" "$tools/bin/$name"; done
}

# Makes conan, promtool, PostgreSQL, Redis and the distribution's etcd findable, or fails.
# Their tests are skipped without them.
find_test_tools() {
  local status=0
  mkdir -p "$tools/bin"
  PATH=$PATH:$tools/bin
  command -v promtool >/dev/null || unpack_program promtool promtool promtool prometheus || status=1
  command -v debian-etcd >/dev/null || unpack_program etcd debian-etcd etcd-server || status=1
  if ! command -v conan >/dev/null; then
    install_from_conda "$tools/conan" conan && ln -sf "$tools/conan/bin/conan" "$tools/bin/conan" || status=1
  fi
  { command -v postgres && command -v redis-server; } >/dev/null || install_databases || status=1
  return "$status"
}

# configure DIR [CMAKE_ARGUMENT...]
configure() {
  local folder=$1 generator=()
  shift
  if [[ ! -e $folder/CMakeCache.txt ]] && command -v ninja >/dev/null; then generator=(-G Ninja); fi
  cmake -S "$root" -B "$folder" "${generator[@]}" --log-level=WARNING "$@"
}

# build DIR [TARGET...]
build() {
  local folder=$1
  shift
  cmake --build "$folder" --parallel "$(nproc)" --target "${@:-all}"
}

# run_tests DIR [CTEST_ARGUMENT...]. Most tests wait for timers, so more of them run than there are cores.
run_tests() {
  local folder=$1
  shift
  ctest --test-dir "$folder" --parallel "$(($(nproc) + 1))" --output-on-failure --no-tests=error "$@"
}
