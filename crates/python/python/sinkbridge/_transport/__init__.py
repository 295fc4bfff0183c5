"""Static transport: from costs and options, through a solve, to its solution."""
