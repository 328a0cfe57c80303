/* Sets up what the copies of A64 code need. */
#include "guest/access/backend.h"

#include "guest/access/aarch64/indirect.h"

enum coverage_loss backend_start(struct session *session)
{
	(void)session;
	gate_keeps_sve = getauxval(AT_HWCAP) & HWCAP_SVE;
	gate_return_routine = indirect_prepare_arena()->routines->lookup;
	return LOSS_COUNT;
}
