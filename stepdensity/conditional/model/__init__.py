"""The model: its covariates, terms and likelihood."""
