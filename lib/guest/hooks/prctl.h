/* A process that is chrooted, filtered or out of descriptors has the recorder read /proc for it. */
#pragma once

void sandbox_start(void);
