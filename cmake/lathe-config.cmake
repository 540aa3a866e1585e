# What find_package(lathe) reads. Every dependency is private, so none has to be found.
include("${CMAKE_CURRENT_LIST_DIR}/lathe-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/check/lathe-check.cmake")
