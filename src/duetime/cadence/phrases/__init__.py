"""Internal: cadences in English. `parts` cuts a phrase up, and `keys` says what it means."""
