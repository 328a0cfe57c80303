// For Catch2, or with -DDOCTEST for doctest. The second case leaks.
#ifdef DOCTEST
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>
#elif __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif
#include <cstdlib>

static void *volatile sink;

TEST_CASE("is clean")
{
	free(sink = malloc(8));
}

TEST_CASE("loses a block, <b>'quoted'")
{
	sink = malloc(32);
	sink = nullptr;
}

TEST_CASE("is clean too")
{
	free(sink = malloc(8));
}
