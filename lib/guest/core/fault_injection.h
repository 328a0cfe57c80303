/* --fail-stack. Unlike a request's number, its stack does not depend on other threads. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* True once in a process: the first time that it is asked about the stack with that key. */
bool fault_injection_matches(uint32_t stack);
