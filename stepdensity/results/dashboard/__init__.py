"""The page that says whether a run can be trusted."""
