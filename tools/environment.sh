# shellcheck shell=bash
# Shared by the launchers: finds or creates the environment, and builds inside it.
# Expects `root` to be the checkout. Writes only to standard error.

say() { echo "jostle: $*" >&2; }
fail() { say "$*"; exit 3; }
hash_of() { sha256sum <"$root/$1" | cut -c1-12; }

# As `cache_folder` in src/base/cache.cpp.
if [[ -n ${JOSTLE_CACHE:-} ]]; then
  cache=$JOSTLE_CACHE
elif [[ ${XDG_CACHE_HOME:-} == /* ]]; then
  cache=$XDG_CACHE_HOME/jostle
elif [[ ${HOME:-} == /* ]]; then
  cache=$HOME/.cache/jostle
else
  fail "HOME is not set; set JOSTLE_CACHE to a writable folder"
fi

# A checkout keeps to the environment that it was built with, so another HOME or cache costs no download and no build.
environment=$(realpath -ms "$cache")/env-$(hash_of environment.yml)
if built_with=$(readlink "$root/build/environment") &&
  [[ ${built_with##*/} == "${environment##*/}" && -e $built_with/.complete ]]; then
  environment=$built_with
fi

install_with_rattler() {
  local bootstrap=$cache/bootstrap
  command -v python3 >/dev/null || fail "set-up needs micromamba, mamba, conda or python3 on the path"
  # Debian's Python has pip without venv; other builds have venv without pip.
  if python3 -m venv --clear "$bootstrap" >/dev/null 2>&1; then
    "$bootstrap/bin/python" -m pip install --quiet --target "$bootstrap/packages" 'py-rattler>=0.20,<0.31'
  else
    python3 -m pip install --quiet --upgrade --target "$bootstrap/packages" 'py-rattler>=0.20,<0.31'
  fi || fail "could not install py-rattler; install Python's venv or pip module, or micromamba"
  PYTHONPATH=$bootstrap/packages python3 "$root/tools/install_packages.py" "$environment" "$cache/packages" "$@"
}

# install_packages create|install FILE...
install_packages() {
  local action=$1 tool specs
  shift
  mapfile -t specs < <(cd "$root" && sed -n 's/^ *- \([^ ]*\).*/\1/p' "$@")
  # Each of these tools keeps its downloads in the home folder.
  [[ -w ${HOME:-} ]] || export HOME=$cache
  if tool=$(type -P micromamba || type -P mamba || type -P conda); then
    "$tool" "$action" --yes --quiet --prefix "$environment" --override-channels --channel conda-forge "${specs[@]}"
  else
    install_with_rattler "${specs[@]}"
  fi
}

# once MARKER COMMAND...: runs the command under a lock, unless the environment has the marker of its success.
once() {
  local marker=$environment/$1
  shift
  [[ -e $marker ]] && return
  (
    flock 9
    [[ -e $marker ]] || { "$@" && touch "$marker"; }
  ) 9>"$environment.lock" >&2 || fail "could not set up the environment in $environment"
}

create_environment() {
  [[ $(uname -sm) == "Linux x86_64" ]] || fail "only Linux on x86-64 is supported"
  say "creating the environment in $environment (once; about 4 GB)"
  rm -rf "$environment"
  install_packages create environment.yml
}

add_contributors_tools() {
  say "adding the contributors' tools to $environment (once; about 1 GB)"
  install_packages install environment.yml environment-dev.yml
}

# enter_environment [dev]
enter_environment() {
  mkdir -p "$cache" 2>/dev/null && [[ -w $cache ]] || fail "cannot write to $cache; set JOSTLE_CACHE to a writable folder"
  once .complete create_environment
  [[ -z ${1:-} ]] || once ".dev-$(hash_of environment-dev.yml)" add_contributors_tools
  export PATH=$environment/bin:$PATH JOSTLE_ENVIRONMENT=$environment JOSTLE_CACHE=$cache
  export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
  # A precompiled header names the environment's files, so it must not be served to another environment.
  export CCACHE_NAMESPACE=$environment
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
}

# Names the checkout and environment that a build folder belongs to. CMake can survive a change of neither.
build_key() { echo "$root $environment"; }

# build PRESET TARGET. Only `programs` can be built without the contributors' tools.
build() {
  local folder=$root/build/$1 quiet=()
  # On a terminal Ninja keeps to one line. In a log it would write one for each step.
  [[ -t 2 ]] || quiet=(--quiet)
  mkdir -p "$root/build"
  (
    flock 9
    cd "$root" || exit
    if [[ $(cat "$folder/.key" 2>/dev/null) != "$(build_key)" ]]; then
      say "building in $folder (once; a few minutes)"
      rm -rf "$folder"
      cmake --preset "$1" >/dev/null || exit
      build_key >"$folder/.key"
      ln -sfn "$environment" build/environment
    elif ! is_built "$1"; then
      say "building"
    fi
    if [[ $2 != programs ]] && ! grep -q '^JOSTLE_TESTS:BOOL=ON' "$folder/CMakeCache.txt"; then
      cmake "$folder" -DJOSTLE_TESTS=ON >/dev/null || exit
    fi
    touch "$folder/.started"
    (cd "$folder" && NINJA_STATUS="jostle: %f of %t: " ninja -j "$(nproc)" "${quiet[@]}" "$2") || exit
    mv "$folder/.started" "$folder/.built"
  ) 9>"$root/build/.lock" >&2 || fail "the build failed"
}

is_built() {
  local folder=$root/build/$1
  [[ -x $folder/bin/jostle && -e $folder/.built && $(<"$folder/.key") == "$(build_key)" ]] &&
    [[ -z $(cd "$root" && find src workers python cmake CMake* -name __pycache__ -prune -o -type f -newer "$folder/.built" -print -quit) ]]
}
