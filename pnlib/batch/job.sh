#!/bin/sh
# One job of a study's array. Its arguments are the study's directory and the number of jobs.
cd "$1" || exit
exec >>"logs/$SLURM_ARRAY_TASK_ID.log" 2>&1
# Not every cluster confines a job to the cores that it was given.
export GOMAXPROCS="${SLURM_CPUS_ON_NODE:-1}"
exec ./pnlab study-share . "$SLURM_ARRAY_TASK_ID" "$2"
