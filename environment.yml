name: jostle
channels: [conda-forge, nodefaults]
dependencies:
  # The interpreter, and the target that is tested by default.
  - python=3.11
  - pytorch=2.13.0=cpu_mkl*
  - libtorch=2.13.0=cpu_mkl*
  - onnx=1.22.0
  - libonnx=1.22.0
  - onnxruntime=1.26.0=py311h73c1149_0_cpu
  - onnxruntime-cpp=1.24.2=*cpu  # only for the C API headers
  # Libraries.
  - cli11=2.7
  - cpr=1.14
  - fmt=12.1
  - inja=3.5
  - libcapstone=5
  - libjpeg-turbo=3
  - libpng=1.6
  - libseccomp=2.6
  - libutf8proc=2.11
  - libzip=1.11
  - zlib=1.3
  - nlohmann_json=3.12
  - libsqlite=3.54
  - libz3=5.1
  - mimalloc=3.2
  - sqlitecpp=3.3
  - tomlplusplus=3.3
  - llvm-tools=22  # reads the profiles of a target built with source coverage
  # Model testing.
  - tokenizers=0.23
  - torchvision=0.28=cpu*  # PyPI's does not load with this PyTorch
  # Library fuzzing.
  - bubblewrap=0.11  # the sandbox, on kernels without Landlock
  - coverage=7
  - llama.cpp=9222=cpu*
  # Clusters.
  - distributed=2026.8
  # Build and packages.
  - gxx_linux-64=15
  - clangxx=22
  - compiler-rt=22
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - mold=2.40
  - nanobind=2.12
  - pip
  - rattler-build=0.63
  - scikit-build-core=1.1
  # Tests and lint.
  - actionlint=1.7
  - captum=0.7  # checks the layer conductance
  - clang-tools=22
  - gguf=0.17  # writes the tiny model that llama-server is tested with
  - gtest=1.17
  - jsonschema=4
  - rapidcheck=2023.4.13
  - pytest=9.1
  - pytest-xdist=3.8
  - pillow=12  # with scipy, writes the files that the readers are tested on
  - scipy=1
  - ruff=0.16
  - mypy=2.3
