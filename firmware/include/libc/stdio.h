/* These print as kh_print() does: a line for each call. */
#ifndef KH_STDIO_H
#define KH_STDIO_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

int printf(const char *format, ...) __attribute__((format(printf, 1, 2)));
int puts(const char *text);

#ifdef __cplusplus
}
#endif
#endif
