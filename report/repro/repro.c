#include "report/repro/repro.h"

#include <sys/param.h>

#include "base/interrupt.h"
#include "base/message.h"
#include "format/settings.h"
#include "replay/platform.h"
#include "replay/script/write.h"
#include "replay/tuning.h"
#include "report/excerpt/cut.h"
#include "report/repro/helpers.h"
#include "report/repro/program.h"

enum { MAX_EXCHANGES = 4000, MAX_RANKS = 64, SHORTEST_COMMON_SETUP = 6 };

/* The file has buffers of its own, and none of the program's code. */
bool repro_can_check(const struct finding *finding)
{
	if (finding->cause == CAUSE_OUTSIDE_CALL || finding->cause == CAUSE_ERROR_UNREAD ||
	    finding->cause == CAUSE_IDLE ||
	    (finding->kind == FINDING_CRASH && finding->blame == BLAME_APPLICATION))
		return false;
	return kind_table[finding->kind].repro_can_check;
}

const struct dialect *dialect_of(uint32_t api)
{
	static const struct dialect *const dialects[API_COUNT] = {
#define X(name) &name##_dialect,
		API_LIST(X)
#undef X
	};

	return dialects[api];
}

static void print_heading(const struct program *program, const struct platform *platform, FILE *out)
{
	const struct finding *finding = program->finding;
	char *failure =
		finding ? format("%s: %s.", finding_kind_name(finding->kind), finding->summary.text)
			: format("The calls of a run in which nothing failed.");
	char *source = format("Written by fabtape %s from a recording on %s.", FABTAPE_VERSION,
			      platform_name(platform).text);

	fputs("/*\n", out);
	print_comment_lines(out, " * ", failure);
	print_comment_lines(out, " * ", source);
	free(failure);
	free(source);
	fprintf(out,
		" *\n"
		" *     cc FILE.c -l%s\n"
		" *     ./a.out                   all ranks on this machine\n"
		" *     ./a.out RANK ADDRESS      one of ranks 0 to %zu; the address is that of "
		"rank 0\n"
		" *\n"
		" * Exit status: 0 passed, 1 failed, 2 could not run or met something else.\n"
		" */\n#define _GNU_SOURCE\n",
		program->dialect->library, program->ranks.count - 1);
}

static void print_sizes(const struct program *program, FILE *out)
{
	static const char *const names[ARRAY_COUNT] = {"DOMAINS",   "QUEUES",  "TABLES",
						       "ENDPOINTS", "REGIONS", "PEERS"};

	fprintf(out, "enum { RANKS = %zu", program->ranks.count);
	for (enum array array = 0; array < ARRAY_COUNT; array++) {
		size_t most = 1;

		vector_each(rank, &program->ranks)
			most = MAX(most, rank->indexes[array].count);
		fprintf(out, ", %s = %zu", names[array], most);
	}
	fputs(" };\n", out);
}

/* Returns how many statements of each rank that has. */
static size_t print_common_setup(const struct program *program, FILE *out)
{
	const struct listing *first = &program->ranks.items->listing;
	size_t count = program->ranks.count > 1 ? program->ranks.items->opening_count : 0;

	vector_each(rank, &program->ranks)
		count = MIN(count, listing_common_start(first, &rank->listing));
	if (count < SHORTEST_COMMON_SETUP)
		return 0;
	fputs("static void set_up(void)\n{\n", out);
	listing_print(first, 0, count, out);
	fputs("}\n\n", out);
	return count;
}

static void print_test(const struct program *program, const struct tapeset *set, FILE *out)
{
	fprintf(out, "enum { FAILURE = %s }; /* what the test is about */\n",
		failure_symptoms(program));
	if (failure_call(program))
		fprintf(out, "#define FAILING_CALL \"%s\"\n", failure_call(program));
	fputc('\n', out);

	size_t common = print_common_setup(program, out);

	for (size_t i = 0; i < set->tapes.count; i++) {
		const struct listing *listing = &program->ranks.items[i].listing;

		fprintf(out, "/* Recorded as %s. */\nstatic void rank_%zu(void)\n{\n",
			tapeset_label(set, i).text, i);
		fputs(common ? "\tset_up();\n" : "", out);
		listing_print(listing, common, listing->statements.count, out);
		fputs("}\n\n", out);
	}
	fputs("int main(int count, char **arguments)\n{\n\tstatic void (*const tests[])(void) = "
	      "{",
	      out);
	for (size_t i = 0; i < set->tapes.count; i++)
		fprintf(out, "%srank_%zu", !i ? "" : i % 6 ? ", " : ",\n\t\t", i);
	fputs("};\n\n", out);
	vector_each(setting, &set->tapes.items[0]->settings)
		if (is_safe_tuning(setting))
			fprintf(out, "\tsetenv(\"%s\", \"%s\", 0);\n", setting->name,
				setting->value);
		else if (is_tuning(setting))
			fprintf(out, "\t/* %s was set, to a value that is not kept. */\n",
				setting->name);
	fputs("\treturn run(count, arguments, tests);\n}\n", out);
}

static void print_program(const struct program *program, const struct tapeset *set, FILE *out)
{
	struct platform platform = platform_of(set);
	char *test;
	size_t size;
	FILE *memory = open_memstream(&test, &size);

	if (!memory)
		die("out of memory");
	print_heading(program, &platform, out);
	if (program->dialect->print_macros)
		program->dialect->print_macros(program, out);
	print_sizes(program, out);
	print_test(program, set, memory);
	fclose(memory);
	print_with_helpers(out, test,
			   (const char *[]){ranks_template, program->dialect->runtime,
					    program->dialect->more_runtime, NULL});
	free(test);
}

static void free_program(struct program *program)
{
	steps_free(program);
	vector_each(rank, &program->ranks) {
		for (enum array array = 0; array < ARRAY_COUNT; array++)
			map_free(&rank->indexes[array], NULL);
		listing_free(&rank->listing);
		map_free(&rank->objects, free);
		map_free(&rank->posts, NULL);
		map_free(&rank->contacts, NULL);
		map_free(&rank->awaited, free);
		map_free(&rank->missing, free);
		script_close(rank->script);
	}
	vector_free(&program->ranks);
	vector_each(text, &program->texts)
		free(*text);
	vector_free(&program->texts);
	vector_free(&program->providers);
}

static void load_scripts(struct program *program, struct tapeset *set, struct report *report)
{
	char folder[256];

	scratch_make(folder, sizeof(folder));

	bool written = scripts_write(set, folder, report);

	for (uint32_t i = 0; i < set->tapes.count; i++) {
		const struct script *script = written ? script_open(folder, i) : NULL;

		if (!script)
			die("cannot write in %s: %s", folder, strerror(errno));
		if (script->obstacle.text[0])
			die("a C file cannot have %s: %s", tapeset_label(set, i).text,
			    script->obstacle.text);
		vector_push(&program->ranks, (struct rank){i, script, .tape = set->tapes.items[i]});
	}
	temporary_remove(folder);
}

static const struct dialect *choose_dialect(const struct program *program)
{
	enum reach furthest = REACH_NOTHING;
	uint32_t api = 0;

	vector_each(rank, &program->ranks) {
		const struct script *script = rank->script;

		if (script->api != api && script->reach == REACH_TRANSMITS &&
		    furthest == REACH_TRANSMITS)
			die("the tapes use both %s and %s, and a C file takes one",
			    replay_apis[api]->title, replay_apis[script->api]->title);
		if (script->reach > furthest) {
			furthest = script->reach;
			api = script->api;
		}
	}
	return dialect_of(api);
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
	struct program program = {0};
	struct report own;

	cut_for_program(&excerpt, set, report, finding);
	load_scripts(&program, &excerpt.set, &own);
	program.dialect = choose_dialect(&program);
	program.finding = finding ? report_find_like(&own, finding) : NULL;

	if (finding && !program.finding)
		die("the %s needs more than the %d transfers that a C file can have; try fabtape "
		    "shrink",
		    finding_kind_name(finding->kind), MAX_EXCHANGES);
	steps_gather(&program);
	failure_prepare(&program);
	schedule(&program);
	print_program(&program, &excerpt.set, out);
	free_program(&program);
	report_free(&own);
	excerpt_free(&excerpt);
	return program.dialect->library;
}
