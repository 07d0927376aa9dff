"""Pictures of any recording, report or measurement."""
