#include "log.h"

#include <cstdio>
#include <cstring>
#include <type_traits>

#include "tensorflow/lite/micro/debug_log.h"

namespace kh::tflm {
namespace {

std::jmp_buf *arena_full;
const char *refusal;

/* A failed check is logged as its source text. Only checks of types and ranks state a limit. */
constexpr struct {
    const char *words, *reason;
} REFUSALS[] = {
    {"support", "TFLite Micro reports that it does not support the case"},
    {"type == ", "TFLite Micro refuses these types"},
    {"type != ", "TFLite Micro refuses these types"},
    {"NumDimensions(", "TFLite Micro refuses this rank"},
    {"_rank <= ", "TFLite Micro refuses this rank"},
    {"Input dimensions != ", "TFLite Micro refuses this rank or these axes"},
};

[[noreturn]] void halt(const void *caller)
{
    kh_abort_at(caller, "TFLite Micro halted on a failed assertion");
}

/* The log is short, and many lines begin with the whole path of a source file. */
const char *without_folders(const char *line)
{
    const char *start = line;
    for (const char *at = line; *at && *at != ' '; at++)
        if (*at == '/')
            start = at + 1;
    return start;
}

void hear(const void *caller, const char *line)
{
    if (std::strstr(line, "HALTED")) /* it would spin for ever next */
        halt(caller);
    if (std::strstr(line, "Requested: ") && std::strstr(line, "missing: "))
        std::longjmp(*arena_full, 1);
    for (auto [words, reason] : REFUSALS)
        if (!refusal && std::strstr(line, words))
            refusal = reason;
    if (std::strcmp(line, "\r\n"))
        kh_print("%s", without_folders(line));
}

void hear(const void *caller, const char *format, va_list arguments)
{
    char line[256];
    vsniprintf(line, sizeof line, format, arguments);
    hear(caller, line);
}

} // namespace

void start_listening(std::jmp_buf &target)
{
    arena_full = &target;
    refusal = nullptr;
}

kh_status explain(kh_status error)
{
    return refusal ? kh_decline(refusal) : error;
}

/* The function that each port of the library supplies. Until 2023 it took finished text. */
void debug_log(const char *format, va_list arguments) __asm__("DebugLog");
void debug_log(const char *format, va_list arguments)
{
    if constexpr (std::is_invocable_v<decltype(DebugLog), const char *>)
        hear(__builtin_return_address(0), format);
    else
        hear(__builtin_return_address(0), format, arguments);
}

/* The linker sends MicroPrintf's callers here, so that an inlined assertion can be placed. */
void micro_printf(const char *format, ...) __asm__("__wrap__Z11MicroPrintfPKcz");
void micro_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    hear(__builtin_return_address(0), format, arguments);
    va_end(arguments);
}

} // namespace kh::tflm

/* Where the library's endless loop was not inlined, these replace it, under its new and old name. */
void AbortImpl() { kh::tflm::halt(__builtin_return_address(0)); }
void InfiniteLoop() __attribute__((alias("_Z9AbortImplv")));

extern "C" int DebugVsnprintf(char *buffer, size_t size, const char *format, va_list arguments)
{
    return vsniprintf(buffer, size, format, arguments);
}
