/* Runs each case's Circle model in onert-micro, on the runner's guarded buffers. */
#include <algorithm>
#include <type_traits>

#include "core/OMRuntimeModule.h"
#include "kernel_harness.h"

namespace {

using namespace onert_micro;

/* The library allocates with `new`. That takes from scratch, in blocks that double in size. */
class Heap {
  public:
    void *take(size_t bytes)
    {
        bytes = (bytes + ALIGNMENT - 1) & -ALIGNMENT;
        if (bytes > left) {
            block = left = std::max(2 * block, bytes);
            next = static_cast<uint8_t *>(kh_scratch(block));
        }
        left -= bytes;
        return (next += bytes) - bytes;
    }

  private:
    static constexpr size_t ALIGNMENT = alignof(std::max_align_t);
    uint8_t *next = nullptr;
    size_t left = 0, block = 1024;
} heap;

void use_buffers_of(const kh_case *c, core::OMRuntimeGraph &graph)
{
    core::OMRuntimeStorage &storage = graph.getRuntimeStorage();
    for (int index = 0; index < c->input_count; index++)
        storage.saveDataToTensorIndex(static_cast<uint8_t *>(c->inputs[index].data), index);
    storage.saveDataToTensorIndex(static_cast<uint8_t *>(c->output->data),
                                  graph.getRuntimeContext().getGraphOutputTensorIndex(0));
    graph.getRuntimeAllocator().getAllocPlan().front().clear(); /* it lists only the output */
}

kh_status explain(OMStatus status)
{
    switch (status) {
    case Ok:
        return KH_OK;
    case UnsupportedType:
    case UnsupportedQuantizationType:
    case UnsupportedActivation: /* several kernels say this of a type */
    case UnsupportedOp:
        return kh_decline("onert-micro reports that it does not support the case");
    default:
        return status;
    }
}

/* A failed check does not say which it was. These are the limits that the checks state. */
const char *limit_broken_by(const kh_case *c)
{
    const kh_tensor *first = c->inputs, *end = first + c->input_count, *output = c->output;
    const char *const types = "onert-micro refuses these types";
    const auto rescaled = [output](const kh_tensor &input) {
        return input.scale != output->scale || input.zero_point != output->zero_point;
    };
    switch (circle::GetModel(c->model)->operator_codes()->Get(0)->builtin_code()) {
    case circle::BuiltinOperator_CONV_2D:
    case circle::BuiltinOperator_DEPTHWISE_CONV_2D:
        if (first[1].scale_count == 1)
            return "onert-micro's convolutions take only weights with two or more scales";
        [[fallthrough]];
    case circle::BuiltinOperator_TRANSPOSE_CONV:
        return first[1].type != first->type ? types : nullptr;
    case circle::BuiltinOperator_SOFTMAX:
        return output->type != first->type ? types : nullptr;
    case circle::BuiltinOperator_QUANTIZE:
        return first->type != KH_FLOAT32 ? types : nullptr;
    case circle::BuiltinOperator_CONCATENATION:
        return std::any_of(first, end, rescaled) ? "onert-micro's concatenation does not rescale"
                                                 : nullptr;
    default:
        return nullptr;
    }
}

/* Later versions want the configuration again. */
template <typename Module> OMStatus execute(Module &module, const OMConfig &config)
{
    if constexpr (std::is_invocable_v<decltype(&Module::run), Module &>)
        return module.run();
    else
        return module.run(config);
}

/* OMInterpreter only forwards to this module, and keeps its graph private. */
kh_status run(const kh_case *c)
{
    heap = Heap();
    core::OMRuntimeModule module;
    core::OMRuntimeGraph *graph;
    const OMConfig config;
    OMStatus status = module.importModel(static_cast<const char *>(c->model), config);
    if (const char *limit = status == FailedCheckCondition ? limit_broken_by(c) : nullptr)
        return kh_decline(limit);
    if (status == Ok)
        status = module.getRuntimeGraphAt(0, &graph);
    if (status != Ok)
        return explain(status);
    use_buffers_of(c, *graph);
    return explain(execute(module, config));
}

/* The list that the library was built from. The host ignores operators that it does not know. */
#define REGISTER_KERNEL(op, name) KH_KERNEL(op, KH_ANY_TYPE, run);
#include "KernelsToBuild.lst"

} // namespace

void *operator new(size_t bytes) { return heap.take(bytes); }
void *operator new[](size_t bytes) { return heap.take(bytes); }
void operator delete(void *) noexcept {}
void operator delete[](void *) noexcept {}
void operator delete(void *, size_t) noexcept {}
void operator delete[](void *, size_t) noexcept {}
