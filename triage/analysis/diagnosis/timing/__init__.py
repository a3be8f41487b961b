"""The experiments on timing. Each sets what is otherwise left to chance, in two ways."""
