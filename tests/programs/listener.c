/*
 * listener [group|session|stubborn] prints a line for each signal that it catches, and obeys the
 * lines of its input. It may first make a group or a session, or catch SIGTSTP too.
 * listener queue PID VALUE... sends SIGRTMIN with each value.
 */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_SECONDS = 100 };

static void tell(int signal, siginfo_t *info, void *context)
{
	char line[64];
	int length = info->si_code == SI_QUEUE
			     ? snprintf(line, sizeof(line), "got value %d\n", info->si_int)
			     : snprintf(line, sizeof(line), "got %d\n", signal);

	(void)context;
	if (write(STDOUT_FILENO, line, (size_t)length) != length)
		_exit(EXIT_FAILURE);
}

static void catch (int signal)
{
	struct sigaction action = {.sa_sigaction = tell, .sa_flags = SA_SIGINFO | SA_RESTART};

	sigfillset(&action.sa_mask);
	sigaction(signal, &action, NULL);
}

static int queue(char **words)
{
	for (char **value = words + 1; *value; value++)
		if (sigqueue((pid_t)strtol(words[0], NULL, 10), SIGRTMIN,
			     (union sigval){.sival_int = (int)strtol(*value, NULL, 10)}))
			return EXIT_FAILURE;
	return 0;
}

static void obey(const char *line)
{
	if (!strcmp(line, "stop\n"))
		raise(SIGSTOP);
	else if (!strcmp(line, "shout\n"))
		kill(0, SIGRTMIN);
	else if (!strcmp(line, "quit\n"))
		exit(0);
	dprintf(STDOUT_FILENO, "did %s", line);
}

int main(int count, char **arguments)
{
	const char *way = count > 1 ? arguments[1] : "";
	char line[64];

	if (!strcmp(way, "queue"))
		return queue(arguments + 2);
	alarm(LONGEST_SECONDS);
	if ((!strcmp(way, "group") && setpgid(0, 0)) || (!strcmp(way, "session") && setsid() < 0))
		return EXIT_FAILURE;
	if (!strcmp(way, "stubborn"))
		catch (SIGTSTP);
	catch (SIGHUP);
	catch (SIGINT);
	catch (SIGUSR1);
	catch (SIGRTMIN);
	catch (SIGRTMAX);
	dprintf(STDOUT_FILENO, "ready %d %d\n", getppid(), getpid());
	while (fgets(line, sizeof(line), stdin))
		obey(line);
	while (true)
		pause();
}
