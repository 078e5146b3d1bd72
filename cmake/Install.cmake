# What `cmake --install` gives. A wheel gets the same files, with its libraries inside the package.
include(CMakePackageConfigHelpers)

if(SKBUILD)
  install(TARGETS dpsinter DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(TARGETS dpsinter_c dpsinter_shared_core LIBRARY NAMELINK_SKIP)
  return()
endif()

install(TARGETS dpsinter dpsinter_shared_core)
install(TARGETS dpsinter_c EXPORT dpsinter)
install(DIRECTORY include/ TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/dpsinter)
install(EXPORT dpsinter FILE dpsinterConfig.cmake NAMESPACE dpsinter:: DESTINATION ${package_folder})
write_basic_package_version_file(dpsinterConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/dpsinterConfigVersion.cmake DESTINATION ${package_folder})

# Its paths are relative, because the prefix can be chosen after configuring.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(CONFIGURE OUTPUT dpsinter.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@include_from_lib@

Name: dpsinter
Description: Energies, forces and virials of Deep Potential models
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} -ldpsinter
]])
install(FILES ${PROJECT_BINARY_DIR}/dpsinter.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
