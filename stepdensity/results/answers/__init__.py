"""What a fit answers, each with its interval."""
