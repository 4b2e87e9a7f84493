"""The paper's results as functions, and the planner."""
