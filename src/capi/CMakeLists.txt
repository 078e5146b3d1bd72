dpsinter_layer(capi
  SOURCES api.cpp
  USES core model systems formats engine tune)
target_include_directories(dpsinter_capi PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(dpsinter_capi PRIVATE DPSINTER_VERSION="${PROJECT_VERSION}")

# The one copy of the layers in a host process. It is private: only the loader below and the Python
# module use it, and its name ties it to one version. Idle OpenMP threads outlive their callers, so
# it is never unloaded.
add_library(dpsinter_shared_core SHARED)
foreach(layer IN LISTS DPSINTER_LIBRARY_LAYERS)
  target_sources(dpsinter_shared_core PRIVATE $<TARGET_OBJECTS:dpsinter_${layer}>)
  target_link_libraries(dpsinter_shared_core PRIVATE dpsinter_${layer})
endforeach()
target_link_libraries(dpsinter_shared_core PRIVATE dpsinter_train_cpu)
set_target_properties(dpsinter_shared_core PROPERTIES OUTPUT_NAME dpsinter-core-${PROJECT_VERSION})
dpsinter_exports(dpsinter_shared_core core.map)
target_link_options(dpsinter_shared_core PRIVATE LINKER:-z,nodelete)

if(TARGET dpsinter_cuda)
  add_dependencies(dpsinter_shared_core dpsinter_cuda)
endif()

add_library(dpsinter_c SHARED loader.cpp)
add_library(dpsinter::dpsinter ALIAS dpsinter_c)
add_dependencies(dpsinter_c dpsinter_shared_core)
set_target_properties(dpsinter_c PROPERTIES OUTPUT_NAME dpsinter EXPORT_NAME dpsinter SOVERSION 1)
target_include_directories(dpsinter_c PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(dpsinter_c PRIVATE DPSINTER_VERSION="${PROJECT_VERSION}"
  DPSINTER_CORE_FILE="$<TARGET_FILE_NAME:dpsinter_shared_core>")
target_link_libraries(dpsinter_c PRIVATE ${CMAKE_DL_LIBS})
dpsinter_exports(dpsinter_c c_api.map)
