/* A process that is chrooted, filtered or out of descriptors has the recorder read /proc for it. */
#pragma once

void proc_proxy_start(void);
/* From now on the process does not even try by itself. */
void proc_proxy_prefer(void);
