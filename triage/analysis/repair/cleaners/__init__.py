"""Call the project's own reset or clean-up for the state that a polluter leaves behind."""
