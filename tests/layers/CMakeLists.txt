# Each folder of the library includes only those below it.
lathe_add_test(NAME layers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-layers ${PROJECT_SOURCE_DIR})
lathe_add_test(NAME layers.planted COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/plant-faults ${PROJECT_SOURCE_DIR})
