#pragma once

void io_calls_start(void);
