# The rules of tracing, and the host's side of the language.
lathe_test_program(lathe-language-tests trace_errors.cpp host_values.cpp meanings.cpp)
lathe_add_test(NAME language COMMAND lathe-language-tests ENVIRONMENT LATHE_DEVICE=cpu)
