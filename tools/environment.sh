# shellcheck shell=bash
# Shared by the launchers: finds or creates the environment, and builds inside it.
# Expects `root` to be the checkout. Writes only to standard error.

say() { echo "jostle: $*" >&2; }
fail() { say "$*"; exit 3; }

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
environment=$cache/env-$(sha256sum <"$root/environment.yml" | cut -c1-12)

require_writable_cache() {
  mkdir -p "$cache" 2>/dev/null && [[ -w $cache ]] || fail "cannot write to $cache; set JOSTLE_CACHE to a writable folder"
}

create_with_rattler() {
  local bootstrap=$cache/bootstrap
  command -v python3 >/dev/null || fail "set-up needs micromamba, mamba, conda or python3 on the path"
  # Debian's Python has pip without venv; other builds have venv without pip.
  if python3 -m venv --clear "$bootstrap" >/dev/null 2>&1; then
    "$bootstrap/bin/python" -m pip install --quiet --target "$bootstrap/packages" 'py-rattler>=0.20,<0.31'
  else
    python3 -m pip install --quiet --upgrade --target "$bootstrap/packages" 'py-rattler>=0.20,<0.31'
  fi || fail "could not install py-rattler; install Python's venv or pip module, or micromamba"
  PYTHONPATH=$bootstrap/packages python3 "$root/tools/create_environment.py" \
    "$root/environment.yml" "$environment" "$cache/packages"
}

create_environment() {
  # Each of these tools keeps its downloads in the home folder.
  [[ -w ${HOME:-} ]] || export HOME=$cache
  if command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$environment" --file "$root/environment.yml"
  elif command -v mamba >/dev/null; then
    mamba env create --yes --quiet --prefix "$environment" --file "$root/environment.yml"
  elif command -v conda >/dev/null; then
    conda env create --quiet --prefix "$environment" --file "$root/environment.yml"
  else
    create_with_rattler
  fi
}

enter_environment() {
  if [[ ! -e $environment/.complete ]]; then
    [[ $(uname -sm) == "Linux x86_64" ]] || fail "only Linux on x86-64 is supported"
    require_writable_cache
    (
      flock 9
      [[ -e $environment/.complete ]] && exit
      say "creating the environment in $environment (once; about 4 GB)"
      rm -rf "$environment"
      create_environment >&2 || fail "could not create the environment"
      touch "$environment/.complete"
    ) 9>"$cache/environment.lock" || exit 3
  fi
  export PATH=$environment/bin:$PATH JOSTLE_ENVIRONMENT=$environment JOSTLE_CACHE=$cache
  export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
  # A precompiled header names the environment's files, so it must not be served to another environment.
  export CCACHE_NAMESPACE=${environment##*/}
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
}

# Names the checkout and environment that a build folder belongs to. CMake can survive a change of neither.
build_key() { echo "$root $environment"; }

# build PRESET TARGET
build() {
  local folder=$root/build/$1
  require_writable_cache
  mkdir -p "$root/build"
  (
    flock 9
    cd "$root" || exit
    if [[ $(cat "$folder/.key" 2>/dev/null) != "$(build_key)" ]]; then
      rm -rf "$folder"
      cmake --preset "$1" --log-level=WARNING || exit
      build_key >"$folder/.key"
    fi
    touch "$folder/.started"
    cmake --build "$folder" --target "$2" --parallel "$(nproc)" || exit
    mv "$folder/.started" "$folder/.built"
  ) 9>"$root/build/.lock" >&2 || fail "the build failed"
}

is_built() {
  local folder=$root/build/$1
  [[ -x $folder/bin/jostle && -e $folder/.built && $(<"$folder/.key") == "$(build_key)" ]] &&
    [[ -z $(cd "$root" && find src workers python cmake CMake* -name __pycache__ -prune -o -type f -newer "$folder/.built" -print -quit) ]]
}
