# What to tell someone whose system lacks a dependency. The vcpkg port reads this too.
string(CONCAT LATHE_WHAT_TO_INSTALL
    "Lathe needs LLVM 22 with its static libraries. On Debian:\n"
    "  apt install llvm-22-dev libclc-22 libzstd-dev zlib1g-dev\n"
    "For an LLVM 22 installed elsewhere, set the environment variable LLVM_DIR to the folder that holds "
    "LLVMConfig.cmake. docs/installing.md has two routes for a system without one: conda-forge's toolchain, and "
    "the archive.")
