#pragma once

void exec_calls_start(void);
