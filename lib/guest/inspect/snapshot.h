/* Checks the guards and scans for leaks when the recorder asks, and lets the process go on. */
#pragma once

void snapshot_start(void);
/* glibc takes the signal as the first thread is created. Call this soon after. */
void snapshot_keep_listening(void);
