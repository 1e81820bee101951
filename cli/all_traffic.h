/* `record --all-traffic` */
#pragma once

/* Sets the variables of every runtime, since a command need not show which it will use. */
void steer_all_traffic(char *const *command);
