/* Reads memory that may be protected or gone. One thread at a time, with the slow lock held. */
#pragma once

#include "shared/system/pages.h"

void faults_begin(void);
void faults_end(void);

/* Calls `read` for the range, and again for what is left after each page that faults. */
void faults_read(struct range range, void (*read)(struct range range, void *context),
                 void *context);
