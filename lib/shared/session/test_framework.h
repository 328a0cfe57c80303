/* Who named a test case. Traces store these numbers. */
#pragma once

enum test_framework {
	FRAMEWORK_NONE, /* heaptrace_mark() */
	FRAMEWORK_GOOGLETEST,
	FRAMEWORK_CATCH2,
	FRAMEWORK_DOCTEST,
	FRAMEWORK_CHECK,
	FRAMEWORK_CMOCKA,
	FRAMEWORK_COUNT
};

enum {
	MAX_TEST_NAME = 1024
};
