"""From a `Run` to findings, by pure functions. `verdict.py` lists them; `docs/verdicts.md` says what each means."""
