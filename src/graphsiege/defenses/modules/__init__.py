"""Running a user's module or function: freshly made, on the graph that it is given, and without changing it."""
