/* LeakSanitizer's interface, for programs that already speak it. */
#pragma once

void lsan_start(void);
/* Logs what the program's __lsan_default_suppressions() returns. Call outside the runtime. */
void lsan_send_default_suppressions(void);

struct thread;

/* The same, from inside the runtime. */
void lsan_send_default_suppressions_in(struct thread *thread);
