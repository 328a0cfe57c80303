/* Stores who kept a process's memory alive at one scan. */
#pragma once

#include "host/trace/model.h"

struct trace_writer;

/* From any thread, also after the process's stream has ended; for one process, in order. */
void trace_add_holders(struct trace_writer *writer, uint32_t process,
                       const struct trace_holders *holders);
