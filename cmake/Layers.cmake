# dpsinter_layer(NAME SOURCES file... [USES layer...] [LIBRARIES target...])
#
# Declares src/NAME as the static library dpsinter_NAME. Its headers are reached through a folder
# that holds only a link to src/NAME, so an include of a layer that is not in USES does not compile.
function(dpsinter_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;LIBRARIES")
  set(view ${PROJECT_BINARY_DIR}/layers/${name}/src)
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${name} SYMBOLIC)
  list(TRANSFORM arg_USES PREPEND dpsinter_)
  foreach(used IN LISTS arg_USES)
    if(NOT TARGET ${used})
      message(FATAL_ERROR "src/${name} cannot use ${used}, which is not listed above it")
    endif()
  endforeach()

  add_library(dpsinter_${name} STATIC ${arg_SOURCES})
  target_include_directories(dpsinter_${name} PUBLIC ${view})
  target_link_libraries(dpsinter_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LIBRARIES})
endfunction()

# A shared library exports what the linker script `map` lists, and always calls its own copy of that.
function(dpsinter_exports target map)
  set(map ${CMAKE_CURRENT_SOURCE_DIR}/${map})
  target_link_options(${target} PRIVATE LINKER:--version-script=${map} LINKER:-Bsymbolic)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${map})
endfunction()

# dpsinter_schema(TARGET stem...): a library of the code that protoc makes from each stem.proto.
function(dpsinter_schema target)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${generated})
  add_library(${target} STATIC)
  foreach(stem IN LISTS ARGN)
    add_custom_command(
      OUTPUT ${generated}/${stem}.pb.cc ${generated}/${stem}.pb.h
      COMMAND protobuf::protoc --cpp_out=${generated} -I${CMAKE_CURRENT_SOURCE_DIR} ${stem}.proto
      DEPENDS ${stem}.proto)
    target_sources(${target} PRIVATE ${generated}/${stem}.pb.cc)
  endforeach()
  target_include_directories(${target} SYSTEM PUBLIC ${generated})
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf)
  target_compile_options(${target} PRIVATE -w)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
endfunction()
