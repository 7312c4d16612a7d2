"""From a `Run` to findings, by pure functions, with a folder for each place where work can stop.

`verdict.py` lists the rules, and `docs/verdicts.md` says what each finding means.
"""
