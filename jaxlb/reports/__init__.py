"""From rows to tables and plots. Knows only what a results folder holds."""
