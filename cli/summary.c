#include "cli/summary.h"

#include "cli/bandwidth.h"
#include "cli/screen.h"
#include "format/settings.h"
#include "replay/platform.h"
#include <inttypes.h>

enum { NAMED_HOSTS = 3 };

static struct phrase say_hosts(const struct tapeset *set)
{
	struct phrase names = {{0}};
	struct map hosts = {0};

	vector_each(tape, &set->tapes) {
		uint64_t key = hash_bytes((*tape)->host, strlen((*tape)->host));

		if (!map_get(&hosts, key) && hosts.count < NAMED_HOSTS)
			phrase_add(&names, "%s%s", hosts.count ? ", " : "", (*tape)->host);
		map_put(&hosts, key, *tape);
	}
	if (hosts.count > NAMED_HOSTS)
		phrase_add(&names, " and %zu more", hosts.count - NAMED_HOSTS);
	map_free(&hosts, NULL);
	return names;
}

static void print_omissions(FILE *out, const struct summary *summary)
{
	const struct report *all = summary->survey->report, *kept = &summary->excerpt->report;
	const struct finding *finding = summary->survey->finding;

	if (kept->processes == all->processes && kept->tally.operations == all->tally.operations)
		fputs("Left out: no process and no operation.\n", out);
	else
		fprintf(out,
			"Left out: %zu of %s, and %" PRIu64
			" of %s. Long stretches without kept traffic are shortened.\n",
			all->processes - kept->processes,
			phrase_count(all->processes, "process", "processes").text,
			all->tally.operations - kept->tally.operations,
			phrase_count(all->tally.operations, "operation", "operations").text);
	if (finding && !report_find_like(kept, finding))
		fprintf(out,
			"The %s needs more of the tapes than a bundle can take, so only the "
			"summary has it.\n",
			finding_kind_name(finding->kind));
}

void print_contents(FILE *out, const struct summary *summary)
{
	print_omissions(out, summary);
	if (summary->options->aliases)
		fputs("Private: the names of functions and source files, variables that tune the "
		      "fabric, tags, CQ data, keys and pointers. Hosts, users, paths, addresses "
		      "and "
		      "checksums are replaced, and arguments left out.\n",
		      out);
	else
		fprintf(out,
			"Private: host names (%s), network addresses, the command line, the names "
			"of functions and source files, variables that tune the fabric, tags, CQ "
			"data, keys, pointers, and checksums, which give away a short or guessable "
			"payload. --anonymize replaces most of that.\n",
			say_hosts(&summary->excerpt->set).text);
	fputs(!summary->has_payloads ? "Payload bytes: none.\n"
	      : summary->options->with_payloads
		      ? "Payload bytes: INCLUDED, as recorded.\n"
		      : "Payload bytes: none; --with-payloads adds those that were recorded.\n",
	      out);
}

static void print_run(FILE *out, const struct summary *summary)
{
	const struct tapeset *set = &summary->excerpt->set;
	const struct tape *tape = set->tapes.items[0];
	struct platform platform = platform_of(summary->survey->set);
	struct phrase settings = {{0}}, withheld = {{0}};

	vector_each(setting, &tape->settings) {
		if (strncmp(setting->name, "FI_", strlen("FI_")) != 0)
			continue;
		if (setting_is_withheld(setting->value))
			phrase_add(&withheld, " %s", setting->name);
		else
			phrase_add(&settings, " %s=%s", setting->name, setting->value);
	}
	fprintf(out, "Program:  %s\n", tape->command);
	fprintf(out, "Platform: %s\n",
		platform.provider.text[0] ? platform_name(&platform).text
					  : "no provider was opened");
	if (settings.text[0])
		fprintf(out, "Settings:%s\n", settings.text);
	if (withheld.text[0])
		fprintf(out, "Set, to values that are not kept:%s\n", withheld.text);
}

/* The report is of the whole tapes, whose records have the real names. */
static void print_findings(FILE *out, const struct summary *summary)
{
	const struct survey *survey = summary->survey;
	char *text = NULL;
	size_t size;
	FILE *memory = open_memstream(&text, &size);

	print_report(memory, survey->report, 0);
	if (survey->finding && survey->finding->kind == FINDING_BANDWIDTH_ANOMALY)
		print_sizes(memory, &survey->report->traffic);
	fclose(memory);

	char *scrubbed = summary->options->aliases
				 ? alias_text(summary->options->aliases, text, STYLE_PROSE)
				 : NULL;

	fputs(scrubbed ? scrubbed : text, out);
	free(scrubbed);
	free(text);
}

char *summary_text(const struct summary *summary)
{
	const struct finding *finding = summary->survey->finding;
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	fprintf(out, "Recorded with fabtape %s.\n\n", FABTAPE_VERSION);
	print_run(out, summary);
	fputc('\n', out);
	print_findings(out, summary);
	fprintf(out,
		"\nTo see it, and to make it happen again without the program:\n\n    fabtape "
		"check %s\n    fabtape replay %s",
		summary->bundle, summary->bundle);
	if (finding && finding->severity != SEVERITY_ERROR)
		fprintf(out, " --finding %s", finding_kind_name(finding->kind));
	fputs("\n\n", out);
	print_contents(out, summary);
	fclose(out);
	return text;
}
