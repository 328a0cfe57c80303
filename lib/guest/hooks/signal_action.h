#pragma once

void signal_calls_start(void);
