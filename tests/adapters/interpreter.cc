/* An interpreter in miniature. It takes all that it knows of a case from the model. */
#include <algorithm>
#include <array>
#include <cassert>
#include <cstring>
#include <string_view>

#include "kernel_harness.h"

namespace {

/* A flatbuffer's table or vector. */
struct Node {
    const uint8_t *at;

    template <typename T> T read(int offset) const
    {
        T value;
        std::memcpy(&value, at + offset, sizeof value);
        return value;
    }
    Node follow(int offset) const { return {at + offset + read<int32_t>(offset)}; }
    int place_of(int field) const
    {
        Node layout{at - read<int32_t>(0)};
        return 4 + 2 * field < layout.read<uint16_t>(0) ? layout.read<uint16_t>(4 + 2 * field) : 0;
    }
    Node child(int field) const { return follow(place_of(field)); }
    int byte(int field) const { return place_of(field) ? read<uint8_t>(place_of(field)) : 0; }

    int size() const { return read<int32_t>(0); }
    int number(int index) const { return read<int32_t>(4 + 4 * index); }
    Node item(int index) const { return follow(4 + 4 * index); }
};

/* The schema's field numbers, table by table. */
enum { SUBGRAPHS = 2, TENSORS = 0, OPERATORS = 3, SHAPE = 0, OPTIONS = 4, ACTIVATION = 0 };
enum { NO_ACTIVATION, RELU };

/* Not a constant, so it is right only if static constructors run, after each fault too. */
struct Format {
    Format() : identifier(*static_cast<const char *volatile *>(&wanted)) {}
    ~Format() { identifier = {}; }
    const char *wanted = IDENTIFIER;
    std::string_view identifier;
} format;

Node graph_of(const kh_case *c)
{
    assert(std::string_view(static_cast<const char *>(c->model) + 4, 4) == format.identifier);
    return Node{static_cast<const uint8_t *>(c->model)}.follow(0).child(SUBGRAPHS).item(0);
}

int count_of(Node tensor)
{
    int count = 1;
    for (int axis = 0; axis < tensor.child(SHAPE).size(); axis++)
        count *= tensor.child(SHAPE).number(axis);
    return count;
}

kh_status maximum(const kh_case *c)
{
    Node tensors = graph_of(c).child(TENSORS);
    int count = count_of(tensors.item(tensors.size() - 1));
    if (count_of(tensors.item(0)) != count || count_of(tensors.item(1)) != count)
        return kh_decline("no broadcasting");
    auto *a = static_cast<const int8_t *>(c->inputs[0].data);
    std::transform(a, a + count, static_cast<const int8_t *>(c->inputs[1].data),
                   static_cast<int8_t *>(c->output->data),
                   [](int8_t x, int8_t y) { return std::max(x, y); });
    return KH_OK;
}

kh_status fully_connected(const kh_case *c)
{
    Node tensors = graph_of(c).child(TENSORS), shape = tensors.item(1).child(SHAPE);
    int activation = graph_of(c).child(OPERATORS).item(0).child(OPTIONS).byte(ACTIVATION);
    assert(activation <= RELU);
    int units = shape.number(0), depth = shape.number(1);
    auto *input = static_cast<const float *>(c->inputs[0].data);
    auto *weights = static_cast<const float *>(c->inputs[1].data);
    std::array<float, 32> sums{};
    for (int unit = 0; unit < units; unit++)
        for (int n = 0; n < depth; n++)
            sums.at(unit) += input[n] * weights[unit * depth + n];
    for (int unit = 0; unit < units; unit++)
        static_cast<float *>(c->output->data)[unit] =
            activation == RELU ? std::max(sums[unit], 0.0f) : sums[unit];
    return KH_OK;
}

KH_KERNEL(maximum, KH_TYPE(INT8), maximum);
KH_KERNEL(fully_connected, KH_TYPE(FLOAT32), fully_connected);

} // namespace
