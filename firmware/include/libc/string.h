/* zig brings no C library for bare metal. This folder declares what the image has of one. */
#ifndef KH_STRING_H
#define KH_STRING_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

void *memcpy(void *to, const void *from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int value, size_t size);
int memcmp(const void *first, const void *second, size_t size);
size_t strlen(const char *text);

#ifdef __cplusplus
}
#endif
#endif
