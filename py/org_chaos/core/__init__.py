"""Events, histories, plans and verdicts: plain data, with no process and no file behind it."""
