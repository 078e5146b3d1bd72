find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# Its code is in the shared core, and only the headers come from the layers.
nanobind_add_module(_native NB_SUPPRESS_WARNINGS compression.cpp files.cpp native.cpp)
target_compile_options(nanobind-static PRIVATE -w)
target_include_directories(_native PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(_native PRIVATE DPSINTER_VERSION="${PROJECT_VERSION}")
target_link_libraries(_native PRIVATE dpsinter_shared_core fmt::fmt)
set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
if(SKBUILD)
  install(TARGETS _native DESTINATION dpsinter)
endif()
