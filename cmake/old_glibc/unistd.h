/* Adds gettid to a glibc older than 2.30. */
#pragma once
#include_next <unistd.h>
#include <sys/syscall.h>

static inline pid_t gettid(void) { return (pid_t)syscall(SYS_gettid); }
