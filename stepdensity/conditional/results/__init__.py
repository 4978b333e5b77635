"""The answers, plots and file of a conditional fit."""
