"""duetime's side of each trial. Only checks and prepared history go round the public API."""
