/* Tells every copy of the runtime in the process that this module is the library. */
#include "guest/loader/linking.h"

__attribute__((section(".note.heaptrace"), aligned(4)))
const struct library_note library_note = { { sizeof LIBRARY_NOTE, 0, NT_VERSION }, LIBRARY_NOTE };
