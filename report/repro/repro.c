#include "report/repro/repro.h"

#include <sys/param.h>

#include "base/message.h"
#include "format/settings.h"
#include "replay/platform.h"
#include "replay/tuning.h"
#include "report/excerpt/cut.h"
#include "report/repro/program.h"

enum { MAX_EXCHANGES = 4000, MAX_RANKS = 64 };

bool repro_can_check(enum finding_kind kind)
{
	return kind_table[kind].repro_can_check;
}

static void print_heading(const struct program *program, const struct platform *platform,
			  size_t ranks)
{
	const struct finding *finding = program->finding;
	FILE *out = program->out;

	fputs("/*\n", out);
	print_comment_lines(
		out, " * ",
		finding ? phrase("%s: %s.", finding_kind_name(finding->kind), finding->summary.text)
				  .text
			: "The calls of a run in which nothing failed.");
	print_comment_lines(out, " * ",
			    phrase("Written by fabtape %s from a recording on %s.", FABTAPE_VERSION,
				   platform_name(platform).text)
				    .text);
	fprintf(out,
		" *\n"
		" *     cc FILE.c -l%s\n"
		" *     ./a.out                   all ranks on this machine\n"
		" *     ./a.out RANK ADDRESS      one of ranks 0 to %zu; the address is that of "
		"rank 0\n"
		" *\n"
		" * Exit status: 0 passed, 1 failed, 2 could not run. The test itself is at the "
		"end of the file.\n"
		" */\n#define _GNU_SOURCE\n",
		program->dialect->library, ranks - 1);
}

static void print_sizes(const struct program *program, size_t ranks)
{
	static const char *const names[SHELF_COUNT] = {"DOMAINS",   "QUEUES",  "TABLES",
						       "ENDPOINTS", "REGIONS", "PEERS"};

	if (program->dialect == &ofi_dialect)
		fprintf(program->out, "#ifndef PROVIDER\n#define PROVIDER \"%s\"\n#endif\n",
			program->provider.text);
	fprintf(program->out, "\nenum { RANKS = %zu", ranks);
	for (enum shelf shelf = 0; shelf < SHELF_COUNT; shelf++) {
		size_t most = 1;

		for (size_t i = 0; i < ranks; i++)
			most = MAX(most, program->ranks[i].indexes[shelf].count);
		fprintf(program->out, ", %s = %zu", names[shelf], most);
	}
	fputs(" };\n\n", program->out);
}

static void print_test(const struct program *program, const struct tapeset *set)
{
	FILE *out = program->out;

	fputs("/* The test. */\n\n", out);
	for (size_t i = 0; i < set->tapes.count; i++) {
		fprintf(out, "/* Recorded as %s. */\nstatic void rank_%zu(void)\n{\n",
			tapeset_label(set, i).text, i);
		listing_print(&program->ranks[i].listing, out);
		fputs("}\n\n", out);
	}
	fputs("int main(int count, char **arguments)\n{\n\tstatic void (*const scripts[])(void) = "
	      "{",
	      out);
	for (size_t i = 0; i < set->tapes.count; i++)
		fprintf(out, "%srank_%zu", !i ? "" : i % 6 ? ", " : ",\n\t\t", i);
	fputs("};\n\n", out);
	vector_each(setting, &set->tapes.items[0]->settings)
		if (is_safe_tuning(setting))
			fprintf(out, "\tsetenv(\"%s\", \"%s\", 0);\n", setting->name,
				setting->value);
		else if (setting_is_withheld(setting->value) &&
			 !strncmp(setting->name, "FI_", strlen("FI_")))
			fprintf(out, "\t/* %s was set, to a value that is not kept. */\n",
				setting->name);
	fputs("\treturn run(count, arguments, scripts);\n}\n", out);
}

static void free_program(struct program *program, size_t ranks)
{
	vector_each(step, &program->steps) {
		free(step->record);
		free(step->info);
		free(step->hints);
	}
	for (struct rank *rank = program->ranks; rank < program->ranks + ranks; rank++) {
		for (enum shelf shelf = 0; shelf < SHELF_COUNT; shelf++)
			map_free(&rank->indexes[shelf], NULL);
		vector_free(&rank->listing.statements);
		map_free(&rank->awaited, free);
		map_free(&rank->owed, free);
		free(rank->hints);
	}
	vector_free(&program->steps);
	map_free(&program->extents, free);
	map_free(&program->posts, NULL);
	free(program->ranks);
}

static void cut_for_program(struct excerpt *excerpt, const struct tapeset *set,
			    const struct report *report, struct finding *finding)
{
	struct symbols symbols = {0};
	struct survey survey;
	struct choice choice;

	survey_take(&survey, &(struct survey_request){set, report, &finding, finding != NULL,
						      MAX_EXCHANGES, MAX_EXCHANGES});
	choice_around(&choice, &survey, set->tapes.count <= MAX_RANKS ? SCOPE_RUN : SCOPE_INVOLVED,
		      MAX_EXCHANGES);
	excerpt_cut(excerpt, &choice, &(struct cut_options){.symbols = &symbols});
	if (choice.exchanges.count >= MAX_EXCHANGES)
		complain("the program has only the %d transfers nearest to the failure; fabtape "
			 "shrink finds those that matter",
			 MAX_EXCHANGES);
	choice_free(&choice);
	survey_free(&survey);
	symbols_free(&symbols);
}

const char *repro_write(FILE *out, const struct tapeset *set, const struct report *report,
			struct finding *finding)
{
	struct excerpt excerpt;
	struct model model;

	cut_for_program(&excerpt, set, report, finding);

	size_t ranks = excerpt.set.tapes.count;
	struct platform platform = platform_of(&excerpt.set);
	struct program program = {platform.is_verbs && platform.provider.text[0] ? &verbs_dialect
										 : &ofi_dialect,
				  finding ? report_find_like(&excerpt.report, finding) : NULL,
				  .ranks = allocate(ranks, sizeof(struct rank)), .out = out};

	if (finding && !program.finding)
		die("the %s needs more than the %d transfers that a C file can have; try fabtape "
		    "shrink",
		    finding_kind_name(finding->kind), MAX_EXCHANGES);
	model_start(&model, &excerpt.set);
	model.uncertainty = excerpt.report.uncertainty;
	model_subscribe(&model, &steps_observer, &program);
	model_run(&model);
	model_free(&model);
	print_heading(&program, &platform, ranks);
	fputs(program.dialect->includes, out);
	print_sizes(&program, ranks);
	fputs(ranks_template, out);
	fputs(program.dialect->runtime, out);
	print_test(&program, &excerpt.set);
	free_program(&program, ranks);
	excerpt_free(&excerpt);
	return program.dialect->library;
}
