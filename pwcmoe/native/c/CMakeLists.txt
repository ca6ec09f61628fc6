cmake_minimum_required(VERSION 3.16)
project(pwcmoe C)

file(GLOB sources CONFIGURE_DEPENDS src/*.c)
add_library(pwcmoe STATIC ${sources})
target_include_directories(pwcmoe PUBLIC src)
set_target_properties(pwcmoe PROPERTIES C_STANDARD 99)

# The check of signed updates is built only for what links it.
file(GLOB_RECURSE update_sources CONFIGURE_DEPENDS update/*.c)
add_library(pwcmoe_update STATIC EXCLUDE_FROM_ALL ${update_sources})
target_include_directories(pwcmoe_update PUBLIC update PRIVATE update/monocypher)
target_link_libraries(pwcmoe_update PUBLIC pwcmoe)
set_target_properties(pwcmoe_update PROPERTIES C_STANDARD 99)

# Under an app's add_subdirectory, the library is all that is built.
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
  add_executable(classify classify.c)
  target_link_libraries(classify PRIVATE pwcmoe)
  configure_file(model.bin model.bin COPYONLY)
endif()
