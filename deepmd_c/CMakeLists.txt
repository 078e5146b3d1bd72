# libdeepmd_c.so: DeePMD-kit's C interface, on top of dpsinter's. It has a folder of its own, which
# is on no search path, so that it takes the place of the real library only when asked to.
add_library(deepmd_c SHARED energy.cpp handle.cpp member.cpp tensor.cpp unsupported.cpp utilities.cpp)
target_link_libraries(deepmd_c PRIVATE dpsinter::dpsinter ${CMAKE_DL_LIBS})
set_target_properties(deepmd_c PROPERTIES INSTALL_RPATH "$ORIGIN/../.."
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/dpsinter/deepmd)
dpsinter_exports(deepmd_c exports.map)
install(TARGETS deepmd_c DESTINATION ${CMAKE_INSTALL_LIBDIR}/dpsinter/deepmd)
