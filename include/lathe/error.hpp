// The exceptions that Lathe throws.
#pragma once

#include <lathe/export.hpp>

#include <stdexcept>

namespace lathe {

class LATHE_API Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A kernel's body broke a rule of the language while it was traced.
class LATHE_API TraceError : public Error {
public:
    using Error::Error;
};

/// A kernel cannot be turned into code for a target.
class LATHE_API CompileError : public Error {
public:
    using Error::Error;
};

/// A launch's shape or arguments do not suit the kernel or the device. Nothing was run.
class LATHE_API LaunchError : public Error {
public:
    using Error::Error;
};

/// A check failed in a running kernel. Whoever waits for it, or reads what it affected, gets this once.
class LATHE_API KernelError : public Error {
public:
    using Error::Error;
};

/// A device is missing, out of memory, or its driver refused a call.
class LATHE_API DeviceError : public Error {
public:
    using Error::Error;
};

} // namespace lathe
