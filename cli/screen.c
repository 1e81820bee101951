#include "cli/screen.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/time.h"

/* What counts as a screen where the output is no terminal. */
enum { USUAL_ROWS = 24, USUAL_COLUMNS = 160, MOST_IN_FULL = 3 };

struct screen {
	FILE *out; /* NULL while rows are only counted */
	bool terminal, brief_sites;
	int columns, rows;
	size_t in_full, listed;
};

static struct screen screen_of(FILE *out, int *rows)
{
	struct winsize size = {0};
	bool terminal = !ioctl(fileno(out), TIOCGWINSZ, &size) && size.ws_col;

	*rows = MAX(size.ws_row - 1, USUAL_ROWS);
	return (struct screen){.terminal = terminal,
			       .columns = terminal ? size.ws_col : USUAL_COLUMNS};
}

static void put(const struct screen *screen, const char *text, int length)
{
	if (screen->out)
		fprintf(screen->out, "%.*s", length, text);
}

static void put_colour(const struct screen *screen, const char *code)
{
	const char *term = getenv("TERM");

	if (screen->terminal && !getenv("NO_COLOR") && term && strcmp(term, "dumb") != 0)
		put(screen, code, (int)strlen(code));
}

/* For "exchange" or "main (halo.c:70)", and not the punctuation that follows. */
static const char *after_caller(const char *text)
{
	const char *end = text + strcspn(text, " ,;");

	return !strncmp(end, " (", 2) && strchr(end, ')') ? strchr(end, ')') + 1 : end;
}

/* Breaks at spaces to fit a terminal. In a file or a pipe, a line stays whole for grep. */
static void put_rest(struct screen *screen, int column, const char *text)
{
	for (const char *word = text; *word;) {
		int length = (int)strcspn(word, " ");

		if (screen->brief_sites && !strncmp(word, "< ", 2)) {
			word = after_caller(word + 2);
			put(screen, word, (int)strcspn(word, " "));
			length = (int)strcspn(word, " ");
		} else {
			bool wraps = word > text && column + 1 + length >= screen->columns;

			if (word > text)
				put(screen, wraps && screen->terminal ? "\n    " : " ", INT16_MAX);
			screen->rows += wraps;
			column = (wraps ? 3 : column) + 1 + length;
			put(screen, word, length);
		}
		word += length + (word[length] == ' ');
	}
	put(screen, "\n", 1);
	screen->rows++;
}

static void put_line(struct screen *screen, const char *lead, const char *text)
{
	put(screen, lead, INT16_MAX);
	put_rest(screen, (int)strlen(lead), text);
}

static void put_finding(struct screen *screen, const struct report *report, size_t index)
{
	static const char *const colours[] = {
		[SEVERITY_ERROR] = "\033[1;31m", "\033[1;33m", "\033[1m"};
	const struct finding *finding = report->findings.items[index];
	struct phrase title = phrase("%s: %s", severity_name(finding->severity),
				     finding_kind_name(finding->kind));

	if (finding->count > 1)
		phrase_add(&title, " (%" PRIu64 " %s)", finding->count,
			   finding->kind == FINDING_STALL ? "processes" : "times");
	if (report->run_count > 1 && finding->mentions.count)
		phrase_add(&title, ", %sin run %zu", finding->count > 1 ? "first " : "",
			   report->runs.items[finding->mentions.items[0].process]);
	phrase_add(&title, ": ");
	put_colour(screen, colours[finding->severity]);
	put(screen, title.text, INT16_MAX);
	put_colour(screen, "\033[0m");
	put_rest(screen, (int)strlen(title.text), finding->summary.text);
	if (index >= screen->in_full)
		return;
	vector_each(line, &finding->evidence)
		put_line(screen, "  - ", *line);
	put_line(screen, phrase("  Blame: %s. ", blame_name(finding->blame)).text,
		 finding->advice.text);
	put_line(screen, "", "");
}

static struct phrase say_verdict(const struct report *report)
{
	if (report->unread_files)
		return phrase("Not everything was checked: %s could not be read in full. The rest "
			      "shows no errors.",
			      phrase_count(report->unread_files, "file", "files").text);
	if (report_has(report, FINDING_BAD_ENDING, SEVERITY_NOTE) ||
	    report_has(report, FINDING_PROVIDER_CHOICE, SEVERITY_NOTE))
		return phrase("The run did not end well, and no error on the tapes explains that.");
	if (report_has(report, FINDING_UNSEEN_TRAFFIC, SEVERITY_NOTE))
		return phrase("Not everything was checked: traffic went past the recorder.");
	if (report_has(report, FINDING_STALL, SEVERITY_NOTE))
		return phrase("No errors found, but see the wait above.");
	return phrase("No errors found.");
}

static void put_tally(struct screen *screen, const struct report *report)
{
	const struct tally *tally = &report->tally;
	struct phrase line =
		phrase("%s%s, %s; payloads: %" PRIu64 " verified, %" PRIu64 " mismatched, %" PRIu64
		       " unverified",
		       report->run_count > 1 ? phrase("%zu runs, ", report->run_count).text : "",
		       phrase_count(report->processes, "process", "processes").text,
		       phrase_count(tally->operations, "operation", "operations").text,
		       tally->verified, tally->mismatched, tally_unverified(tally));

	put_line(screen, "", line.text);
	for (enum unverified reason = 0; reason < UNVERIFIED_COUNT && !screen->brief_sites;
	     reason++)
		if (tally->unverified[reason])
			put_line(screen, "  ",
				 phrase("%" PRIu64 " unverified: %s", tally->unverified[reason],
					unverified_text(reason))
					 .text);
	if (report->findings.count && report->symbols.lack)
		put_line(screen, "", lack_advice(report->symbols.lack));
	if (report->excerpt_of.text[0])
		put_line(screen, "",
			 phrase("This is an excerpt of %s.", report->excerpt_of.text).text);

	const char *remedy = report->is_of_replay ? NULL : tally_remedy(tally);

	line = report_has_errors(report) ? (struct phrase){{0}} : say_verdict(report);
	if (remedy)
		phrase_add(&line, "%sMost of the traffic was not verified: %s.",
			   line.text[0] ? " " : "", remedy);
	if (line.text[0])
		put_line(screen, "", line.text);
}

static int put_report(struct screen *screen, const struct report *report)
{
	size_t count = report->findings.count;

	screen->rows = 0;
	for (size_t i = 0; i < MIN(count, screen->listed); i++)
		put_finding(screen, report, i);
	if (count > screen->in_full)
		put_line(screen, "",
			 phrase("fabtape check --all gives %s in full%s.",
				phrase_count(count, "finding", "findings").text,
				report->run_count > 1 ? ", and --run N one run" : "")
				 .text);
	put_tally(screen, report);
	return screen->rows;
}

void print_report(FILE *out, const struct report *report, int taken_rows)
{
	int rows;
	struct screen screen = screen_of(out, &rows);
	size_t count = report->findings.count, least = report->run_count > 1 && count > 1 ? 0 : 1;

	screen.in_full = least ? MIN(count, MOST_IN_FULL) : 0;
	screen.listed = MIN(count, (size_t)rows);
	while (put_report(&screen, report) > rows - taken_rows) {
		if (screen.in_full > least)
			screen.in_full--;
		else if (!screen.brief_sites)
			screen.brief_sites = true;
		else if (screen.listed > 1)
			screen.listed--;
		else
			break;
	}
	screen.out = out;
	put_report(&screen, report);
}

static void put_standing(struct screen *screen, const struct standing *one)
{
	struct phrase line = phrase("%s", one->state);

	if (one->place)
		phrase_add(&line, " in %s", one->place);
	if (one->awaits)
		phrase_add(&line, "; waits for %s since %.6f s", one->awaits,
			   (double)one->since / SECOND);
	else
		phrase_add(&line, "; its last call was at %.6f s", (double)one->since / SECOND);
	if (*one->site && !(one->place && !strcmp(one->site, one->place)))
		phrase_add(&line, ", in %s", one->site);
	text_sanitize(line.text, strlen(line.text));
	put_line(screen, phrase("%s: ", one->name).text, line.text);
}

void print_whole_report(FILE *out, const struct report *report)
{
	int rows;
	struct screen screen = screen_of(out, &rows);

	screen.out = out;
	screen.in_full = SIZE_MAX;
	for (size_t i = 0; i < report->findings.count; i++)
		put_finding(&screen, report, i);
	vector_each(one, &report->standstill)
		put_standing(&screen, one);
	if (report->standstill.count)
		put_line(&screen, "", "");
	put_tally(&screen, report);
}
