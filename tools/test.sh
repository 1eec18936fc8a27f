# shellcheck shell=bash
# `./dev test`. Expects the environment, and the checkout as the working folder.

# One shard for each core.
run_unit_tests() {
  seq 0 $(($(nproc) - 1)) |
    GTEST_TOTAL_SHARDS=$(nproc) xargs -P 0 -I {} env GTEST_SHARD_INDEX={} "$JOSTLE_BUILD/bin/jostle-tests" --gtest_brief=1
}

# run_tests [PRESET] [all | unit | FILE[::TEST] | WORD] [OPTION OF PYTEST]...
run_tests() {
  local preset=release
  [[ ${1:-} == release || ${1:-} == sanitize ]] && preset=$1 && shift
  local which=${1:-quick} cores
  shift || true
  cores=$(nproc)
  export JOSTLE_BUILD=$root/build/$preset
  export LSAN_OPTIONS=suppressions=$root/tests/parsers/leaks.txt:print_suppressions=0
  # An idle thread of PyTorch would spin, on a core that another test needs.
  export OMP_WAIT_POLICY=passive
  # One worker more than there are cores, since many tests wait for a time limit.
  local parallel=(pytest -q -n "$((cores < 8 ? cores + 1 : 8))" --dist loadfile)

  if [[ $which == unit ]]; then
    build "$preset" jostle-tests
    run_unit_tests
    return
  fi
  build "$preset" all
  # An ordinary Python cannot load a sanitized module, so it takes this one and the programs beside it.
  [[ $preset == release ]] || build release all
  case $which in
    quick)
      run_unit_tests
      PIP_NO_INDEX=1 HF_HUB_OFFLINE=1 "${parallel[@]}" -m "not slow"
      ;;
    all)
      run_unit_tests
      "${parallel[@]}" "$@"
      ;;
    *.py | *.py::*) pytest "$which" "$@" ;;
    *)
      local matching=("$JOSTLE_BUILD/bin/jostle-tests" --gtest_filter="*$which*")
      if "${matching[@]}" --gtest_list_tests | grep '^  ' >/dev/null; then
        "${matching[@]}" "$@"
      else
        pytest -k "$which" "$@"
      fi
      ;;
  esac
}
