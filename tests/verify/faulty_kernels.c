/* Kernels that are right, but for the one fault that the macro FAULT names. */
#include "kh_linear.h"

enum {
    NONE,
    BATCH_OFFSET, MIDDLE_AXIS, ZERO_POINT_NARROWED, SWAPPED_SCALES, NO_LEFT_SHIFT, NO_UPPER_CLAMP,
    TIES_UP, SINGLE_ROUNDING, WRONG_TAIL, ONE_PAIR, CHANNEL_SCALE, WRAPPING_SUM, FAST_PATH,
    DSP_ONLY, SKIPPED_TAIL, WRITE_AFTER, WRITE_BEFORE, FAR_WRITE,
    SMALL_SCRATCH, STALE_SCRATCH, CHANGED_INPUT,
    USED_OVER_READ, IDLE_OVER_READ, ALIGNED_DOWN, DEEP_STACK, CRASH, WILD_WRITE, HANG, DEAF_HANG,
    ERROR_STATUS, ABORT, EVERY_OTHER_TIME, DECLINES_ODD, DECLINES_ALL, GREEDY,
    LARGE_FRAME, ALIGNED_OR_ERROR, CACHED_MULTIPLIER, ROUNDING_MODE, RUNAWAY, JUMP_TO_DATA,
};

static int32_t extent(const kh_tensor *t, int depth)
{
    return depth < t->rank ? t->shape[t->rank - 1 - depth] : 1;
}

static int32_t source_of(int32_t index, const kh_tensor *input, const kh_tensor *output)
{
    int32_t source = 0, stride = 1;
    for (int depth = 0; depth < input->rank; depth++) {
        int32_t at = index % extent(output, depth);
        if (FAULT == BATCH_OFFSET && depth == 3 && at == 2)
            at = 1;
        if (FAULT == MIDDLE_AXIS && depth == 2 && extent(input, 1) < extent(output, 1))
            at = 0;
        source += at % extent(input, depth) * stride;
        stride *= extent(input, depth);
        index /= extent(output, depth);
    }
    return source;
}

static int32_t rescale(int32_t value, kh_multiplier by)
{
    int32_t right = by.shift < 0 ? -by.shift : 0;
    if (FAULT == NO_LEFT_SHIFT && by.shift > 0)
        by.shift = 0;
    if (FAULT == SINGLE_ROUNDING)
        return (int32_t)(((int64_t)value * by.mantissa + (1ll << (30 - by.shift))) >> (31 - by.shift));
    if (FAULT == TIES_UP && right)
        return (kh_rounding_doubling_high_multiply(value, by.mantissa) + (1 << (right - 1))) >> right;
    return kh_requantize(value, by);
}

__attribute__((noinline)) static void jump_off_a_cliff(void)
{
    __builtin_trap();
}

__attribute__((noinline)) static void spin_forever(void)
{
    for (;;)
        __asm__ volatile("");
}

__attribute__((noinline)) static int recurse(int depth)
{
    volatile char frame[200];
    for (int i = 0; i < 200; i++)
        frame[i] = (char)depth;
    return depth ? recurse(depth - 1) + frame[7] : 0;
}

/* Uses only the far end of a buffer that is larger than the stack. */
__attribute__((noinline)) static void leap(void)
{
    char frame[12000];
    frame[0] = 1;
    __asm__ volatile("" ::"r"(frame) : "memory");
}

/* These strike from five elements up, so that there is something to shrink. */
static kh_status misbehave(const kh_case *c)
{
    static int calls;
    int32_t count = c->output->count;
    int8_t *a = c->inputs[0].data, *output = c->output->data;
    switch (count < 5 ? NONE : FAULT) {
    case WRITE_AFTER: output[count] = output[count + 1] = output[count + 2] = 0x11; break;
    case WRITE_BEFORE: output[-1] = 0x11; break;
    case FAR_WRITE: output[count + 700] = 0; break;
    case SMALL_SCRATCH: __builtin_memset(kh_scratch((size_t)count), 0x11, (size_t)count + 2); break;
    case STALE_SCRATCH: output[0] ^= *(int8_t *)kh_scratch(4); break;
    case CHANGED_INPUT: a[0]++; break;
    case USED_OVER_READ: output[0] ^= a[c->inputs[0].count]; break;
    case IDLE_OVER_READ: (void)((volatile int8_t *)a)[c->inputs[0].count + 2]; break;
    case ALIGNED_DOWN: output[0] ^= (uintptr_t)a % 4 != 0; break;
    case DEEP_STACK: recurse(100); break;
    case LARGE_FRAME: leap(); break;
    case ALIGNED_OR_ERROR: return (uintptr_t)a % 4 != 0;
#ifdef __ARM_FP
    case ROUNDING_MODE: __asm__ volatile("vmsr fpscr, %0" ::"r"(3 << 22)); break;
#endif
    case CRASH: jump_off_a_cliff(); break;
    case WILD_WRITE: *(volatile int *)0xC0000000 = 1; break;
    case JUMP_TO_DATA: ((void (*)(void))((uintptr_t)output | 1))(); break;
    case DEAF_HANG: __asm__ volatile("cpsid i"); spin_forever(); break;
    case RUNAWAY: for (volatile int8_t *at = output;; at--) *at = (int8_t)(uintptr_t)at;
    case HANG: spin_forever(); break;
    case ERROR_STATUS: kh_print("count %d is \x1b[31m%s", (int)-count, "[red]<b>"); return -3;
    case ABORT: kh_abort("assertion failed");
    case EVERY_OTHER_TIME: output[0] ^= ++calls % 7 == 0; break;
    case GREEDY: kh_scratch(64 << 20); break;
    }
    return KH_OK;
}

static kh_status mul(const kh_case *c)
{
    const kh_tensor *a = &c->inputs[0], *b = &c->inputs[1], *output = c->output;
    if (FAULT == DECLINES_ALL || (FAULT == DECLINES_ODD && output->count % 2))
        return kh_decline("only even lengths");
    const kh_mul_attributes *attributes = c->attributes;
    kh_range range = kh_activation_range(attributes->activation, output);
    if (FAULT == NO_UPPER_CLAMP)
        range.max = INT8_MAX;
    kh_multiplier by = kh_mul_multiplier(c);
    if (FAULT == SWAPPED_SCALES)
        by = kh_quantize_multiplier((double)a->scale * a->scale / output->scale);
    static kh_multiplier cached;
    if (FAULT == CACHED_MULTIPLIER)
        by = cached = cached.mantissa ? cached : by;
    int32_t a_offset = FAULT == ZERO_POINT_NARROWED ? (int8_t)-a->zero_point : -a->zero_point;
    int32_t whole_vectors = output->count < 16 ? output->count : output->count & ~15;

    for (int32_t i = 0; i < (FAULT == SKIPPED_TAIL ? whole_vectors : output->count); i++) {
        int32_t x = ((int8_t *)a->data)[source_of(i, a, output)];
        int32_t y = ((int8_t *)b->data)[source_of(i, b, output)];
        int32_t steps = rescale((x + a_offset) * (y - b->zero_point), by);
        int32_t code = kh_clamp(steps + output->zero_point, range);
        code ^= FAULT == WRONG_TAIL && i >= whole_vectors;
        code ^= FAULT == ONE_PAIR && x == 77 && y == -93;
#ifdef __ARM_FEATURE_DSP
        code ^= FAULT == DSP_ONLY;
#endif
        ((int8_t *)output->data)[i] = (int8_t)code;
    }
    return misbehave(c);
}
KH_KERNEL(mul, KH_TYPE(INT8), mul);

static kh_status fully_connected(const kh_case *c)
{
    const kh_tensor *input = &c->inputs[0], *weights = &c->inputs[1], *output = c->output;
    if (weights->type != KH_INT8)
        return kh_decline("only int8 weights");
    const kh_fully_connected_attributes *attributes = c->attributes;
    kh_range range = kh_activation_range(attributes->activation, output);
    int32_t channels = weights->shape[0], depth = weights->shape[1];
    for (int32_t i = 0; i < output->count; i++) {
        int32_t channel = i % channels, sum = 0;
        const int8_t *x = (int8_t *)input->data + i / channels * depth;
        const int8_t *w = (int8_t *)weights->data + channel * depth;
        for (int32_t k = 0; k < depth; k++)
            sum += (x[k] - input->zero_point) * (w[k] - weights->zero_point);
        if (FAULT == WRAPPING_SUM)
            sum = (int32_t)((uint32_t)sum << 8) >> 8;
        sum += c->input_count > 2 ? ((int32_t *)c->inputs[2].data)[channel] : 0;
        int32_t scale = FAULT == CHANNEL_SCALE && channel == 4 ? 3 : channel;
        sum = kh_requantize(sum, kh_fully_connected_multiplier(c, scale));
        ((int8_t *)output->data)[i] = (int8_t)kh_clamp(sum + output->zero_point, range);
    }
    return KH_OK;
}
KH_KERNEL(fully_connected, KH_TYPE(INT8), fully_connected);

static kh_status max_pool(const kh_case *c)
{
    const kh_pool_attributes *p = c->attributes;
    const kh_tensor *image = &c->inputs[0];
    kh_range range = kh_activation_range(p->activation, c->output);
    kh_window window = kh_window_over(image, p->filter, p->stride, (kh_pair){1, 1}, p->padding);
    int32_t channels = image->shape[3];
    for (int32_t i = 0; i < c->output->count; i++) {
        int32_t cell = i / channels, row = cell / window.width.outputs, best = INT8_MIN;
        kh_taps xs = kh_taps_at(&window.width, cell % window.width.outputs);
        kh_taps ys = kh_taps_at(&window.height, row % window.height.outputs);
        if (FAULT == FAST_PATH && p->filter.height == 1)
            xs.count = 1; /* as if one row meant one cell */
        for (int32_t tap = 0; tap < ys.count * xs.count; tap++) {
            int32_t y = row / window.height.outputs * image->shape[1] + ys.cell + tap / xs.count;
            int32_t at = y * image->shape[2] + xs.cell + tap % xs.count;
            int32_t value = ((int8_t *)image->data)[at * channels + i % channels];
            best = value > best ? value : best;
        }
        ((int8_t *)c->output->data)[i] = (int8_t)kh_clamp(best, range);
    }
    return KH_OK;
}
KH_KERNEL(max_pool_2d, KH_TYPE(INT8), max_pool);

static kh_status dequantize(const kh_case *c)
{
    const kh_tensor *input = &c->inputs[0];
    for (int32_t i = 0; i < input->count; i++)
        ((float *)c->output->data)[i] = input->scale * (float)(((int8_t *)input->data)[i] - input->zero_point);
    return KH_OK;
}
KH_KERNEL(dequantize, KH_TYPE(INT8), dequantize);
