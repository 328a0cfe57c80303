#pragma once

void exit_calls_start(void);
