/* Runs each case's model in a MicroInterpreter, on the runner's guarded buffers. */
#include <string_view>
#include <type_traits>

#include "log.h"
#include "tensorflow/lite/micro/micro_interpreter.h"
#include "tensorflow/lite/micro/micro_mutable_op_resolver.h"

/* Until 2022 the interpreter took an error reporter. */
#if __has_include("tensorflow/lite/micro/micro_error_reporter.h")
#include "tensorflow/lite/micro/micro_error_reporter.h"
#define TAKES_A_REPORTER
#endif

namespace kh::tflm {
namespace {

using Resolver = tflite::MicroMutableOpResolver<1>;
using Registration = std::decay_t<decltype(*Resolver().FindOp(tflite::BuiltinOperator_ADD))>;

/* The arena holds no tensors, only the library's notes on them. It grows if this is too little. */
constexpr size_t ARENA_BYTES = 2048, ARENA_BYTES_PER_CHANNEL = 24, ARENA_GROWTH = 3;

struct Scratch {
    size_t bytes;
    void *data;
};

/* The library's callbacks carry no pointer of ours. */
struct {
    const kh_case *c;
    int output_index;
    Registration kernel;
    Scratch scratch[12]; /* the library's own limit */
    size_t scratch_count;
} current;

TfLiteStatus request_scratch(TfLiteContext *, size_t bytes, int *index)
{
    if (current.scratch_count == std::size(current.scratch))
        return kTfLiteError;
    *index = current.scratch_count++;
    current.scratch[*index] = {bytes, nullptr};
    return kTfLiteOk;
}

void *get_scratch(TfLiteContext *, int index)
{
    if (size_t(index) >= current.scratch_count)
        kh_abort_at(__builtin_return_address(0), "The kernel used scratch that it never requested");
    Scratch &scratch = current.scratch[index];
    if (!scratch.data)
        scratch.data = kh_scratch(scratch.bytes);
    return scratch.data;
}

/* This comes before the memory plan, which leaves alone the tensors that have data. */
void *init(TfLiteContext *context, const char *options, size_t size)
{
    for (int index = 0; index < current.c->input_count; index++)
        context->GetEvalTensor(context, index)->data.data = current.c->inputs[index].data;
    context->GetEvalTensor(context, current.output_index)->data.data = current.c->output->data;
    return current.kernel.init ? current.kernel.init(context, options, size) : nullptr;
}

TfLiteStatus prepare(TfLiteContext *context, TfLiteNode *node)
{
    context->RequestScratchBufferInArena = request_scratch;
    return current.kernel.prepare ? current.kernel.prepare(context, node) : kTfLiteOk;
}

TfLiteStatus invoke(TfLiteContext *context, TfLiteNode *node)
{
    context->GetScratchBuffer = get_scratch;
    return current.kernel.invoke(context, node);
}

kh_status interpret(const tflite::Model *model, const Resolver &resolver, size_t arena_bytes)
{
    auto *arena = static_cast<uint8_t *>(kh_scratch(arena_bytes));
    current.scratch_count = 0;
#ifdef TAKES_A_REPORTER
    tflite::MicroErrorReporter reporter;
    tflite::MicroInterpreter interpreter(model, resolver, arena, arena_bytes, &reporter);
#else
    tflite::MicroInterpreter interpreter(model, resolver, arena, arena_bytes);
#endif
    TfLiteStatus status = interpreter.AllocateTensors();
    if (status == kTfLiteOk)
        status = interpreter.Invoke();
    return status == kTfLiteOk ? KH_OK : explain(status);
}

size_t channels_of(const kh_case *c)
{
    if (c->input_count < 2)
        return 0;
    /* The library keeps a multiplier for each channel even if the weights have only one scale. */
    const kh_tensor &second = c->inputs[1];
    return second.rank == 4 && second.scale_count ? c->output->shape[3] : second.scale_count;
}

kh_status run(const kh_case *c, Resolver &resolver)
{
    const tflite::Model *model = tflite::GetModel(c->model);
    auto code = model->operator_codes()->Get(0)->builtin_code();
    auto &registration = const_cast<Registration &>(*resolver.FindOp(code));
    current.c = c;
    current.output_index = model->subgraphs()->Get(0)->outputs()->Get(0);
    current.kernel = registration;
    registration.init = init;
    registration.prepare = prepare;
    registration.invoke = invoke;

    volatile size_t arena_bytes = ARENA_BYTES + ARENA_BYTES_PER_CHANNEL * channels_of(c);
    std::jmp_buf arena_full;
    if (setjmp(arena_full))
        arena_bytes = arena_bytes * ARENA_GROWTH;
    start_listening(arena_full);
    return interpret(model, resolver, arena_bytes);
}

/* KH_OPERATORS is the kernel set's `operators`, with a space on each side of each. */
constexpr bool chosen([[maybe_unused]] std::string_view spaced_name)
{
#ifdef KH_OPERATORS
    return std::string_view(KH_OPERATORS).find(spaced_name) != std::string_view::npos;
#else
    return true;
#endif
}

template <typename Add, bool linked> kh_status add_and_run(const kh_case *c)
{
    Resolver resolver;
    if constexpr (linked)
        Add()(resolver);
    return run(c, resolver);
}

/* Links an operator if it is chosen and this version of the library has it. It is offered for
 * every type: the library says which it supports. */
#define OPERATOR(op, method)                                                                       \
    struct add_##op {                                                                              \
        template <typename R> auto operator()(R &resolver) -> decltype(resolver.method())          \
        {                                                                                          \
            return resolver.method();                                                              \
        }                                                                                          \
    };                                                                                             \
    constexpr bool has_##op = chosen(" " #op " ") && std::is_invocable_v<add_##op, Resolver &>;    \
    constexpr auto run_##op = add_and_run<add_##op, has_##op>;                                     \
    KH_KERNEL(op, has_##op ? KH_ANY_TYPE : 0, run_##op)

OPERATOR(add, AddAdd);
OPERATOR(average_pool_2d, AddAveragePool2D);
OPERATOR(batch_matmul, AddBatchMatMul);
OPERATOR(concatenation, AddConcatenation);
OPERATOR(conv_2d, AddConv2D);
OPERATOR(depthwise_conv_2d, AddDepthwiseConv2D);
OPERATOR(dequantize, AddDequantize);
OPERATOR(equal, AddEqual);
OPERATOR(fully_connected, AddFullyConnected);
OPERATOR(greater, AddGreater);
OPERATOR(greater_equal, AddGreaterEqual);
OPERATOR(leaky_relu, AddLeakyRelu);
OPERATOR(less, AddLess);
OPERATOR(less_equal, AddLessEqual);
OPERATOR(logistic, AddLogistic);
OPERATOR(max_pool_2d, AddMaxPool2D);
OPERATOR(maximum, AddMaximum);
OPERATOR(mean, AddMean);
OPERATOR(minimum, AddMinimum);
OPERATOR(mul, AddMul);
OPERATOR(not_equal, AddNotEqual);
OPERATOR(pad, AddPad);
OPERATOR(quantize, AddQuantize);
OPERATOR(relu, AddRelu);
OPERATOR(relu6, AddRelu6);
OPERATOR(reshape, AddReshape);
OPERATOR(softmax, AddSoftmax);
OPERATOR(sub, AddSub);
OPERATOR(tanh, AddTanh);
OPERATOR(transpose, AddTranspose);
OPERATOR(transpose_conv, AddTransposeConv);

} // namespace
} // namespace kh::tflm
