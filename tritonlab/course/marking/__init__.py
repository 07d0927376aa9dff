"""From a submitted folder to a result: rebuilding, hidden cases, and the judges."""
