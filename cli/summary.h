/* The text in a bundle, for the body of a mail. */
#pragma once

#include "report/excerpt/cut.h"
#include <stdio.h>

struct summary {
	const char *bundle; /* its name */
	const struct survey *survey;
	const struct cut_options *options;
	const struct excerpt *excerpt;
	bool has_payloads;
};

/* What is left out, and what is private. */
void print_contents(FILE *out, const struct summary *summary);
/* The caller frees it. */
char *summary_text(const struct summary *summary);
