add_executable(dpsinter
  arguments.cpp common.cpp main.cpp
  bench.cpp compress.cpp convert_backend.cpp convert_from.cpp eval_desc.cpp info.cpp ipi.cpp
  model_devi.cpp neighbor_stat.cpp show.cpp test.cpp transfer.cpp)
target_include_directories(dpsinter PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(dpsinter PRIVATE
  dpsinter_compress dpsinter_ipi CLI11::CLI11 nlohmann_json::nlohmann_json)
# Nothing here is hot, and it builds in half the time like this.
target_compile_options(dpsinter PRIVATE $<$<CONFIG:Release>:-O1>)
set_source_files_properties(info.cpp main.cpp PROPERTIES COMPILE_DEFINITIONS
  "DPSINTER_VERSION=\"${PROJECT_VERSION}\";DPSINTER_BUILD=\"${CMAKE_BUILD_TYPE}, ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}\"")
