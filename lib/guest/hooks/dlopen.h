#pragma once

void loading_start(void);
