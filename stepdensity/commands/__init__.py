"""The work of the `stepdensity` command. `verbs` is the way in."""
