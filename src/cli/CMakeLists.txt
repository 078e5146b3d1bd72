add_executable(dpsinter
  arguments.cpp checking.cpp common.cpp converting.cpp main.cpp stopping.cpp
  bench.cpp change_bias.cpp compress.cpp convert_backend.cpp convert_from.cpp eval_desc.cpp
  export.cpp freeze.cpp info.cpp ipi.cpp link_dp.cpp model_devi.cpp neighbor_stat.cpp ranks.cpp
  show.cpp test.cpp test_output.cpp train.cpp transfer.cpp verify.cpp distil.cpp build_plugin.cpp)
target_include_directories(dpsinter PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(dpsinter PRIVATE
  dpsinter_compress dpsinter_ipi dpsinter_plugin dpsinter_train CLI11::CLI11
  nlohmann_json::nlohmann_json)
# Nothing here is hot, and it builds in half the time like this.
target_compile_options(dpsinter PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_definitions(dpsinter PRIVATE DPSINTER_VERSION="${PROJECT_VERSION}"
  DPSINTER_BUILD="${CMAKE_BUILD_TYPE}, ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
