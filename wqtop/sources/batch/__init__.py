"""Reads the user's own jobs from Slurm and HTCondor. Nothing here submits, releases or cancels."""
