/* Reads memory that may be protected or gone. One thread at a time, with the slow lock held. */
#pragma once

#include "guest/scan/proc.h"

void faults_begin(void);
/* False if a page that was to be opened could not be read. */
bool faults_end(void);
/* Until then, a page that the program has protected is opened for as long as it is being read. */
void faults_open_protected(const struct mapping_list *mappings);

/* Calls `read` for the range, and again for what is left after each page that faults. */
void faults_read(struct range range, void (*read)(struct range range, void *context),
                 void *context);
