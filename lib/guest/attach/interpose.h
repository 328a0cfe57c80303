/* Puts our hooks in front of the heap calls of a process whose modules are bound already. */
#pragma once

/* With the loader's lock held, as in a constructor, so that no module is half relocated. */
void interpose_all(void);
