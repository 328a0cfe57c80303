#include "guest/access/coverage.h"

#define NOT_CHECKED(reason)                                                                        \
	"Reads and writes were not all checked, because " reason "; or record with --access=none."

static const struct {
	bool is_gap;
	const char *text;
} losses[LOSS_COUNT] = {
	[LOSS_NO_DECODER] = { true, NOT_CHECKED("the process could not load libZydis: make it "
	                                        "readable there") },
	[LOSS_OLD_PROCESSOR] = { true,
	                         NOT_CHECKED(
					 "the processor lacks SSE 4.2 or XSAVE: use a newer one") },
	[LOSS_SHADOW_STACK] = { true, NOT_CHECKED("the process has a shadow stack: turn that off "
	                                          "in GLIBC_TUNABLES") },
	[LOSS_NO_EXECUTABLE_MEMORY] = { true,
	                                NOT_CHECKED("the process got no executable memory for a "
	                                            "copy of its code: allow executable mappings, "
	                                            "and raise its limit on memory") },
	[LOSS_DEBUGGER] = { true, NOT_CHECKED("a debugger was attached, whose breakpoints need the "
	                                      "original code: run it without the debugger") },
	[LOSS_SINGLE_STEPPING] = { true, NOT_CHECKED("the program single-steps itself: leave that "
	                                             "part out") },
	[LOSS_DEVICE_MEMORY] = { true,
	                         NOT_CHECKED(
					 "the program maps a device, where the checks' extra reads "
					 "could have effects: run it without the device") },
	[LOSS_UNKNOWN_INSTRUCTION] = { true,
	                               NOT_CHECKED("the program ran an instruction that could not "
	                                           "be copied: build it for an older processor") },
	[LOSS_UNREADABLE_CODE] = { true, NOT_CHECKED("the program ran code that cannot be read: "
	                                             "map it with PROT_READ") },
	[LOSS_LOAD_HARDENING] = { true,
	                          NOT_CHECKED("the program checks where each call returns to: "
	                                      "build it without -mspeculative-load-hardening") },
	[LOSS_GENERATED_STACK] = { true,
	                           NOT_CHECKED("generated code switched to a stack that may "
	                                       "have no room for the checks: turn the JIT off") },
	[LOSS_GENERATED_CODE] = { false, "code that was generated at run time" },
	[LOSS_EARLIER_THREADS] = { false, "threads older than the first library of yours, until "
	                                  "they next allocated" },
	[LOSS_RARE_VECTOR_ACCESSES] = { false,
	                                "those of SVE's loads and stores that are not contiguous" },
};

static_assert(LOSS_COUNT <= 32, "a bit for each");

static bool has_started;
static _Atomic uint32_t noted;

void coverage_note_start(void)
{
	has_started = true;
}

void coverage_note_loss(enum coverage_loss loss)
{
	noted |= 1U << loss;
}

void coverage_log(struct log *log)
{
	if (has_started)
		log_text(log, MESSAGE_ACCESSES_CHECKED, NULL);
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		if (noted >> loss & 1)
			log_text(log, losses[loss].is_gap ? MESSAGE_GAP : MESSAGE_UNCHECKED,
			         losses[loss].text);
}
