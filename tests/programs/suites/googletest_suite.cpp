// One of many cases leaks, through the same stack as all the others; and children die.
#include <csignal>
#include <gtest/gtest.h>
#include <thread>

static void *volatile sink;

static void parse(bool leaks)
{
	sink = malloc(32);
	if (!leaks)
		free(sink);
	sink = nullptr;
}

struct Numbers : testing::TestWithParam<int> {
};

TEST_P(Numbers, Parse)
{
	parse(GetParam() == 317);
}

INSTANTIATE_TEST_SUITE_P(All, Numbers, testing::Range(0, 500));

TEST(Threads, Parse)
{
	std::thread(parse, true).join();
}

/* NOLINTNEXTLINE(readability-function-cognitive-complexity): the macros' */
TEST(Death, Expected)
{
	EXPECT_DEATH(abort(), "");
	EXPECT_DEATH(*(volatile int *)sink = 1, "");
	EXPECT_EXIT(raise(SIGKILL), testing::KilledBySignal(SIGKILL), "");
	EXPECT_EXIT(raise(SIGTERM), testing::KilledBySignal(SIGTERM), "");
}
