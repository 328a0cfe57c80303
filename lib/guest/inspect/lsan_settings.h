/* What a program tells LeakSanitizer through functions that it defines. */
#pragma once

#include <stdbool.h>

struct symbol_file;
struct thread;

/* While there is one thread: later, another may be unloading a module. */
void lsan_settings_start(const struct symbol_file *executable);
/* Calls those functions, and logs the program's suppressions. Call outside the runtime. */
void lsan_settings_read(void);
/* The same, from inside the runtime. */
void lsan_settings_read_inside(struct thread *thread);
/* As of the last reading. */
bool lsan_settings_turn_leaks_off(void);
