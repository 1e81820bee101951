/* Each of the calls that communicate sends one message to the process itself. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

void MPI_Init(void);
void MPI_Send(void);
/* These two leave by a tail call, and the second uses MPI_Send. */
void MPI_Recv(void);
void MPI_Allreduce(void);
void MPI_Comm_call_errhandler(void (*handler)(void));
void MPI_Get_count(int *count);

#ifdef __cplusplus
}
#endif
