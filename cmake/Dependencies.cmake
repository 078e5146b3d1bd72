# scripts/setup.sh (Debian) and environment.yml (conda-forge) install these.
find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)

# Debian's package files for these two are incomplete, and name other targets than conda's.
find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(yaml_cpp REQUIRED IMPORTED_TARGET yaml-cpp)

# conda's LMDB has no package file, and MessagePack's has another name in each release.
find_library(LMDB_LIBRARY lmdb REQUIRED)
find_path(LMDB_INCLUDE_DIR lmdb.h REQUIRED)
add_library(lmdb UNKNOWN IMPORTED)
set_target_properties(lmdb PROPERTIES IMPORTED_LOCATION ${LMDB_LIBRARY}
                                      INTERFACE_INCLUDE_DIRECTORIES ${LMDB_INCLUDE_DIR})
find_path(MSGPACK_INCLUDE_DIR msgpack.hpp REQUIRED)
add_library(msgpack_headers INTERFACE IMPORTED)
set_target_properties(msgpack_headers PROPERTIES INTERFACE_COMPILE_DEFINITIONS MSGPACK_NO_BOOST
                                                 INTERFACE_INCLUDE_DIRECTORIES ${MSGPACK_INCLUDE_DIR})

# Protocol Buffers 22 and later need their own package file, which Debian 12's does not have.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()

# Threads are ours to hand out, and results must not depend on how Eigen would split a product.
set_property(TARGET Eigen3::Eigen APPEND PROPERTY INTERFACE_COMPILE_DEFINITIONS
             EIGEN_DONT_PARALLELIZE)
