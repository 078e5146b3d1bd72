# Everything that `pip install .`, `make demo`, `make test` and `make peer` need, for people without root.
name: dpsinter
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - ccache
  - cmake>=3.25
  - make
  - ninja
  - cli11
  - eigen
  - fmt
  - gmock
  - gtest
  - hdf5
  - libboost-devel
  - libhwy
  - libprotobuf
  - libzip
  - lmdb
  - msgpack-cxx
  - nlohmann_json
  - openssl
  - pkg-config
  - python=3.11
  - rapidcheck
  - spdlog>=1.15  # Older builds bundle an fmt of their own.
  - yaml-cpp
  - zlib
