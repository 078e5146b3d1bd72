dpsinter_test(cli
  SOURCES commands_test.cpp families_test.cpp guard_test.cpp outputs_test.cpp search_test.cpp
  LIBRARIES dpsinter_formats dpsinter_systems nlohmann_json::nlohmann_json)
target_compile_definitions(test_cli PRIVATE DPSINTER_PROGRAM="$<TARGET_FILE:dpsinter>")
add_dependencies(test_cli dpsinter)
