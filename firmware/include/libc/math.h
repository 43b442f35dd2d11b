/* The functions in zig's compiler runtime, and a few made of them. For more, build with gcc. */
#ifndef KH_MATH_H
#define KH_MATH_H

#ifdef __cplusplus
extern "C" {
#endif

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf(x)
#define isfinite(x) __builtin_isfinite(x)
#define signbit(x) __builtin_signbit(x)

#define KH_OF_ONE(name) double name(double); float name##f(float)
KH_OF_ONE(fabs);
KH_OF_ONE(floor);
KH_OF_ONE(ceil);
KH_OF_ONE(trunc);
KH_OF_ONE(round);
KH_OF_ONE(sqrt);
KH_OF_ONE(exp);
KH_OF_ONE(exp2);
KH_OF_ONE(log);
KH_OF_ONE(log2);
KH_OF_ONE(log10);
KH_OF_ONE(sin);
KH_OF_ONE(cos);
KH_OF_ONE(tan);
#undef KH_OF_ONE

#define KH_OF_TWO(name) double name(double, double); float name##f(float, float)
KH_OF_TWO(fmin);
KH_OF_TWO(fmax);
KH_OF_TWO(fmod);
#undef KH_OF_TWO

static inline long lround(double x)
{
    return (long)round(x);
}

static inline long lroundf(float x)
{
    return (long)roundf(x);
}

static inline long long llround(double x)
{
    return (long long)round(x);
}

/* Kernels split a scale into a multiplier and a shift with this. */
static inline double frexp(double x, int *exponent)
{
    *exponent = 0;
    if (x == 0 || !isfinite(x))
        return x;
    for (; fabs(x) >= 1; x /= 2)
        ++*exponent;
    for (; fabs(x) < 0.5; x *= 2)
        --*exponent;
    return x;
}

static inline float frexpf(float x, int *exponent)
{
    return (float)frexp(x, exponent);
}

#ifdef __cplusplus
}
#endif
#endif
