/* Hints to the compiler, usable on both sides of the process boundary. */
#pragma once

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define COLD __attribute__((cold, noinline))
#define NOINLINE __attribute__((noinline))
#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define ROUND_DOWN(value, power_of_two) ((value) & ~((__typeof__(value))(power_of_two)-1))
#define ROUND_UP(value, power_of_two) ROUND_DOWN((value) + (power_of_two)-1, power_of_two)
/* -1, 0 or 1, for qsort. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Visible to the program. All else in the runtime is hidden. */
#define EXPORTED __attribute__((visibility("default")))
