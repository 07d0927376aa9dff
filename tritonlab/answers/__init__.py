"""From a student's file or notebook to the code that is run."""
