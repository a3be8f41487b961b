"""Ask a language model for a patch. Like any other, it counts only once the gate passes it."""
