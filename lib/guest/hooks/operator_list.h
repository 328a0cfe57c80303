/* C++'s operators new and delete by their mangled names, as lists for a macro. */
#pragma once

/* Seen from C, std::align_val_t is a size_t and std::nothrow a pointer. */
#define NEW_OPERATORS(X)                                                                           \
	X(_Znwm, CALL_NEW, (size_t size), 0, NULL)                                                 \
	X(_Znam, CALL_NEW_ARRAY, (size_t size), 0, NULL)                                           \
	X(_ZnwmRKSt9nothrow_t, CALL_NEW_NOTHROW, (size_t size, const void *tag), 0, tag)           \
	X(_ZnamRKSt9nothrow_t, CALL_NEW_ARRAY_NOTHROW, (size_t size, const void *tag), 0, tag)     \
	X(_ZnwmSt11align_val_t, CALL_NEW, (size_t size, size_t align), align, NULL)                \
	X(_ZnamSt11align_val_t, CALL_NEW_ARRAY, (size_t size, size_t align), align, NULL)          \
	X(_ZnwmSt11align_val_tRKSt9nothrow_t, CALL_NEW_NOTHROW,                                    \
	  (size_t size, size_t align, const void *tag), align, tag)                                \
	X(_ZnamSt11align_val_tRKSt9nothrow_t, CALL_NEW_ARRAY_NOTHROW,                              \
	  (size_t size, size_t align, const void *tag), align, tag)

/* All are given two more words, of which some are the size and the alignment. */
#define DELETE_OPERATORS(X)                                                                        \
	X(_ZdlPv, CALL_DELETE, SIZE_UNTOLD, 0)                                                     \
	X(_ZdaPv, CALL_DELETE_ARRAY, SIZE_UNTOLD, 0)                                               \
	X(_ZdlPvm, CALL_DELETE, second, 0)                                                         \
	X(_ZdaPvm, CALL_DELETE_ARRAY, second, 0)                                                   \
	X(_ZdlPvRKSt9nothrow_t, CALL_DELETE, SIZE_UNTOLD, 0)                                       \
	X(_ZdaPvRKSt9nothrow_t, CALL_DELETE_ARRAY, SIZE_UNTOLD, 0)                                 \
	X(_ZdlPvSt11align_val_t, CALL_DELETE, SIZE_UNTOLD, second)                                 \
	X(_ZdaPvSt11align_val_t, CALL_DELETE_ARRAY, SIZE_UNTOLD, second)                           \
	X(_ZdlPvmSt11align_val_t, CALL_DELETE, second, third)                                      \
	X(_ZdaPvmSt11align_val_t, CALL_DELETE_ARRAY, second, third)                                \
	X(_ZdlPvSt11align_val_tRKSt9nothrow_t, CALL_DELETE, SIZE_UNTOLD, second)                   \
	X(_ZdaPvSt11align_val_tRKSt9nothrow_t, CALL_DELETE_ARRAY, SIZE_UNTOLD, second)
