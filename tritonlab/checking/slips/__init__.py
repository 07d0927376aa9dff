"""Says why a kernel's result is wrong, by trying small changes to it until one makes the result right."""
