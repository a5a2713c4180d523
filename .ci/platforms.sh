# The steps of .ci/run that check the kernels on other CPUs and with another compiler.

hash_platform_inputs() { # the kernels and their build, without the version or the Python packages
  {
    grep -v -e '^  version:' -e '^foreach package' meson.build
    git ls-files -z --cached --others --exclude-standard -- meson.options '.ci/aarch64*' \
      .ci/platforms.sh src/fastda/_kernels ':!*.pyi' ':!*.so' ':!*/threads.py' |
      LC_ALL=C sort -z | xargs -0 sha256sum
  } | sha256sum | cut -d ' ' -f 1
}

step_platforms() { # the only writer of .ci/platforms.sha256
  local input_hash
  input_hash=$(hash_platform_inputs)
  if [ "$input_hash" = "$(cat .ci/platforms.sha256 2>/dev/null)" ]; then
    echo "Skipped arm, clang and emulated: the kernels match .ci/platforms.sha256."
    return
  fi
  make .venv/.extras
  run_lanes "arm" "clang emulated"
  echo "$input_hash" >.ci/platforms.sha256
  echo "Rewrote .ci/platforms.sha256; commit it."
}

step_emulated() { # a CPU without AVX
  need qemu-x86_64 qemu-user
  make .venv/.extras
  emulated() { env -u OPENBLAS_CORETYPE qemu-x86_64 -cpu Nehalem "$bin/python" "$@"; }
  emulated -c 'from fastda import _kernels; assert _kernels.cpu.supported() == ("baseline",)'
  emulated -m pytest -q --timeout="$emulated_timeout" "${array_tests[@]}"
}

step_clang() {
  need clang clang
  make .venv/.extras
  CC=clang install_variant "$bin" "$work/clang"
  local module
  for module in "$work"/clang/fastda/_kernels/*.so; do
    [[ $(readelf --string-dump=.comment "$module") == *"clang version"* ]] ||
      { echo "Clang did not build $module"; exit 1; }
  done
  PYTHONPATH=$work/clang "$bin/python" -m pytest -q "${kernel_tests[@]}"
}

step_arm() { # cross-compiled, and run on an emulated aarch64 CPU
  need qemu-aarch64 qemu-user
  need aarch64-linux-gnu-gcc gcc-aarch64-linux-gnu libc6-dev-arm64-cross
  make .venv/.tools
  local arm=$work/arm version
  version=$("$bin/python" -c 'import sysconfig; print(sysconfig.get_python_version())')
  export AARCH64_PREFIX=$arm/python
  create_conda_environment "$AARCH64_PREFIX" --platform linux-aarch64 "python=$version" libstdcxx
  # Far quicker here than under emulation.
  "$bin/python" -m compileall -q -x /test/ "$AARCH64_PREFIX/lib/python$version"

  _PYTHON_HOST_PLATFORM=linux-aarch64 PATH=$bin:$PATH \
    pip wheel -q --no-build-isolation --no-deps --wheel-dir "$arm" . \
    -Cbuild-dir="$arm/build" -Csetup-args=--cross-file="$root/.ci/aarch64.ini"
  # Under any other name, Hypothesis would take the directory for our code and parse all of it.
  local site=$arm/site-packages
  "$bin/pip" install -q --target "$site" --only-binary :all: \
    --platform={linux,manylinux2014,manylinux_2_{17..36}}_aarch64 "$(echo "$arm"/*.whl)[test]"

  export PYTHONPATH=$site
  .ci/aarch64-python -c 'import platform; assert platform.machine() == "aarch64"'
  .ci/aarch64-python -m pytest -q --timeout="$emulated_timeout" "${kernel_tests[@]}" \
    -k "not ($too_slow_to_emulate)"
}
