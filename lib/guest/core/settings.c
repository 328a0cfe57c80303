#include "guest/core/settings.h"

struct settings settings;
