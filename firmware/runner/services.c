/* How a kernel declines a case, prints and aborts. */
#include "runner.h"

char log_text[WIRE_LOG_BYTES];
const char *decline_reason;

kh_status kh_decline(const char *reason)
{
    decline_reason = reason ? reason : "";
    return STATUS_DECLINED;
}

static void put(char character)
{
    if (report.log < WIRE_LOG_BYTES)
        log_text[report.log++] = character;
}

static void put_text(const char *text)
{
    while (*text)
        put(*text++);
}

static void put_number(uint32_t value, uint32_t base)
{
    if (value >= base)
        put_number(value / base, base);
    put("0123456789abcdef"[value % base]);
}

void kh_vprint(const char *format, va_list arguments)
{
    for (; *format; format++) {
        if (*format != '%') {
            put(*format);
            continue;
        }
        const char *conversion = format;
        do /* past widths, and the l and z that mean 32 bits here */
            format++;
        while ((*format >= '0' && *format <= '9') || *format == 'z' ||
               (*format == 'l' && format[-1] != 'l'));
        if (*format == 'd' || *format == 'i') {
            int32_t value = va_arg(arguments, int32_t);
            put_text(value < 0 ? "-" : "");
            put_number(value < 0 ? -(uint32_t)value : (uint32_t)value, 10);
        } else if (*format == 'u' || *format == 'x' || *format == 'p') {
            put_number(va_arg(arguments, uint32_t), *format == 'u' ? 10 : 16);
        } else if (*format == 's') {
            put_text(va_arg(arguments, const char *));
        } else if (*format == 'c' || *format == '%') {
            put(*format == 'c' ? (char)va_arg(arguments, int) : '%');
        } else { /* its argument's size is unknown, and so is the place of those after it */
            put_text(conversion);
            break;
        }
    }
    if (report.log && log_text[report.log - 1] != '\n')
        put('\n');
}

void kh_print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    kh_vprint(format, arguments);
    va_end(arguments);
}

void kh_abort_at(const void *return_address, const char *message)
{
    kh_print("%s", message);
    report.pc = (uintptr_t)return_address - 2;
    abandon_kernel(FINDING_ABORT);
}

void kh_abort(const char *message)
{
    kh_abort_at(__builtin_return_address(0), message);
}
