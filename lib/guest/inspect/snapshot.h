/* Checks the guards and scans for leaks when the recorder asks, and lets the process go on. */
#pragma once

void snapshot_start(void);
