/* TFLite Micro's only status is "error". What kind of error it is, it says in its log. */
#pragma once

#include <csetjmp>

#include "kernel_harness.h"

namespace kh::tflm {

/* Forgets the log so far. If the arena runs out, jumps to `arena_full`: the library itself would
 * often go on with a null pointer. */
void start_listening(std::jmp_buf &arena_full);

/* After an error: declines the case if the library has said that it does not support it. */
kh_status explain(kh_status error);

} // namespace kh::tflm
