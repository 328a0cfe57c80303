/*
 * The one lock of the rare paths inside the user's process. A holder may take it again, and runs
 * with signals blocked, so that no handler can meet it held or stop its holder.
 */
#pragma once

void slow_lock(void);
void slow_unlock(void);
