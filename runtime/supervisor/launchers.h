#pragma once

#include <fnmatch.h>
#include <stdbool.h>

/* By its file's name: a program that starts the ranks of a job, or one of its daemons. */
static inline bool is_launcher(const char *name)
{
	return !fnmatch(
		"@(mpirun|mpiexec|orterun|prterun|oshrun|srun|sbatch|salloc|aprun|jsrun|flux|"
		"gasnetrun|upcrun|upcxx-run|ssh|pdsh|clush|orted|prte|prted|prun|"
		"hydra_pmi_proxy|hydra_bstrap_proxy|pmi_proxy|mpispawn|slurmstepd|palsd)"
		"?([-._]*)",
		name, FNM_EXTMATCH);
}
