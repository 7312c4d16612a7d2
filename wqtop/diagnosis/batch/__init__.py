"""Workers that are batch jobs: whose they are, why they have not come, and how to submit more."""
