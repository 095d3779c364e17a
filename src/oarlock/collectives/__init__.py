"""Several processes as one job, on the system's MPI. A single process never loads it."""
