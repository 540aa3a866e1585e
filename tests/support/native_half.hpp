// The compiler's own 16-bit float, which judges Lathe's.
#pragma once

#ifdef __aarch64__
using NativeHalf = __fp16;
#else
using NativeHalf = _Float16;
#endif
