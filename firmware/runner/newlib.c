/* What newlib and libstdc++ expect of a system. Each way of giving up is reported. */
#include "kernel_harness.h"

/* The kernels may bring their own. */
#define WEAK __attribute__((weak))

WEAK void abort(void)
{
    kh_abort_at(__builtin_return_address(0), "abort() was called");
}

WEAK void __assert_func(const char *file, int line, const char *function, const char *condition)
{
    (void)file, (void)line, (void)function; /* the report has the place */
    kh_print("assert(%s)", condition);
    kh_abort_at(__builtin_return_address(0), "That assertion failed");
}

WEAK void __cxa_pure_virtual(void)
{
    kh_abort_at(__builtin_return_address(0), "A pure virtual function was called");
}

WEAK void *_sbrk(ptrdiff_t bytes)
{
    (void)bytes;
    kh_abort("malloc() was called, and the runner has no heap");
}

/* The runner never exits, so static objects are never destroyed. */
WEAK void *__dso_handle;

WEAK int __aeabi_atexit(void *object, void (*destroy)(void *), void *handle)
{
    (void)object, (void)destroy, (void)handle;
    return 0;
}

/* clang's name for it. */
WEAK int __cxa_atexit(void (*destroy)(void *), void *object, void *handle)
{
    return __aeabi_atexit(object, destroy, handle);
}

/* Compilers turn a printf() with no conversions into puts(). */
WEAK int printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    kh_vprint(format, arguments);
    va_end(arguments);
    return 0;
}

WEAK int puts(const char *text)
{
    kh_print("%s", text);
    return 0;
}
