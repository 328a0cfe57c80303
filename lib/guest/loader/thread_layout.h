/* Finds what the process's glibc says of its thread descriptors. */
#pragma once

#include "shared/system/glibc_threads.h"

/* Call on the first thread. */
void thread_layout_start(void);
/* Its size is 0 if it is not known, as before glibc 2.34 in a process without libpthread. */
struct glibc_thread_layout thread_layout(void);
