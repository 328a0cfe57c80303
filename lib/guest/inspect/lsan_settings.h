/* What a program tells LeakSanitizer through functions that it defines. */
#pragma once

#include <stdbool.h>

struct thread;

void lsan_settings_start(void);
/* Calls those functions, and logs the program's suppressions. Call outside the runtime. */
void lsan_settings_read(void);
/* The same, from inside the runtime. */
void lsan_settings_read_inside(struct thread *thread);
/* As of the last reading. */
bool lsan_settings_turn_leaks_off(void);
