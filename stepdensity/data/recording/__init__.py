"""How the values were recorded: the grid, atoms and ties."""
