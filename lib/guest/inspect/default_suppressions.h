/* The rules that a program carries for LeakSanitizer. */
#pragma once

void default_suppressions_start(void);
/* Logs what the program's __lsan_default_suppressions() returns. Call outside the runtime. */
void default_suppressions_log(void);

struct thread;

/* The same, from inside the runtime. */
void default_suppressions_log_inside(struct thread *thread);
