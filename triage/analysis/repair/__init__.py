"""Write candidate patches: the editing machinery, the causes' larger recipes, and the model."""
