# Debian packages, one for each component that was built but the apps.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The keel project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "GPU compute with no vendor stack")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CMAKE_SKIP_INSTALL_ALL_DEPENDENCY ON) # Or CPack would first build every test, on one core.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libvulkan1) # It is opened at run time, for most cards.

macro(add_package component name description)
  list(APPEND CPACK_COMPONENTS_ALL ${component})
  install(FILES LICENSE DESTINATION share/doc/${name} RENAME copyright COMPONENT ${component}
          EXCLUDE_FROM_ALL)
  string(TOUPPER ${component} upper)
  set(CPACK_DEBIAN_${upper}_PACKAGE_NAME ${name})
  set(CPACK_DEBIAN_${upper}_DESCRIPTION ${description})
endmacro()

add_package(library libkeel "The C library and its header.")
add_package(command keel "The command, which compiles, runs, checks and times kernels.")
if(TARGET vulkan_keel)
  add_package(vulkan keel-vulkan "keel as a Vulkan driver.")
endif()
if(TARGET keeld)
  add_package(broker keel-broker "keeld and keelctl, which share a machine's accelerators.")
  set(deploy ${PROJECT_SOURCE_DIR}/src/broker/deploy)
  set(CPACK_DEBIAN_BROKER_PACKAGE_CONTROL_EXTRA ${deploy}/postinst ${deploy}/prerm ${deploy}/postrm)
  set(CPACK_DEBIAN_BROKER_PACKAGE_DEPENDS systemd)
endif()
include(CPack)
