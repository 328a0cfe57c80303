/* A tally in the file. */
#pragma once

#include "host/trace/reader.h"
#include "host/trace/tally.h"
#include "host/trace/writer.h"

/* `blocks` are those that are live at the tally's end. */
void tally_write(struct tally *tally, const struct block_table *blocks, struct trace_writer *writer,
                 uint32_t process);
/* After tally_begin(): goes on from the process's folded events, if it has any. */
void tally_read(struct tally *tally, struct trace *trace, uint32_t process);
