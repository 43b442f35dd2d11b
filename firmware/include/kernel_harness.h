/* What a kernel under test sees: its case, a few services, and how it registers.
 *
 *     static kh_status add(const kh_case *c) { ...; return KH_OK; }
 *     KH_KERNEL(add, KH_TYPE(INT8), add);
 */
#ifndef KERNEL_HARNESS_H
#define KERNEL_HARNESS_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Written for each image from the Python definitions: the element types (KH_INT8, ...), each
 * operator's attribute struct and its constants (KH_ACTIVATION_RELU, ...), and the profile. */
#include "kh_generated.h"

typedef struct {
    void *data; /* row-major; KH_INT4 has two to a byte, the earlier in the low half */
    int32_t type;
    int32_t count; /* of elements */
    int32_t rank;
    int32_t shape[KH_MAX_RANK];
    int32_t zero_point;
    float scale;         /* the first of `scales`, or 0 */
    int32_t scale_count; /* 0 if not quantized, 1, or one per channel */
    const float *scales;
} kh_tensor;

typedef struct {
    const kh_tensor *inputs;
    int32_t input_count;     /* an optional input that was left out is not counted */
    const kh_tensor *output; /* the kernel fills its data */
    const void *attributes;  /* the operator's kh_..._attributes */
    /* If the kernel set has `model`: the case as a model of one operator, aligned to 4 bytes. Its
     * first tensors are the inputs and its last is the output, and it has the data of none. */
    const void *model;
} kh_case;

/* KH_OK, the result of kh_decline(), or any other value to report an error. */
typedef int32_t kh_status;
enum { KH_OK = 0 };

/* Return this for a case that the kernel does not support. `reason` is a string literal. */
kh_status kh_decline(const char *reason);

/* Guarded memory of exactly this size, aligned to 16 bytes and full of rubbish, which lasts until
 * the kernel returns. If it cannot be had, the call does not return: the case is too large. */
void *kh_scratch(size_t bytes);

/* The most that kh_scratch() could give now. */
size_t kh_scratch_available(void);

/* Adds a line to the report of a failing case. Knows %d, %u, %x, %c and %s. */
void kh_print(const char *format, ...) __attribute__((format(printf, 1, 2)));
void kh_vprint(const char *format, va_list arguments);

/* Ends the kernel as a failed assertion would. */
void kh_abort(const char *message) __attribute__((noreturn));
/* The same, for an assertion handler: the report names the call that would return there. */
void kh_abort_at(const void *return_address, const char *message) __attribute__((noreturn));

typedef struct {
    const char *op;
    uint32_t types;
    kh_status (*run)(const kh_case *);
} kh_kernel;

/* Offers `function` for the operator `op`, when its first input has one of `types`. */
#define KH_KERNEL(op, types, function)                                                            \
    __attribute__((used, section(".kh_kernels"), aligned(4))) static const kh_kernel             \
        kh_kernel_##op##_##function = {#op, types, function}
#define KH_TYPE(name) (1u << KH_##name)
#define KH_ANY_TYPE UINT32_MAX

#ifdef __cplusplus
}
#endif
#endif
